"""Files to examples and back. Each format has a module; `loading` chooses between them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from spanread.data.identity import document_keys

if TYPE_CHECKING:
    from spanread.data.loading import Sources, load, stream

__all__ = ["Sources", "document_keys", "load", "stream"]


def __getattr__(name: str) -> Any:
    """Import the formats on first use, so that reading a document does not pay for them."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("spanread.data.loading"), name)

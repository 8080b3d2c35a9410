"""Errors that the user can mend. Each message says what was found and the way out."""

from collections.abc import Sequence
from importlib.util import find_spec


class SpanreadError(Exception):
    """Base of all such errors. The command line prints the message alone and exits 2."""


class DataError(SpanreadError, ValueError):
    """A file, record, question or option cannot be used as it is."""


class ModelError(SpanreadError):
    """A model cannot be had, opened or used for this job."""


def require(extra: str, purpose: str, *modules: str) -> None:
    """Name the install command if one of an extra's modules is absent."""
    for module in modules:
        if find_spec(module) is None:
            raise SpanreadError(
                f"{purpose} needs {module}, which is not installed. "
                f'Install the extra: pip install "spanread[{extra}]" '
                f'(in a clone: pip install ".[{extra}]").'
            )


def named(names: Sequence[str], shown: int = 5) -> str:
    """A count of ids or files, and the first few."""
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return f"{len(names):,} ({', '.join(map(repr, names[:shown]))}{more})"

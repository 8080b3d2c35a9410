"""Every head, by name. To add one, write its folder and list it here."""

from spanread.errors import ModelError
from spanread.heads.choice.head import CHOICE
from spanread.heads.head import Head
from spanread.heads.span.head import SPAN
from spanread.heads.tag.head import TAG
from spanread.models.folder import ModelFolder
from spanread.models.settings import Settings
from spanread.reading.model import ModelReader
from spanread.reading.options import ReadOptions
from spanread.runtimes.runtime import Runtime

# Add a new head last: by default, training takes the first one that suits the labels.
HEADS: dict[str, Head] = {head.name: head for head in (SPAN, TAG, CHOICE)}


def head_of(settings: Settings, model: str = "The model") -> Head:
    """The head that a model's stored settings name."""
    if settings.head not in HEADS:
        raise ModelError(
            f"{model} has a {settings.head!r} head, and this version of spanread knows only "
            f"{', '.join(HEADS)}. Upgrade spanread, or if the head is a custom one, "
            "add it to spanread/heads/registry.py."
        )
    return HEADS[settings.head]


def reader_for(folder: ModelFolder, runtime: Runtime, options: ReadOptions) -> ModelReader:
    """The reader of one model, whose runtime is already open."""
    return head_of(folder.settings).reader(folder, runtime, options)

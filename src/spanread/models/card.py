"""What a checkpoint's model card says about how to read with it."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import yaml

from spanread.models.stored import CARD_FILE

_ALWAYS_ANSWERABLE = re.compile(
    r"squad([-_]?v?1([._]1)?)?|squad_(it|es|kor_v1)|xquad|mlqa|cmrc2018|drcd|mrqa|fquad|germanquad"
    r"|adversarial_qa|covid_qa_deepset"
)
_PRETRAINING = re.compile(r"wikipedia|bookcorpus|openwebtext")


@dataclass(frozen=True)
class Card:
    """Each is False where the card does not say."""

    english_only: bool
    trained_by_spanread: bool
    # Whether every data set that it was trained on has an answer to every question.
    always_answers: bool

    @classmethod
    def read(cls, folder: Path) -> Self:
        fields = _header(folder / CARD_FILE)
        names = [name.lower().rpartition("/")[2] for name in _listed(fields.get("datasets"))]
        tasks = [name for name in names if not _PRETRAINING.fullmatch(name)]
        return cls(
            english_only=_listed(fields.get("language")) == ["en"],
            trained_by_spanread=fields.get("library_name") == "spanread",
            always_answers=bool(tasks) and all(map(_ALWAYS_ANSWERABLE.fullmatch, tasks)),
        )


def _header(path: Path) -> dict[str, Any]:
    text = path.read_text("utf-8-sig", errors="replace") if path.exists() else ""
    header = re.match(r"\s*---\n(.*?)\n---", text, re.DOTALL)
    try:
        return dict(yaml.load(header[1], yaml.BaseLoader)) if header else {}
    except (yaml.YAMLError, TypeError, ValueError):
        return {}


def _listed(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else list(map(str, value or []))

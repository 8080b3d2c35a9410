"""brat's standoff format: each NAME.ann beside its NAME.txt."""

import logging
import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from spanread.data.fields import mismatch
from spanread.data.formats.annotated import AnnotatedText, ask_each_label
from spanread.data.formats.base import DataFormat, LoadOptions, Opened
from spanread.data.locations import parse_location
from spanread.data.raw import Record, expand
from spanread.data.repairs import Label
from spanread.data.rows import JSON_SUFFIXES
from spanread.data.tables import SUFFIXES
from spanread.documents.decoding import read_text
from spanread.errors import named

logger = logging.getLogger(__name__)

_TEXT_BOUND = re.compile(
    r"T\S*\s+(\S+) +(\d{1,12} \d{1,12}(?:; ?\d{1,12} \d{1,12})*)(?:[\t ](.*))?"
)
_OTHER = re.compile(r"[REAMN#*]\S*\t")


def _claims(path: Path, _: LoadOptions) -> bool:
    return bool(_files(path, ".ann")) if path.is_dir() else path.suffix.lower() == ".ann"


def _open(paths: list[Path], *_: object) -> Opened:
    if sum(path.suffix.lower() == ".ann" for path in paths) > 1:
        logger.warning(
            "Each .ann file is asked only about its own labels. Give their folder to "
            "make a document without a label a negative for it."
        )
    inside = (file for path in paths if path.is_dir() for file in sorted(path.glob("[!.]*")))
    if others := [str(file) for file in inside if file.suffix.lower() in JSON_SUFFIXES + SUFFIXES]:
        logger.warning(
            "Not read, as their folder is read as brat: %s. To read one, give its path.",
            named(others),
        )
    return {path: _read(path) for path in paths}


def _read(path: Path) -> Iterator[Record]:
    """A text with no .ann file is unlabelled."""
    files = _files(path, ".ann") + _files(path, ".txt") if path.is_dir() else [path]
    texts = sorted({_beside(file, ".txt") for file in files})
    found = list(expand((Record(str(_beside(t, ".ann")), t) for t in texts), _document))
    if empty := sum(isinstance(text, AnnotatedText) and text.spans == [] for _, text in found):
        logger.warning(
            "Texts whose .ann file has no span, taken as negatives: %d. Remove the .ann file of "
            "any that nobody has reviewed, and it is unlabelled.",
            empty,
        )
    yield from ask_each_label(found)


def _files(folder: Path, suffix: str) -> list[Path]:
    """The files at any depth, except hidden ones and those in hidden folders."""
    files = (file for file in folder.rglob("*") if file.suffix.lower() == suffix)
    return [f for f in files if not any(p.startswith(".") for p in f.relative_to(folder).parts)]


def _beside(file: Path, suffix: str) -> Path:
    """The file of the same name with a suffix, which may be in any case."""
    spellings = ("".join(letters) for letters in product(*zip(suffix, suffix.upper(), strict=True)))
    return next(filter(Path.exists, map(file.with_suffix, spellings)), file.with_suffix(suffix))


def _document(where: str, path: Path) -> Iterator[Record]:
    text, meta = read_text(path), {"document": path.name}
    if not Path(where).exists():
        yield Record(str(path), AnnotatedText(text, None, meta))
        return
    spans, others = [], 0
    for n, line in enumerate(re.split(r"\r\n|[\r\n]", read_text(where)), 1):
        if match := _TEXT_BOUND.fullmatch(line.lstrip()):
            spans.append((match[1], Label(match[3] or None, parse_location(match[2])[0])))
        elif _OTHER.match(line):
            others += 1
        elif line.strip():
            raise mismatch(f"line {n}", r"an annotation, as in 'T1\tDrug 0 7\taspirin'", line)
    yield Record(where, AnnotatedText(text, spans, meta, others))


FORMAT = DataFormat(claims=_claims, open=_open)

"""Papers with marked passages: as records, or as a folder of documents and a table of passages."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from spanread.data.raw import (
    Record,
    Row,
    as_list,
    as_name,
    as_row,
    as_text,
    blank,
    deferred,
    expand,
    placed,
    show,
    without,
)
from spanread.data.repairs import Label
from spanread.errors import DataError

QUESTION = "Which passages describe a dataset?"
COLUMNS = ("paper_text", "dataset_descriptions")
FILE_COLUMNS = ("file", "file_name", "filename", "document", "pdf", "path", "paper", "name")
PASSAGE_COLUMNS = (
    "passage",
    "passages",
    "dataset_descriptions",
    "dataset_description",
    "text",
    "quote",
    "answer",
)


def recognises(value: Any) -> bool:
    return isinstance(value, dict) and "paper_text" in value


def read(records: Iterable[Record]) -> Iterator[Record]:
    return expand(records, _paper)


def from_folder(folder: Path, table: Iterable[Record]) -> Iterator[Record]:
    """One record for each document and question in `table`. An unlisted document is unlabelled."""
    from spanread.documents.loading import find_documents, read_document

    files = find_documents([folder])
    rows = _by_file(folder, files, table)
    questions = dict.fromkeys(_question(row) for listed in rows.values() for row in listed)

    def papers(where: str, path: Path) -> Iterator[Record]:
        text, listed = read_document(path).text, rows.get(path, [])
        title = next((row["title"] for row in listed if not blank(row.get("title"))), path.stem)
        for question in questions or [QUESTION]:
            passages = [p for row in listed if _question(row) == question for p in row["passages"]]
            paper = {"title": title, "paper_text": text, "question": question, "document": where}
            yield Record(where, paper | {"dataset_descriptions": passages if listed else None})

    return read(expand((Record(str(path), path) for path in files), papers))


def _paper(where: str, value: Any) -> Iterator[Record]:
    row = as_row(value)
    fields = {
        "context": as_text(row.get("paper_text"), "paper_text"),
        "question": _question(row),
        "multi": True,
        "answers": deferred(_labels, row.get("dataset_descriptions")),
    }
    yield Record(where, without(row, *COLUMNS) | fields)


def _question(row: Row) -> str:
    return as_name(row.get("question"), "question") or QUESTION


def _labels(value: Any) -> list[Label] | None:
    return None if blank(value) else [Label(text, [], retyped=True) for text in _passages(value)]


def _passages(value: Any) -> list[str]:
    # A passage may itself begin with a bracket, as in "[12] released ...".
    is_list = isinstance(value, str) and value.strip().startswith(("[]", '["', "['"))
    items = as_list(value, "passages") if is_list or isinstance(value, list) else [value]
    return [as_text(item, "each passage") for item in items if not blank(item)]


def _by_file(folder: Path, files: list[Path], table: Iterable[Record]) -> dict[Path, list[Row]]:
    named: dict[str, list[Path]] = {}
    for path in files:
        inside = path.relative_to(folder if folder.is_dir() else folder.parent).as_posix()
        for name in {inside, f"{folder.name}/{inside}", path.as_posix(), path.name, path.stem}:
            named.setdefault(name.casefold(), []).append(path)
    rows: dict[Path, list[Row]] = {}
    for where, value in table:
        with placed(where):
            row = as_row(value)
            name = as_name(_cell(row, FILE_COLUMNS), "the file's name") or ""
            paths = named.get(name.replace("\\", "/").removeprefix("./").casefold(), [])
            if len(paths) != 1:
                raise DataError(
                    f"{show(name)} names {len(paths)} documents in {folder}. "
                    "Give the path of one, from that folder."
                )
            passages = _passages(_cell(row, PASSAGE_COLUMNS))
            rows.setdefault(paths[0], []).append(row | {"passages": passages})
    return rows


def _cell(row: Row, names: tuple[str, ...]) -> Any:
    for name in names:
        if name in row:
            return row[name]
    raise DataError(
        f"there is no column {names[0]} among {', '.join(row)}. Give --column {names[0]}=NAME."
    )

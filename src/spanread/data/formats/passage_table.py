"""A folder of documents, and a table of their file names and marked passages (`--labels`)."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from spanread.data.fields import RawRow, as_name, as_row, blank, show
from spanread.data.formats.base import DataFormat, LoadOptions
from spanread.data.formats.papers import QUESTION, passages_in, question_of, to_example
from spanread.data.raw import Record, expand, placed
from spanread.data.rows import read_file
from spanread.documents.loading import find_documents, read_document
from spanread.errors import DataError

_FILE_COLUMNS = ("file", "file_name", "filename", "document", "pdf", "path", "paper", "name")
_PASSAGE_COLUMNS = (
    *("passage", "passages", "dataset_descriptions", "dataset_description"),
    *("text", "quote", "answer"),
)


def _read(folder: Path, options: LoadOptions) -> Iterator[Record]:
    """One record for each document and question in the table. Other documents are unlabelled."""
    known = (*_FILE_COLUMNS, *_PASSAGE_COLUMNS)
    table = read_file(Path(options["labels"] or ""), known, options.get("columns"))
    files = find_documents([folder])
    rows = _by_file(folder, files, table)
    questions = dict.fromkeys(question_of(row) for listed in rows.values() for row in listed)

    def papers(where: str, path: Path) -> Iterator[Record]:
        text, listed = read_document(path).text, rows.get(path, [])
        title = next((row["title"] for row in listed if not blank(row.get("title"))), path.stem)
        for question in questions or [QUESTION]:
            passages = [
                p for row in listed if question_of(row) == question for p in row["passages"]
            ]
            paper = {"title": title, "paper_text": text, "question": question, "document": where}
            paper["dataset_descriptions"] = passages if listed else None
            yield Record(where, to_example(paper))

    yield from expand((Record(str(path), path) for path in files), papers)


def _by_file(folder: Path, files: list[Path], table: Iterable[Record]) -> dict[Path, list[RawRow]]:
    named: dict[str, list[Path]] = {}
    for path in files:
        inside = path.relative_to(folder if folder.is_dir() else folder.parent).as_posix()
        for name in {inside, f"{folder.name}/{inside}", path.as_posix(), path.name, path.stem}:
            named.setdefault(name.casefold(), []).append(path)
    rows: dict[Path, list[RawRow]] = {}
    for where, value in table:
        with placed(where):
            row = as_row(value)
            name = as_name(_cell(row, _FILE_COLUMNS), "the file's name") or ""
            paths = named.get(name.replace("\\", "/").removeprefix("./").casefold(), [])
            if len(paths) != 1:
                raise DataError(
                    f"{show(name)} names {len(paths)} documents in {folder}. "
                    "Give the path of one, from that folder."
                )
            passages = passages_in(_cell(row, _PASSAGE_COLUMNS))
            rows.setdefault(paths[0], []).append(row | {"passages": passages})
    return rows


def _cell(row: RawRow, names: tuple[str, ...]) -> Any:
    for name in names:
        if name in row:
            return row[name]
    raise DataError(
        f"there is no column {names[0]} among {', '.join(row)}. Give --column {names[0]}=NAME."
    )


FORMAT = DataFormat(
    columns=("file", "passage"),
    claims=lambda path, options: bool(options.get("labels")),
    open=lambda paths, options, _: {path: _read(path, options) for path in paths},
)

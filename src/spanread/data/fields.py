"""Typed access to the fields of a raw record, with errors that say what was found."""

import ast
import json
import math
import re
import reprlib
import warnings
from collections.abc import Mapping
from typing import Any

from spanread.documents import limits
from spanread.errors import DataError
from spanread.records import Span

# A JSON object or a table's row, as its file has it.
RawRow = dict[str, Any]

_shown = reprlib.Repr()
_shown.maxstring = _shown.maxother = 70
show = _shown.repr

_STRING = re.compile(r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")(\s+(?=['"]))?""", re.DOTALL)
_SIMPLE_LIST = re.compile(r"\['[^'\\]*+'(?:, '[^'\\]*+')*+\]")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,\s]\d{3}){1,5}")  # As a spreadsheet shows 1,200.
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}


def column_name(header: object) -> str:
    """A header in lower case, with underscores for its spaces and hyphens."""
    return "_".join(str(header).replace("-", " ").replace("\ufeff", "").casefold().split())


def blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def blank_row(value: Any) -> bool:
    return isinstance(value, dict) and bool(value) and all(map(blank, value.values()))


def without(row: RawRow, *keys: str) -> RawRow:
    return {key: value for key, value in row.items() if key not in keys}


def plain(value: Any, depth: int = 0) -> Any:
    """A value from NumPy, pandas or Arrow as JSON's types, with None for a missing one."""
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, str):
        return str(value)  # NumPy's strings are a subclass.
    if isinstance(value, bytes):  # Hive and Impala store text so. `as_text` refuses what is not.
        return value.decode(errors="surrogateescape")
    limits.DEPTH.check(depth, "its nesting")
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, Mapping):
        return {str(key): plain(item, depth + 1) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return plain(value.tolist(), depth + 1)
    return None if repr(value) in ("<NA>", "NaT") else str(value)


def mismatch(name: str, wanted: str, value: Any) -> DataError:
    if value is None:
        return DataError(f"{name} is missing. It must be {wanted}.")
    return DataError(f"{name} must be {wanted}, but is {show(value)}.")


def as_row(value: Any, name: str = "the record") -> RawRow:
    if isinstance(value, dict):
        return value
    if isinstance(value, DataError):
        raise value
    raise mismatch(name, "an object with named fields", value)


def as_text(value: Any, name: str) -> str:
    """Text, or a number as it was written."""
    if isinstance(value, str):
        try:
            value.isascii() or value.encode()
        except UnicodeEncodeError as error:
            raise DataError(
                f"{name} has a broken character at offset {error.start}. "
                "Mend it, and save the file as UTF-8."
            ) from None
        return value
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value)
    raise mismatch(name, "text", value)


def as_name(value: Any, name: str) -> str | None:
    """An identifier. pandas turns a column of whole numbers with a gap in it into floats."""
    if value is None:
        return None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return as_text(value, name).strip() or None


def as_integer(value: Any, name: str) -> int:
    if type(value) is int:
        return value
    if isinstance(value, str | float):
        written = str(value).strip()
        if _GROUPED.fullmatch(written):
            return int(re.sub(r"\D", "", written))
        if match := re.fullmatch(r"(-?\d{1,18})(\.0+)?", written):
            return int(match[1])
        if re.fullmatch(r"\d(\.\d+)?[eE]\+?0\d", written) and float(written).is_integer():
            return int(float(written))
    raise mismatch(name, "a whole number", value)


def as_span(pair: Any) -> Span:
    if not isinstance(pair, list | tuple) or len(pair) != 2:
        raise mismatch("each item of spans", "a pair, as in [[0, 8]]", pair)
    return as_integer(pair[0], "a span's start"), as_integer(pair[1], "a span's end")


def as_flag(value: Any, name: str) -> bool:
    if value is None or isinstance(value, bool):
        return bool(value)
    if (flag := _FLAGS.get(str(value).strip().lower().removesuffix(".0"))) is None:
        raise mismatch(name, "true or false", value)
    return flag


def as_list(value: Any, name: str) -> list[Any]:
    """A list, or the list that is written in a table's cell."""
    items = literal(value, name) if is_literal(value) else value
    if not isinstance(items, list):
        raise mismatch(name, "a list", value)
    return items


def is_literal(value: Any) -> bool:
    return isinstance(value, str) and value.lstrip()[:1] in ("[", "{")


def literal(cell: str, name: str) -> Any:
    """Parse a cell written as JSON, or as Python or NumPy prints it. Nothing is executed."""
    cell = cell.strip()
    if cell == "[]":
        return []
    if _SIMPLE_LIST.fullmatch(cell):  # Far faster than compiling it.
        return cell[2:-2].split("', '")
    try:
        try:
            return plain(json.loads(cell))
        except json.JSONDecodeError:
            # NumPy prints ['a' 'b'], which Python would read as ['ab'].
            source = _STRING.sub(lambda match: match[1] + ("," if match[2] else ""), cell)
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(source, mode="eval")
            return plain(ast.literal_eval(_Arrays().visit(tree) if "array(" in cell else tree))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        raise mismatch(name, """a complete list or object, such as ["a", "b"]""", cell) from None


class _Arrays(ast.NodeTransformer):
    """Reads `array([...], dtype=...)`, which pandas and `datasets` write to CSV, as its list."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        is_array = isinstance(node.func, ast.Name) and node.func.id == "array" and node.args
        return self.visit(node.args[0]) if is_array else node

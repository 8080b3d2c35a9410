"""The XML parts of a Word file.

Namespaces are taken off every name, so Strict and Transitional Open XML read alike.
"""

import posixpath
from functools import lru_cache
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser
from zipfile import ZipFile

from spanread.documents import limits


class Package:
    """Parts are found through relationships. One that is missing reads as an empty element."""

    def __init__(self, archive: ZipFile, name: str) -> None:
        self.name = name
        self._archive = archive
        self._entries = {e.filename.replace("\\", "/").lower(): e for e in archive.infolist()}
        self._unpacked = 0
        main = self._relationships("").get("officeDocument", "")
        self.document = self._read(main)
        if self.document.find("body") is None:
            raise ParseError("The main part is not a Word document.")
        self._paths = self._relationships(main)

    def part(self, key: str | None) -> Element:
        """The part with a relationship's id, or the first of a kind such as `styles`."""
        return self._read(self._paths.get(key, ""))

    def _relationships(self, source: str) -> dict[str | None, str]:
        """The paths of the parts that `source` refers to, both by id and by kind."""
        folder, file = posixpath.split(source)
        paths = {}
        for link in self._read(posixpath.join(folder, "_rels", f"{file}.rels")):
            path = posixpath.normpath(posixpath.join(folder, link.get("Target", ""))).lstrip("/")
            paths[link.get("Id")] = path
            paths.setdefault(link.get("Type", "").rpartition("/")[2], path)
        return paths

    def _read(self, path: str) -> Element:
        entry = self._entries.get(path.lower()) or self._entries.get(unquote(path).lower())
        if entry is None:
            return Element("missing")
        self._unpacked += entry.file_size
        limits.MARKUP.check(self._unpacked, f"The markup of {self.name}, unpacked,")
        parser = XMLParser(target=_Builder())
        parser.feed(self._archive.read(entry))
        root: Element = parser.close()
        return root


class _Builder(TreeBuilder):
    def start(self, tag: str, attributes: dict[str, str], /) -> Element:
        return super().start(_local(tag), {_local(k): v for k, v in attributes.items()})

    def doctype(self, *_declaration: str) -> None:
        raise ParseError("Open XML forbids a document type, whose entities could expand.")


@lru_cache(maxsize=1024)
def _local(name: str) -> str:
    return name.rpartition("}")[2]


def value(element: Element, path: str, default: str = "") -> str:
    """The `val` attribute of the element at `path`."""
    found = element.find(path)
    return default if found is None else found.get("val", default)


def integer(text: str | None, default: int = 0) -> int:
    try:
        return int(text or "")
    except ValueError:
        return default


def is_on(switch: Element | None) -> bool:
    """Whether a property such as `<w:strike/>` is present and not switched off."""
    return switch is not None and switch.get("val") not in ("0", "false", "off")

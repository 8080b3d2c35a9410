"""The CSS that changes what a page says: its style sheets, inline styles and their cascade."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from typing import Any

import tinycss2
from selectolax.lexbor import SelectolaxError

from spanread.documents import limits

Style = dict[str, str]

_SCREEN_WIDTH = 1280
_SPACING = ("margin-left", "margin-right", "padding-left", "padding-right", "width", "min-width")
_PROPERTIES = {
    *("display", "visibility", "opacity", "animation", "transition", "font-size", "white-space"),
    *("text-decoration", "vertical-align", "position", "left", "top", "bottom", "clip"),
    *("text-indent", "height", "max-height", "overflow", "float", "list-style", *_SPACING),
}
_SHIFTS = {"sup": 1, "super": 1, "sub": -1}
_SMALLER = re.compile(
    r"smaller|x+-small|0?\.[0-8]\d*r?em|[1-8]\d(\.\d+)?%|(10|[1-9])(\.\d+)?px|[1-8](\.\d+)?pt"
)
_ALIASES = {
    "text-decoration-line": "text-decoration",
    "animation-name": "animation",
    "list-style-type": "list-style",
}
_PIXELS = {"em": 16, "rem": 16, "ex": 8, "ch": 8, "pt": 4 / 3, "in": 96, "cm": 38, "mm": 3.8}
_BLOCKS = (
    "address article aside blockquote body center dd details dialog div dl dt fieldset figcaption "
    "figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav ol p pre "
    "section summary ul table caption thead tbody tfoot tr td th"
)
_DEFAULTS: dict[str, Style] = {
    **{tag: {"display": "block"} for tag in _BLOCKS.split()},
    **{tag: {"text-decoration": "line-through"} for tag in ("s", "strike")},
    "pre": {"display": "block", "white-space": "pre"},
}


class Styles:
    """The styles of a page's elements. Style sheets in other files are never fetched."""

    def __init__(self, page: Any, tags: int, name: str) -> None:
        rules = [
            rule
            for sheet in page.css("style")
            if _is_on_screen(sheet.attributes.get("media") or "") and sheet.parent.tag != "noscript"
            for rule in _rules(tinycss2.parse_stylesheet(sheet.text(), True, True))
        ]
        limits.HTML_STYLING.check(len(rules) * tags, name)
        self._normal: dict[int, Style] = defaultdict(dict)
        self._important: dict[int, Style] = defaultdict(dict)
        for _, selector, (normal, important) in sorted(rules, key=lambda rule: rule[0]):
            try:
                nodes = page.css(selector)
            except SelectolaxError:  # A browser also passes over a selector that it does not know.
                continue
            for node in nodes:
                self._normal[node.mem_id] |= normal
                if important:
                    self._important[node.mem_id] |= important

    def of(self, node: Any, attributes: dict[str, str | None]) -> Style:
        """What is set on the element itself, without what it inherits."""
        style = _DEFAULTS.get(node.tag, {}) | self._normal.get(node.mem_id, {})
        closed = node.tag == "dialog" and "open" not in attributes
        if closed or attributes.get("hidden", "until-found") != "until-found":
            style["display"] = "none"
        normal, important = _declarations(attributes.get("style") or "")
        return style | normal | self._important.get(node.mem_id, {}) | important


def is_out_of_sight(style: Style) -> bool:
    """Whether an element is transparent, clipped to nothing or moved off the screen."""
    fades_in = "animation" in style or "transition" in style
    placed = style.get("position") in ("absolute", "fixed")
    offsets = ("text-indent", "left", "top") if placed else ("text-indent",)
    clipped = re.fullmatch(r"rect\(([01](px)?[, ]*){4}\)", style.get("clip", ""))
    flat = any(pixels(style.get(side)) == 0 for side in ("height", "max-height", "width"))
    return (
        (pixels(style.get("opacity")) == 0 and not fades_in)
        or any((pixels(style.get(offset)) or 0) < -900 for offset in offsets)
        or (placed and clipped is not None)
        or (flat and style.get("overflow") == "hidden" and not fades_in)
    )


def shift(tag: str, style: Style) -> int:
    """1 for an inline element that is raised, -1 for one that is lowered, and otherwise 0."""
    alignment = style.get("vertical-align", "")
    if known := _SHIFTS.get(tag) or _SHIFTS.get(alignment):
        return known
    # Other ways of moving text also line up labels and icons, so the text must be smaller too.
    if "display" in style or not _SMALLER.fullmatch(style.get("font-size", "")):
        return 0
    height = 3 if alignment in ("top", "text-top") else pixels(alignment) or 0
    if style.get("position") == "relative":
        height += (pixels(style.get("bottom")) or 0) - (pixels(style.get("top")) or 0)
    return (height >= 3) - (height <= -3)


def stands_apart(style: Style) -> bool:
    """Whether an inline element has room around it that reads as a space."""
    return (style.get("float", "none") != "none" and "font-size" not in style) or any(
        (pixels(style.get(side)) or 0) >= 4 for side in _SPACING if side in style
    )


@lru_cache(maxsize=1024)
def pixels(length: str | None) -> float | None:
    found = re.fullmatch(r"(-?[0-9]*\.?[0-9]+)([a-z%]*)", length or "")
    return float(found[1]) * _PIXELS.get(found[2], 1) if found else None


def _rules(rules: list[Any]) -> Iterator[tuple[tuple[int, ...], str, tuple[Style, Style]]]:
    """The specificity, selector and declarations of each rule that matters here."""
    for rule in rules:
        if rule.type == "at-rule" and rule.content and rule.lower_at_keyword in ("media", "layer"):
            if rule.lower_at_keyword == "layer" or _is_on_screen(tinycss2.serialize(rule.prelude)):
                yield from _rules(tinycss2.parse_rule_list(rule.content, True, True))
        elif rule.type == "qualified-rule":
            declared = _declarations(tinycss2.serialize(rule.content))
            for is_comma, group in groupby(rule.prelude, lambda token: token == ","):
                if any(declared) and not is_comma:
                    tokens = list(group)
                    yield _specificity(tokens), tinycss2.serialize(tokens).strip(), declared


def _specificity(tokens: list[Any]) -> tuple[int, ...]:
    ids = sum(token.type == "hash" for token in tokens)
    classes = sum(token in (".", ":") or token.type == "[] block" for token in tokens)
    names = sum(
        token.type == "ident" and (at == 0 or tokens[at - 1] not in (".", ":"))
        for at, token in enumerate(tokens)
    )
    return ids, classes, names


@lru_cache(maxsize=1024)
def _declarations(css: str) -> tuple[Style, Style]:
    """The normal declarations, and those marked `!important`."""
    styles: tuple[Style, Style] = {}, {}
    for found in tinycss2.parse_blocks_contents(css, True, True):
        if found.type == "declaration":
            name = _ALIASES.get(found.lower_name, found.lower_name)
            setting = tinycss2.serialize(found.value).strip().lower()
            if name in ("margin", "padding") and (sides := setting.split()):
                _, right, _, left = (sides * 4)[:4] if len(sides) != 3 else [*sides, sides[1]]
                styles[found.important].update({f"{name}-left": left, f"{name}-right": right})
            elif name in _PROPERTIES:
                styles[found.important][name] = setting
    return styles


def _is_on_screen(media: str) -> bool:
    """Whether a media query holds on a desktop screen. Of its features, only widths are known."""

    def holds(term: str) -> bool:
        if bound := re.fullmatch(r"\(\s*(min|max)-width\s*:\s*(\S+?)\s*\)", term):
            return (bound[1] == "min") == ((pixels(bound[2]) or 0) <= _SCREEN_WIDTH)
        return term in ("", "all", "screen", "only screen", "not print")

    queries = media.lower().split(",")
    return any(all(holds(term.strip()) for term in re.split(r"\band\b", q)) for q in queries)

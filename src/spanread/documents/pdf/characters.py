"""The words of a page's text layer, with their places and styles."""

import math
import re
import unicodedata
from bisect import bisect_left
from ctypes import c_double, create_string_buffer
from dataclasses import replace
from itertools import repeat
from typing import Any, NamedTuple

from pypdfium2 import raw

from spanread.documents.docx.styles import symbol
from spanread.documents.pdf.graphics import Graphics, colour, unseen
from spanread.documents.pdf.words import CJK, Box, Word, split_between, turn

_BOLD = re.compile(r"bold|black|heavy|demi|cmbx|-medi", re.IGNORECASE)
_TOKEN = re.compile(r"[^\s\x02]*\x02|[^\s\x02]+")
_UNUSUAL = re.compile("[\0-\x1f\x7f-\x9f\xad\u2e80-\u2fdf\ud800-\uf8ff\ufb00-\ufb06\ufffe\uffff]")
_ACCENTS = dict(zip("´¨ˆ˜¸ˇ˚", "\u0301\u0308\u0302\u0303\u0327\u030c\u030a", strict=True))
_ACCENTED = re.compile(f"([{''.join(_ACCENTS)}])([A-Za-z])(?=[a-z]|$)")
_SYMBOL_FONT = re.compile(r"(Symbol|Webdings|Wingdings)(?:[ -]?([23]))?")
_GREEK = str.maketrans("\u00b5\u2206\u2126", "μΔΩ")  # Adobe's glyph names give look-alike signs.
_WINGDINGS_MARKS = (0xA7, 0xA8, 0xD8, 0xFB, 0xFC, 0xFD, 0xFE)
_UNPAINTED = (raw.FPDF_TEXTRENDERMODE_INVISIBLE, raw.FPDF_TEXTRENDERMODE_CLIP)


class _Style(NamedTuple):
    size: float
    angle: int
    font: str
    bold: bool
    invisible: bool
    doubtful: bool


class _LayerWord(NamedTuple):
    """A word, with the range of PDFium's characters that it came from."""

    word: Word
    start: int
    end: int
    style: _Style
    item: Any


def words_of(page: Any, frame: Box, graphics: Graphics) -> tuple[list[Word], list[Word]]:
    """The words that can be seen and are not struck out, and the words that are hidden."""
    layer = _TextLayer(page.get_textpage(), graphics)
    runs = layer.without_struck(layer.runs(), graphics.rules)
    doubtful = [(r.word, r.item) for r in runs if r.style.doubtful and not r.style.invisible]
    covered = set(map(id, unseen(page, frame, doubtful)))
    seen: list[Word] = []
    hidden: list[Word] = []
    for word, _, _, style, _ in runs:
        word.text = _spelled(word.text, style.font)
        if word.text and frame.overlaps(word.box.turned(-word.angle)):
            (hidden if style.invisible or id(word) in covered else seen).append(word)
    return _as_vertical(seen) or _with_shifts(seen), hidden


class _TextLayer:
    def __init__(self, textpage: Any, graphics: Graphics) -> None:
        self.textpage, self.handle, self.graphics = textpage, textpage.raw, graphics
        codes = map(raw.FPDFText_GetUnicode, repeat(self.handle), range(textpage.count_chars()))
        self.text = "".join([chr(code) if code <= 0x10FFFF else "\ufffd" for code in codes])
        self.styles: dict[bytes, _Style] = {}
        self.fonts: dict[bytes, str] = {}
        self.x, self.y, self.rect = c_double(), c_double(), raw.FS_RECTF()

    def runs(self) -> list[_LayerWord]:
        runs: list[_LayerWord] = []
        undrawn, drawn = [], 0
        for token in _TOKEN.finditer(self.text):
            start, end = token.span()
            whole = self.run(start, end)
            last = raw.FPDFText_GetTextObject(self.handle, end - 1)
            # Most words are one text object. The others are taken a character at a time.
            least = 0.6 * whole.word.size * (end - start) if CJK.match(token[0]) else 0
            simple = bytes(whole.item) == bytes(last) and whole.word.x1 - whole.word.x0 > least
            parts = [whole] if simple else self.joined(list(range(start, end)))
            if runs and self.text[start - 1] != "\x02":
                if not raw.FPDFText_IsGenerated(self.handle, runs[-1].end):
                    drawn += 1
                elif _is_no_space(runs[-1].word, parts[0].word):
                    parts[0].word.spaced = False
                elif bytes(runs[-1].item) != bytes(whole.item):
                    undrawn.append((parts[0].word, parts[0].word.x0 - runs[-1].word.x1))
            runs += parts
        # A narrow gap means nothing where spaces are never drawn, as in the output of TeX.
        for word, gap in undrawn:
            word.detached = 10 * drawn > len(runs) or gap > 0.7 * word.size
        return runs

    def joined(self, indices: list[int]) -> list[_LayerWord]:
        """Single characters, joined where they adjoin in one style."""
        runs: list[_LayerWord] = []
        for run in (self.run(index, index + 1) for index in indices):
            if runs and runs[-1].end == run.start and runs[-1].style == run.style:
                last, word = runs[-1].word, run.word
                gap = (word.x0 - last.x1) / word.size
                # The letters of a ligature share a place, and so do a letter and its accent.
                overprinted = bytes(run.item) != bytes(runs[-1].item) and gap < -0.25
                word.spaced = overprinted and (last.text[-1] + word.text).isalnum()
                near = -1.1 < gap < 0.2 and not word.spaced
                if near and abs(word.y - last.y) < 0.1 * word.size and not run.style.doubtful:
                    last.text += word.text
                    last.x0, last.x1 = min(last.x0, word.x0), max(last.x1, word.x1)
                    runs[-1] = _LayerWord(last, runs[-1].start, run.end, run.style, run.item)
                    continue
            runs.append(run)
        return runs

    def run(self, start: int, end: int) -> _LayerWord:
        item = raw.FPDFText_GetTextObject(self.handle, start)
        if (style := self.styles.get(address := bytes(item))) is None:
            style = self.styles[address] = self.style(item, start)
        raw.FPDFText_GetCharOrigin(self.handle, start, self.x, self.y)
        raw.FPDFText_GetLooseCharBox(self.handle, end - 1, rect := self.rect)
        x0, x1, y = self.x.value, rect.right, -self.y.value
        if style.angle:
            x0, y = turn(x0, y, style.angle)
            x1 = Box(rect.left, -rect.top, x1, -rect.bottom).turned(style.angle).x1
        word = Word(self.text[start:end], x0, x1, y, style.size, start, style.angle, style.bold)
        word.spaced = not start or self.text[start - 1].isspace()
        return _LayerWord(word, start, end, style, item)

    def style(self, item: Any, index: int) -> _Style:
        raw.FPDFText_GetMatrix(self.handle, index, m := raw.FS_MATRIX())
        size = raw.FPDFText_GetFontSize(self.handle, index)
        angle = math.degrees(math.atan2(m.b, m.a)) + (180 if size < 0 else 0)
        size = abs(size * (m.a * m.d - m.b * m.c)) / (math.hypot(m.a, m.b) or 1)
        square = 90 * round(angle / 90)
        font = raw.FPDFTextObj_GetFont(item)
        if (name := self.fonts.get(bytes(font))) is None:
            raw.FPDFFont_GetBaseFontName(font, buffer := create_string_buffer(256), 256)
            name = self.fonts[bytes(font)] = buffer.value.decode("latin-1")
        if size < 1.5:  # A Type 3 font may hold its scale itself.
            left, bottom, right, top = self.textpage.get_charbox(index)
            size = max(size, 1.4 * (top - bottom), 1.4 * (right - left), 0.01)
        mode = raw.FPDFTextObj_GetTextRenderMode(item)
        clear = mode == raw.FPDF_TEXTRENDERMODE_FILL and colour(item)[3] == 0
        return _Style(
            round(size, 2),
            round(square if abs(angle - square) < 8 else angle) % 360,
            name,
            bool(_BOLD.search(name)),
            mode in _UNPAINTED or clear or size < 1.5,
            bytes(item) in self.graphics.doubtful,
        )

    def without_struck(self, runs: list[_LayerWord], rules: list[Box]) -> list[_LayerWord]:
        """A strike is a rule through the middle of letters that is about as long as they are."""
        struck: set[int] = set()
        for angle in {run.word.angle for run in runs} if rules else ():
            by_height = sorted((r for r in runs if r.word.angle == angle), key=lambda r: r.word.y)
            heights = [run.word.y for run in by_height]
            for rule in (rule.turned(angle) for rule in rules):
                y = (rule.top + rule.bottom) / 2
                crossed = [
                    run
                    for run in by_height[bisect_left(heights, y) : bisect_left(heights, y + 20)]
                    if 0.17 < (run.word.y - y) / run.word.size < 0.5
                    and run.word.x0 < rule.x1
                    and rule.x0 < run.word.x1
                ]
                if not crossed or rule.bottom - rule.top > 0.25 * crossed[0].word.size:
                    continue
                x0, x1 = min(r.word.x0 for r in crossed), max(r.word.x1 for r in crossed)
                if max(x0 - rule.x0, rule.x1 - x1) < 1.2 * crossed[0].word.size:
                    for index in (n for run in crossed for n in range(run.start, run.end)):
                        if rule.x0 < self.run(index, index + 1).word.centre[0] < rule.x1:
                            struck.add(index)
        kept: list[_LayerWord] = []
        for run in runs:
            indices = range(run.start, run.end)
            whole = not struck or struck.isdisjoint(indices)
            kept += [run] if whole else self.joined([n for n in indices if n not in struck])
        return kept


def _is_no_space(last: Word, word: Word) -> bool:
    """Whether PDFium has added a break that the page does not show as a space.

    It does so between some letters that touch, and at the small gap around Latin text in Chinese.
    """
    gap = (word.x0 - last.x1) / word.size
    mixed = bool(CJK.match(last.text[-1])) != bool(CJK.match(word.text[0]))
    return abs(word.y - last.y) < 0.1 * word.size and -0.1 < gap < (0.3 if mixed else 0.04)


def _spelled(text: str, font: str) -> str:
    if family := _SYMBOL_FONT.search(font):
        text = "".join(_symbol(character, family) for character in text)
    if text.isascii() and text.isprintable():
        return text
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    text = _ACCENTED.sub(lambda m: unicodedata.normalize("NFC", m[2] + _ACCENTS[m[1]]), text)
    return _UNUSUAL.sub(lambda match: _character(match[0]), text)


def _symbol(character: str, family: re.Match[str]) -> str:
    """A symbol font's character, which a PDF may give by its place in that font."""
    name, code = " ".join(filter(None, family.groups())), ord(character)
    if code >> 8 != 0xF0 and (code > 0xFF or name == "Symbol"):
        return character.translate(_GREEK)
    # LibreOffice draws both Symbol and Wingdings with one font of its own.
    if "OpenSymbol" in family.string and code & 0xFF in _WINGDINGS_MARKS:
        name = "Wingdings"
    return symbol(code, name)


def _character(character: str) -> str:
    if character in "\x02\xad":  # PDFium gives the hyphen at the end of a line as U+0002.
        return "-"
    if unicodedata.category(character) in ("Cc", "Cn", "Co"):
        return "\ufffd"
    return unicodedata.normalize("NFKC", character)  # A ligature, or a radical for a character.


def _as_vertical(words: list[Word]) -> list[Word]:
    """If most of the page is Chinese or Japanese written downwards, its lines as turned words."""
    lines = split_between(words, lambda last, word: not _are_stacked(last, word))
    stacked = "".join(word.text for line in lines if len(line) > 3 for word in line)
    if not stacked or 2 * len(CJK.findall(stacked)) < sum(len(word.text) for word in words):
        return []
    turned = []
    for line in lines:
        first, text = line[0], "".join(word.text for word in line)
        if len(line) > 1 or len(text) == 1:
            top, bottom = first.box.top, line[-1].box.bottom
            first = replace(first, text=text, x0=top, x1=bottom, y=-first.x0, angle=270)
        turned.append(first)
    return turned


def _are_stacked(upper: Word, lower: Word) -> bool:
    aligned, drop = abs(lower.x0 - upper.x0) < 0.8 * upper.size, (lower.y - upper.y) / upper.size
    return aligned and 0.3 < drop < 1.9 and len(upper.text) < 3 and len(lower.text) < 3


def _with_shifts(words: list[Word]) -> list[Word]:
    """Mark raised and lowered text, and move it to the baseline of the text that it adjoins."""
    kept: list[Word] = []
    base, height = None, 0.0
    for word, following in zip(words, [*words[1:], None], strict=False):
        own_height = word.y
        if base and (shift := _shift(word, base, word.x0 - kept[-1].x1)):
            last = kept[-1]
            if last.shift == shift and abs(word.y - height) < 0.1 * word.size:
                space = " " if word.x0 - last.x1 > 0.2 * word.size else ""
                last.text, last.x1 = last.text + space + word.text, word.x1
                continue
            word = replace(word, y=base.y, shift=shift, spaced=False, detached=False)
        elif following and _shift(word, following, following.x0 - word.x1) > 0:
            smaller = word.size < 0.88 * following.size
            word = replace(word, y=following.y, shift=1) if smaller else word
            base = following if smaller else word
        else:
            base = word
        if kept and kept[-1].shift:
            word.detached = False
        kept.append(word)
        height = own_height
    return kept


def _shift(word: Word, base: Word, gap: float) -> int:
    rise, ratio = (base.y - word.y) / base.size, word.size / base.size
    if abs(rise) < 0.08 or word.angle != base.angle or not -0.6 < gap / base.size < 0.35:
        return 0
    if 0.3 < ratio < 0.88 or (0.88 <= ratio < 1.05 and abs(rise) > 0.2 and gap < 0.1 * base.size):
        return 1 if 0.15 < rise < 0.7 else -1 if -0.55 < rise < 0 else 0
    return 0

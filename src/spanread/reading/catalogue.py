"""Finding the documents that a question names.

A document is known by its file name, its title and the names in its opening. A name that is only
mentioned in a text selects nothing, and keeps the question from being refused. A passage from the
middle of a document shows no opening, so it is not ruled out for lacking the names.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from spanread.reading.cache import LRUCache
from spanread.records import Document
from spanread.text import references, titles
from spanread.text.languages import FUNCTION_WORDS
from spanread.text.names import Identity, fold, identify, lower, mentions
from spanread.text.references import Reference

# A text of this many characters is taken to be a whole document, and not a retrieved passage.
_WHOLE = 6000
# A longer question holds pasted text, whose names do not say where to look.
_LONGEST_QUESTION = 600
_SHORTEST_MISSPELT = 6
# Contracts of this many characters in all use nearly every word that describes a contract.
_LARGE = 300_000
_ANY_DOCUMENT = re.compile(
    r"(?i)|agreement|contract|deal|document|file|paper|article|study|合同|协议"
)
_WORD = re.compile(r"\w+(?:['’.]\w+)*")
_NEXT_WORD = re.compile(r"\.?,?\s+(?:(?:of|&)\s+)?\(?(\w+(?:['’.-]\w+)*)\)?")

_identities: LRUCache[tuple[str, str], Identity] = LRUCache(
    lambda key: identify(*key), lambda key: len(key[0]) + 2000
)
_lowered: LRUCache[str, str] = LRUCache(lower, lambda text: 2 * len(text) + 200)


class Selection(NamedTuple):
    """The positions of the documents to read, and the question to ask of them."""

    positions: Sequence[int]
    question: str


class _Named(NamedTuple):
    """The documents that a phrase names, the names in it, and the question without it."""

    found: set[int]
    terms: list[str]
    question: str


def select(question: str, documents: Sequence[Document]) -> Selection | None:
    """None if the question names no document, and no positions if it names an absent one."""
    if len(question) > _LONGEST_QUESTION or references.excludes(question):
        return None
    catalogue = _Catalogue(question, documents)
    named = catalogue.by_file() or catalogue.by_title() or catalogue.by_phrase()
    if not (named := named or catalogue.by_party()):
        return None
    found = catalogue.whole_files(at for one in named for at in one.found)
    passages = catalogue.passages(found, named)
    alone = len(named) == 1 and not passages and _WORD.search(named[0].question)
    return Selection(sorted(found | passages), named[0].question if alone else question)


class _Catalogue:
    def __init__(self, question: str, documents: Sequence[Document]) -> None:
        self.question, self.documents, self.all = question, documents, range(len(documents))
        self.files = [str(d.name) if isinstance(d.name, str) else "" for d in documents]
        self._common: dict[str, bool] = {}
        self.stems = list(map(titles.folded_file_name, self.files))
        self.identities = _identities.get([(d.text, d.title or "") for d in documents])
        self.parties = "".join(f"|{one.parties}" for one in self.identities if one.parties)

    @cached_property
    def names(self) -> list[str]:
        """For each document, its folded file name and the names in its opening."""
        return [
            "|".join([stem, one.names] if at in self.whole else [stem, *one.titles])
            for at, (stem, one) in enumerate(zip(self.stems, self.identities, strict=True))
        ]

    @cached_property
    def whole(self) -> set[int]:
        """The texts that are whole documents, or chunks of one whose opening is here too."""
        whole = self.whole_files(
            at
            for at, (one, identity) in enumerate(zip(self.documents, self.identities, strict=True))
            if identity.opens or one.page_starts or len(one.text) >= _WHOLE
        )
        # Where each text has a file to itself and most are whole, this is a folder of documents.
        folder = all(self.files) and len(set(self.files)) == len(self.files)
        return set(self.all) if folder and 2 * len(whole) > len(self.files) else whole

    @cached_property
    def kinds(self) -> str:
        """The titles of the contracts, which say what kinds they are."""
        return "|".join(title for one in self.identities if one.parties for title in one.titles)

    @cached_property
    def lowered(self) -> list[str]:
        return _lowered.get([document.text for document in self.documents])

    def whole_files(self, positions: Iterable[int]) -> set[int]:
        """These documents and the other chunks of their files."""
        found = set(positions)
        files = {self.files[at] for at in found} - {""}
        return found | {at for at in self.all if self.files[at] in files}

    def passages(self, found: set[int], named: list[_Named]) -> set[int]:
        """The other texts that may be parts of the named documents, or be about them."""
        terms = [term for one in named for term in one.terms]
        return {
            at
            for at in set(self.all) - self.whole - found
            if not self.files[at]
            or (terms and not found)
            or any(self.mentions(at, [t]) for t in terms)
        }

    def mentions(self, at: int, terms: list[str]) -> bool:
        return all(mentions(self.lowered[at], term) for term in terms)

    def by_file(self) -> list[_Named]:
        """The files whose names are in the question."""
        if not any(self.files):
            return []
        named = []
        for span, found in titles.find_files(self.question, self.files):
            term = fold(self.question[slice(*span)])
            if found or not any(self.mentions(at, [term]) for at in self.all):
                named.append(_Named(found, [], titles.without(self.question, span)))
        return named

    def by_title(self) -> list[_Named]:
        """The documents whose titles the question cites."""
        asked = fold(self.question)
        found: dict[str, set[int]] = {}
        for at, identity in enumerate(self.identities):
            for title in (self.stems[at], *identity.titles):
                if title and title in asked:
                    found.setdefault(title, set()).add(at)
        named = []
        for title, positions in found.items():
            longer = any(title in other and title != other for other in found)
            if longer or not (cited := titles.find_title(self.question, title)):
                continue
            if cited[1] or all(self._only_titled(at, [title]) for at in positions):
                question = titles.without(self.question, cited[0])
                named.append(_Named(positions, [title], question))
            elif positions <= self.whole:
                about = {at for at in self.all if self.mentions(at, [title])}
                named.append(_Named(positions | about, [title], self.question))
        return named

    def by_phrase(self) -> list[_Named]:
        """The documents meant by phrases such as "the Acme lease"."""
        return list(filter(None, map(self._resolve, references.find_references(self.question))))

    def _resolve(self, reference: Reference) -> _Named | None:
        names, modifiers = list(map(fold, reference.names)), list(map(fold, reference.modifiers))
        if not (terms := names or modifiers):
            return None
        definite = reference.definite
        if not reference.noun:
            parties = [name in self.parties for name in names]
            if not any(parties) or not (definite or self._known_by(names)):
                return None
        elif len(names) > 1 and self.parties:
            definite = True
        elif not (definite or all(map(self._is_name, names))):
            if not self._is_unheard_of(names[0]):
                return self._resolve(reference.without_names())
            definite = True
        elif not (names or self._known_by(terms)):
            terms = self._proper(reference) or modifiers
            definite = definite or any(map(self._is_unheard_of, terms))
        if found := {at for at in self._known_by(terms) if self._fits(at, terms, reference.noun)}:
            return self._best(found, terms, reference)

        mentioning = [at for at in self.all if self.mentions(at, terms)]
        if not mentioning and (found := self._known_by(list(map(self._respelt, terms)))):
            return self._best(found, terms, reference)
        if len(terms) > 1 and all(term in self.parties for term in terms):
            # They are parties to different documents. Only a text about them can still answer.
            about = {at for at in mentioning if not self.identities[at].parties}
            return _Named(about, terms, self.question)
        if partly := {
            at for at in mentioning if any(t in self.identities[at].parties for t in names)
        }:
            return self._best(partly, terms, reference)
        if mentioning or not definite:
            return self._resolve(reference.without_names()) if names else None
        return _Named(set(), terms, self.question)

    def _best(self, found: set[int], terms: list[str], reference: Reference) -> _Named:
        """Of the documents that have the names, those that fit the rest of the phrase best."""
        hints = [*reference.modifiers, *map(" ".join, pairwise(reference.modifiers))]
        hints += [] if _ANY_DOCUMENT.fullmatch(reference.noun) else [reference.noun]
        for hint in map(fold, hints):
            found = {at for at in found if hint in self.names[at]} or found
        # In lower case, only the documents show where the last name ends.
        name, (start, end) = fold(" ".join(reference.names[-1:])), reference.after
        while start < end and (word := _NEXT_WORD.match(self.question, end)):
            name = name.rstrip() + (fold(word[1]) or " ")
            longer = {at for at in found if name in self.names[at]}
            if not longer or word[1].lower() in FUNCTION_WORDS or references.is_role(word[1]):
                break
            found, end = longer, word.end()
        # The reader still needs a name that may be the subject of the question.
        sure = all(self.identities[at].parties or self._only_titled(at, terms) for at in found)
        phrase = fold(" ".join([*reference.modifiers, reference.noun]))
        about = {
            at
            for at in set(self.all) - found
            if not (reference.names or self.identities[at].parties) and self.mentions(at, [phrase])
        }
        shorter = references.shortened(self.question, reference._replace(after=(start, end)))
        return _Named(found | about, terms, shorter if sure and not about else self.question)

    def by_party(self) -> list[_Named]:
        """A party's name alone rules out only the contracts of others that never mention it."""
        if not self.parties:
            return []
        for company in map(fold, references.find_companies(self.question)):
            known = not company or company in self.parties
            if not (known or any(self.mentions(at, [company]) for at in self.all)):
                return [_Named(set(), [company], self.question)]
        words = [*_WORD.findall(self.question), *references.find_companies(self.question)]
        terms = [term for term in dict.fromkeys(map(fold, words)) if self._leads(term)]
        asked = fold(self.question)
        full = [one for one in set(self.parties.split("|")) if " " in one.strip() and one in asked]
        terms = sorted({*full, *(term for term in terms if not self._is_common(term))})
        if not terms:
            return []
        found = self._known_by(terms) or {at for term in terms for at in self._known_by([term])}
        others = {
            at
            for at in set(self.all) - found
            if not self.identities[at].parties or self.mentions(at, terms)
        }
        # Among keywords, or before a colon, the names do nothing but choose the document.
        label, colon, rest = self.question.partition(":")
        parties = "|".join(self.identities[at].parties for at in found)
        left = [word for word in label.split() if fold(word) not in parties]
        if FUNCTION_WORDS.intersection(label.lower().split()) or not label.isascii():
            return [_Named(found | others, terms, self.question)]
        return [
            _Named(
                found | others,
                terms,
                rest.strip() if colon and not left else " ".join(left) + colon + rest,
            )
        ]

    def _known_by(self, terms: list[str]) -> set[int]:
        """The documents that have each of these names. A word may be left out within a name."""
        found = set(self.all)
        for term in terms:
            words = term.split()
            pattern = re.compile(" " + r" (?:\w+ )?".join(words) + " ")
            found = {at for at in found if pattern.search(self.names[at])}
        return found

    def _fits(self, at: int, terms: list[str], noun: str) -> bool:
        """False where only a word is shared, as by "the Sales Report" and a "Sales Agreement"."""
        label = f"{self.stems[at]}|{self.identities[at].parties}"
        kind = (
            _ANY_DOCUMENT.fullmatch(noun) or noun.lower() == "lease" or fold(noun) in self.names[at]
        )
        return bool(kind) or any(term in label and not self._is_common(term) for term in terms)

    def _only_titled(self, at: int, terms: list[str]) -> bool:
        """Whether these names are in a document's file name or title, and not its subject too."""
        label = "|".join(
            [self.stems[at], *(self.identities[at].titles if at in self.whole else ())]
        )
        first, _, body = self.lowered[at].strip().partition("\n")
        return all(term in label and not mentions(body or first, term) for term in terms)

    def _leads(self, term: str) -> bool:
        """Whether a party's name starts with this term."""
        return bool(term) and f"|{term}" in self.parties

    def _is_common(self, term: str) -> bool:
        """Whether the documents use a word in lower case, and so not only as a name."""
        if term not in self._common:
            self._common[term] = term.islower() and any(term in one.text for one in self.documents)
        return self._common[term]

    def _is_unheard_of(self, term: str) -> bool:
        """Whether a word is missing from so much text that it must be a name."""
        large = self.parties and sum(len(one.text) for one in self.documents) > _LARGE
        return bool(large) and not any(self.mentions(at, [term]) for at in self.all)

    def _is_name(self, term: str) -> bool:
        """Whether a word that is not written as a name is one, to judge by the documents."""
        if self._leads(term) and term not in self.kinds:
            return True
        return bool(self._known_by([term])) and not self._is_common(term)

    def _proper(self, reference: Reference) -> list[str]:
        """The modifiers that must be names, while the others may just describe the document."""
        return [
            term
            for word, term in zip(reference.modifiers, map(fold, reference.modifiers), strict=True)
            # In "the Acme Supply Agreement", a capital alone does not make "Supply" a name.
            if (not word.islower() and (reference.noun.islower() or not self._is_common(term)))
            or self._is_name(term)
            or self._is_unheard_of(term)
        ]

    def _respelt(self, term: str) -> str:
        """The term with each long word put right that is one slip away from a known one."""
        known, words = self._vocabulary, term.split()
        for at, word in enumerate(words):
            if len(word) >= _SHORTEST_MISSPELT and word.isalpha() and word not in known:
                near = process.extractOne(word, known, scorer=OSA.distance, score_cutoff=1)
                words[at] = near[0] if near else word
        return f" {' '.join(words)} "

    @cached_property
    def _vocabulary(self) -> list[str]:
        return sorted(set(" ".join(self.names).split()))

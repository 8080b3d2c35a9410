"""Dividing a run's data into a training set and a dev set, the same way each time it resumes."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from spanread.data.identity import document_keys
from spanread.data.splitting import split, unseen
from spanread.errors import ModelError
from spanread.models.stored import RunRecord, read_json
from spanread.records import Document, Example
from spanread.training.recipe import Recipe
from spanread.training.teacher import Teacher


@dataclass(frozen=True)
class Splits:
    """A run's data. The `unlabelled` examples serve adaptation and `rounds` of pseudo-labelling."""

    train: list[Example]
    dev: list[Example]
    dev_given: bool = False  # If not, the dev set is held out from the training data.
    unlabelled: list[Example] = field(default_factory=list)
    rounds: int = 0
    teacher: Teacher | None = None
    # Whether only identical texts count as one document, as in the runs that 0.2.0 began.
    exact_texts: bool = False

    def divided(self, recipe: Recipe, record: Path) -> Self:
        """The data with its dev set chosen. A run that has a `record` keeps its earlier split."""
        current = self._divided(recipe)
        with suppress(ModelError):  # A damaged record is reported when the run is opened.
            begun = record.exists() and read_json(record, RunRecord)["data"]
            if begun and begun != current.fingerprint(recipe):
                earlier = replace(self, exact_texts=True)._divided(recipe)
                if begun == earlier.fingerprint(recipe):
                    return earlier
        return current

    def _divided(self, recipe: Recipe) -> Self:
        examples = self.train + self.dev
        compared = self._as_compared(examples)
        train, dev = compared[: len(self.train)], compared[len(self.train) :]
        if self.dev_given:
            dev = unseen(dev, train)
        elif train and not recipe.folds:
            train, dev = split(train, recipe.dev_share, recipe.seed)
        original = dict(zip(map(id, compared), examples, strict=True))
        train, dev = ([original[id(example)] for example in side] for side in (train, dev))
        return replace(self, train=train, dev=dev)

    def train_keys(self) -> list[int]:
        """The number of each training example's document."""
        return document_keys(self._as_compared(self.train))

    def _as_compared(self, examples: list[Example]) -> list[Example]:
        """With `exact_texts`, copies in which each distinct text is replaced by a number."""
        if not self.exact_texts:
            return examples
        texts = {document.text for example in examples for document in example.sources}
        numbered = {text: Document(str(n)) for n, text in enumerate(texts)}
        return [replace(e, documents=tuple(numbered[d.text] for d in e.sources)) for e in examples]

    def fingerprint(self, recipe: Recipe) -> str:
        """A hash of the data. Runs store it, so the way that it is computed must not change."""
        digest, seen = hashlib.sha256(), dict[str, int]()
        for examples in [self.train, self.dev, *filter(None, [self.unlabelled])]:
            digest.update(b"|")
            for e in examples:
                texts = [seen.get(d.text, d.text) for d in e.sources]
                seen.update((d.text, len(seen)) for d in e.sources if d.text not in seen)
                answers = [(a.text, a.spans) for a in e.answers or ()]
                fields = texts, e.question, e.title, e.multi, answers, e.choices, e.label
                digest.update(ascii(fields).encode())
                if recipe.folds or self.unlabelled:
                    digest.update(ascii((e.group, e.case)).encode())
        if teacher := self.teacher:
            digest.update(ascii((teacher.identity, sorted(teacher.provenance.documents))).encode())
        return digest.hexdigest()

"""Pseudo-labels: a teacher's raw scores for unlabelled examples, saved as they are computed."""

import json
import logging
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from spanread.data.identity import text_hash
from spanread.errors import DataError
from spanread.files import replacing
from spanread.heads.head import Head
from spanread.heads.registry import HEADS
from spanread.heads.scores import from_dict, from_prediction, to_dict
from spanread.heads.training import TokenizedExample
from spanread.models.stored import opening
from spanread.reading.reader import BaseReader
from spanread.reading.scores import RawScores
from spanread.records import BadRecord, Example
from spanread.text.tokens import Tokens
from spanread.training.dev import process_shard
from spanread.training.recipe import Recipe
from spanread.training.stage import Stage
from spanread.training.teacher import Teacher

log = logging.getLogger("spanread")


def questions_to_label(
    unlabelled: list[Example],
    gold: list[Example],
    questions: Mapping[str | None, Collection[str]],
    head: Head,
) -> list[Example]:
    """The examples for a teacher to label: each distinct one that has no gold label.

    A text with no question is asked the `questions` of its case, or else those under None.
    """

    def key(e: Example) -> tuple[str, ...]:
        return text_hash(e.sources[0].text), e.question, *(e.choices or ())

    taken, found = set(map(key, gold)), []
    multi = head.gives_all_answers and all(example.multi for example in gold)
    for example in unlabelled:
        asked = [example]
        if not example.question:
            if not (fixed := questions.get(example.case) or questions.get(None)):
                raise DataError(
                    f"{example.id} is a text with no question, and there is no fixed set of "
                    "questions to ask of it. Give each text its questions, or use the texts only "
                    "for adaptation: --adapt N --rounds 0."
                )
            asked = [
                replace(example, id=f"{example.id}#{n}", question=q) for n, q in enumerate(fixed, 1)
            ]
        if len(example.sources) > 1 or bool(example.choices) != head.takes_options:
            raise DataError(
                f"The unlabelled example {example.id} does not suit a {head.name} head. Give it "
                f"one context and {'its' if head.takes_options else 'no'} choices."
            )
        for one in asked:
            if key(one) not in taken:
                taken.add(key(one))
                found.append(replace(one, multi=True) if multi and not one.multi else one)
    return found


@dataclass(frozen=True)
class PseudoLabeller:
    """Labels examples with a teacher. With `always_answer`, no label is "no answer"."""

    stage: Stage
    recipe: Recipe
    tokenize: Callable[..., Tokens]
    always_answer: bool

    def labels(
        self, name: str, teacher: Teacher, examples: list[Example]
    ) -> list[TokenizedExample]:
        """The examples with the teacher's labels, which are kept in the file `name`."""
        path = self.stage.run.path / name
        if not self.stage.on_main(path.exists):
            self._write(path, teacher, examples)
        found, failed, training = [], [], HEADS[str(self.recipe.head)].training()
        with opening(path), path.open("rb") as lines:
            for example, line in zip(examples, lines, strict=True):
                if isinstance(scores := from_dict(json.loads(line)), BadRecord):
                    failed.append(scores)
                    continue
                tokens = self.tokenize(example.sources[0].text, example.sources[0].running)
                if one := training.pseudo_label(example, tokens, scores, self.always_answer):
                    found.append(one)
        why = f" The first is {failed[0].id}: {failed[0].error}" if failed else ""
        if not found:
            self.discard(name)
            raise DataError(f"{teacher.name} could label none of the unlabelled examples.{why}")
        if left := len(examples) - len(found):
            log.warning("Not learned from, as the teacher gave no label: %d examples.%s", left, why)
        return found

    def discard(self, name: str) -> None:
        """Delete useless labels, and the run too if it has no other work, to free its folder."""
        self.stage.on_main((self.stage.run.path / name).unlink)
        self.stage.on_main(self.stage.run.clear_if_no_work)

    def _write(self, path: Path, teacher: Teacher, examples: list[Example]) -> None:
        """Each process adds lines to a file of its own, and goes on from its last label."""
        reader, accelerator = teacher.open(str(self.stage.device)), self.stage.accelerator
        self.stage.save_record()
        count = accelerator.num_processes
        parts = [path.with_suffix(f".{n + 1}-of-{count}.partial") for n in range(count)]
        path.parent.mkdir(parents=True, exist_ok=True)
        log.info("Labelling %d examples.", len(examples))
        shard = process_shard(accelerator, examples)
        with parts[accelerator.process_index].open("ab", buffering=0) as file:
            done, size = _finished_lines(parts[accelerator.process_index])
            file.truncate(size)
            found = self._raw_scores(reader, shard[done:])
            for scores in self.stage.progress(found, len(shard), done, "questions"):
                file.write(json.dumps(to_dict(scores)).encode() + b"\n")
        accelerator.wait_for_everyone()
        self.stage.on_main(lambda: _join(parts, path))

    def _raw_scores(
        self, reader: BaseReader, examples: list[Example]
    ) -> Iterator[RawScores | BadRecord]:
        head = HEADS[str(self.recipe.head)]
        if self.recipe.pseudo_labels == "soft" and reader.head == head.name:
            yield from reader.evidence(examples)
            return
        found = reader.predict(examples, exact=True, always_answer=self.always_answer or None)
        for example, prediction in zip(examples, found, strict=True):
            if isinstance(failure := from_prediction(example, prediction), BadRecord):
                yield failure
            else:
                asked = replace(example, multi=head.gives_all_answers)
                yield head.scores.certain(asked, prediction.answers)


def _finished_lines(part: Path) -> tuple[int, int]:
    """The number of lines and bytes to keep. Failures at the end are tried again."""
    done = size = 0
    with part.open("rb") as file:
        for count, line in enumerate(file, 1):
            if line.endswith(b"\n") and b'"error"' not in line:
                done, size = count, file.tell()
    return done, size


def _join(parts: Iterable[Path], path: Path) -> None:
    with replacing(path) as scratch, scratch.open("wb") as whole:
        for part in parts:
            with part.open("rb") as file:
                shutil.copyfileobj(file, whole)
    for part in path.parent.glob(f"{path.stem}.*.partial"):
        part.unlink()

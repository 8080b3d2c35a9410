"""Writing a reader's predictions to a file, with a journal from which a stopped run resumes."""

import hashlib
import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path

from spanread.api.jobs import Job, Task
from spanread.api.journal import Journal, open_journal
from spanread.data.formats import FORMATS
from spanread.data.outputs.choice import choose_output
from spanread.data.outputs.results import OutputFormat, Result
from spanread.data.outputs.spreadsheets import refuse_too_many_rows
from spanread.data.outputs.stamps import refuse_erasing, replacing_own
from spanread.errors import DataError
from spanread.files import refuse_overwriting
from spanread.reading.reader import BaseReader
from spanread.records import Answer, BadRecord, Example, Prediction
from spanread.text.sentences import sentences_shown

logger = logging.getLogger(__name__)

# Passes predictions through, given the job's size and how many an earlier run finished.
Progress = Callable[[Iterator[Prediction], int, int], Iterable[Prediction]]

_ERRORS_SHOWN = 20


@dataclass
class Tally:
    """The counts that `predict` reports when it ends."""

    total: int
    left_out: bool  # Whether the output has no place for those that failed.
    resumed: int = 0
    failed: int = 0
    unlocated: int = 0
    ocr: bool = False  # Whether any answer is from a scanned page.
    values: bool = False  # Whether any question has a type, or any answer a value.
    kept: bool = False  # Whether the journal stays, so that a rerun asks only for the failed.
    _shown: int = 0
    _last: str = ""

    def count(self, task: Task, result: Result) -> None:
        self.unlocated += result["prediction"].get("unlocated", 0)
        answers = result["prediction"].get("answers", ())
        self.ocr |= any(answer.get("ocr") for answer in answers)
        self.values |= "type" in result or any("value" in answer for answer in answers)
        if (error := result["prediction"].get("error")) is None:
            return
        self.failed += 1
        if isinstance(task.item, Example):  # A bad record's message already says where it is.
            error = f"{task.item.id}: {error}"
        if error != self._last:  # An unreadable document fails each of its questions alike.
            self._last, self._shown = error, self._shown + 1
            if self._shown <= _ERRORS_SHOWN:
                logger.error("%s", error)
            elif self._shown == _ERRORS_SHOWN + 1:
                logger.error("More have failed. From here on they are only counted.")


def predict_to_file(
    job: Job,
    output: Path,
    open_reader: Callable[[], BaseReader],
    progress: Progress = lambda predictions, total, done: predictions,
    *,
    llm: bool = False,
) -> Tally:
    """Write `output` whole or not at all. Results that a stopped run left are not read again.

    With `llm`, the journal is kept if any question failed, so a rerun pays only for those.
    """
    suffix = output.suffix.lower()
    choose = partial(choose_output, output, documents=job.documents, llm=llm, fields=job.grid)
    writer = choose()
    source = job.data_format() if any(suffix in one.outputs for one in FORMATS) else None
    writer = source.outputs.get(suffix, writer) if source else writer
    refuse_overwriting(output, job.inputs)
    refuse_erasing(output, "predict")
    tally = Tally(_size(job, writer, output), left_out=writer.keyed)
    with open_journal(output) as journal:
        _answer(job, writer.table, open_reader(), journal, tally, progress)
        if writer.table and (tally.ocr or tally.values):
            writer = choose(ocr=tally.ocr, values=tally.values)
        with replacing_own(output, "predict") as scratch:
            writer.write(scratch, journal)
        journal.keep = tally.kept = llm and tally.failed > 0
    return tally


def _size(job: Job, writer: OutputFormat, output: Path) -> int:
    """Count the items, and refuse a job that the output could not hold before any is answered."""
    size, seen = 0, set()
    for name in job.ids():
        size += 1
        if writer.keyed:
            if name in seen:
                raise DataError(
                    f"The id {name!r} is used twice, and {output} holds one answer for each id. "
                    "Make the ids unique, or write a .jsonl file."
                )
            seen.add(name)
    if not size:
        raise DataError("The input has no examples in it. Give files that hold questions.")
    if output.suffix.lower() == ".xlsx":
        refuse_too_many_rows(size)
    return size


def _answer(
    job: Job, table: bool, reader: BaseReader, journal: Journal, tally: Tally, progress: Progress
) -> None:
    """Add a result to the journal for each task that has none, or whose result is an error."""
    settings = f"{reader.fingerprint} {table}"
    digest = lru_cache(1)(_digest)  # Once for all the questions in a row about one text.

    def key(task: Task) -> str:
        if isinstance(item := task.item, Example):
            texts = digest(item.context, item.documents)
            task = replace(task, item=replace(item, context=texts, documents=()))
        return _digest(settings, task)

    tasks = job.tasks()
    failed: set[int] = set()  # These are asked again, since a failure may be temporary.
    for number, task in enumerate(tasks):
        if (result := journal.skip(key(task))) is None:
            tasks = chain([task], tasks)
            break
        if "error" in result["prediction"] and isinstance(task.item, Example):
            failed.add(number)
        else:
            tally.resumed += 1
            tally.count(task, result)
    if failed:
        earlier = enumerate(islice(job.tasks(), max(failed) + 1))
        tasks = chain((task for number, task in earlier if number in failed), tasks)
    if tally.resumed:
        logger.info("Resuming: an earlier run finished %d of %d.", tally.resumed, tally.total)

    waiting: deque[Task] = deque()  # Those that the reader has taken and not yet answered.

    def items() -> Iterator[Example | BadRecord]:
        for task in tasks:
            waiting.append(task)
            yield task.item

    predictions = progress(reader.predict(items()), tally.total, tally.resumed)
    for number, prediction in enumerate(predictions):
        task = waiting.popleft()
        result = Result(prediction=prediction.to_dict())
        if table:
            sentences = [_sentence(task.item, answer) for answer in prediction.answers]
            result |= {"document": task.document, "question": task.question, "sentences": sentences}
            if isinstance(task.item, Example) and task.item.type:
                result["type"] = task.item.type
        (journal.mend if number < len(failed) else journal.add)(key(task), result)
        tally.count(task, result)


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:32]


def _sentence(item: Example | BadRecord, answer: Answer) -> str:
    if isinstance(item, BadRecord) or not answer.spans:
        return ""
    text = next(source.text for source in item.sources if source.name == answer.document)
    shown = sentences_shown(text, answer.spans, apart=answer.generated)
    return " … ".join(" ".join(text[start:end].split()) for start, end in shown)

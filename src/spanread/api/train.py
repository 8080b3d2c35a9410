"""Training a reader on labelled data."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spanread.api.fields import HEAD, KEYS, TrainedFields, for_fine_tuning, train_fields
from spanread.api.reader import Reader
from spanread.api.saving import SavedModel
from spanread.data.formats.base import LoadOptions
from spanread.data.loading import Sources, load
from spanread.data.questions import Questions
from spanread.errors import DataError, require
from spanread.reading.reader import BaseReader
from spanread.records import Example

if TYPE_CHECKING:
    from spanread.training.recipe import Recipe

log = logging.getLogger("spanread")


@dataclass(frozen=True)
class Trained(SavedModel):
    """A finished run. It can be given wherever its folder can.

    `scores` are on the dev set, and so are those `before` training, for a base that kept its head.
    With folds they are pooled out of fold, `folds` has each one's, and `dev_scores` are those of
    the averaged model on a dev set.
    """

    metric: str | None
    scores: dict[str, float]
    before: dict[str, float] | None
    calibration_error: float | None
    recipe: dict[str, Any]
    folds: list[dict[str, float]] = field(default_factory=list)
    intervals: dict[str, list[float]] = field(default_factory=dict)
    dev_scores: dict[str, float] | None = None


def train(
    data: Sources | None,
    output: str | os.PathLike[str],
    *,
    dev: Sources | None = None,
    unlabelled: Sources | None = None,
    teacher: BaseReader | str | os.PathLike[str] | None = None,
    llm: str | None = None,
    recipe: str | Path | None = None,
    columns: Mapping[str, str] | None = None,
    corrections: str | os.PathLike[str] | None = None,
    questions: Questions | None = None,
    progress: Callable[[Iterable[Any], int, int, str], Iterable[Any]] = lambda steps, *_: steps,
    **keys: Any,
) -> Trained | TrainedFields:
    """Train on `data` into the folder `output`, or resume the same run there.

    `data` and `dev` are anything that `load` takes. Without `dev` or `folds`, some documents are
    held back. `recipe` is a TOML file, and `keys` (`base`, `epochs`, `folds`...) override its keys.

    A grid, whose fields are `questions`, or a reviewed table of answers trains the `fields` head in
    seconds. Another `head`, or any setting of fine-tuning, fine-tunes the whole model.

    `unlabelled` examples or documents are labelled by `teacher`, or else by a model that is first
    trained on `data`. With a teacher, `data` may be None. With `llm`, the address of an
    OpenAI-compatible endpoint, `teacher` is a name there.
    """
    options: LoadOptions = {"columns": columns, "questions": questions, "reviewed_only": True}
    examples = [] if data is None else load(data, **options | {"corrections": corrections})
    others: dict[str, Any] = {
        "dev": dev,
        "unlabelled": unlabelled,
        "teacher": teacher,
        "llm": llm,
        "recipe": recipe,
    }
    given = {key: value for key, value in (keys | others).items() if value is not None}
    if _trains_fields(data, examples, given):
        _require_labels(examples, "training")
        return train_fields(examples, output, given.get("base"), given.get("device"), progress)

    needed = "torch", "transformers", "accelerate", "pydantic", "matplotlib", "sklearn"
    require("train", "Training", *needed)
    from spanread.data.unlabelled import load_unlabelled
    from spanread.training.recipe import Recipe

    asked = Recipe.read(recipe, **keys)
    if llm is not None:
        if teacher is None:
            raise DataError("--llm needs the endpoint's name for a model. Add --teacher NAME.")
        teacher = Reader.load(str(teacher), llm=llm)
    examples = for_fine_tuning(examples)
    wanted = unlabelled is not None or teacher is not None or "rounds" in asked.model_fields_set
    rounds = asked.rounds if wanted else 0
    texts = [e for e in examples if not e.labelled] if rounds or asked.adapt_epochs else []
    if teacher is None or asked.folds:
        if data is None:
            raise DataError("Give labelled data, or else a --teacher and no --folds.")
        _require_labels(examples, "training")
    gold = _labelled(examples, "training", bool(texts))
    if unlabelled is not None:
        if not (more := load_unlabelled(unlabelled, columns)):
            raise DataError("The unlabelled data is empty. Give examples or documents.")
        texts += more
    _refuse_idle_options(asked, bool(texts), rounds, teacher is not None)

    dev_examples: list[Example] = []
    if dev is not None:
        dev_examples = for_fine_tuning(load(dev, **options))
        _require_labels(dev_examples, "dev")
        dev_examples = _labelled(dev_examples, "dev")

    from spanread.training.session import train_run
    from spanread.training.splits import Splits
    from spanread.training.teacher import Teacher

    labeller = None if teacher is None else Teacher.of(teacher)
    path = Path(output).expanduser()
    splits = Splits(gold, dev_examples, dev is not None, texts, rounds, labeller)
    record = train_run(path, asked, splits, progress)
    result = record["result"]
    return Trained(
        path,
        result["metric"],
        result["scores"],
        record.get("before"),
        result["calibration_error"],
        record["recipe"],
        **{key: result[key] for key in ("folds", "intervals", "dev_scores") if key in result},
    )


def _trains_fields(data: Sources | None, examples: list[Example], given: dict[str, Any]) -> bool:
    """Whether the `fields` head was asked for, or is the default for this data."""
    grid = any(example.name and example.type for example in examples)
    tuning = sorted(given.keys() - KEYS)
    if given.get("head") == HEAD or (grid and not given.keys() & {"head", "recipe"}):
        if tuning:
            raise DataError(
                f"{tuning[0]} is a setting of fine-tuning, and the fields head learns on a frozen "
                "encoder and cross-validates itself. Leave it out, or fine-tune with --head span."
            )
        return True
    paths = [data] if isinstance(data, str | os.PathLike) else data
    tables = isinstance(paths, list | tuple) and all(
        str(path).lower().endswith((".csv", ".tsv", ".xlsx")) for path in paths
    )
    reviewed = tables and all(example.meta.keys() == {"document"} for example in examples)
    return reviewed and not (tuning or given.keys() & {"head", "base"})


def _refuse_idle_options(asked: "Recipe", unlabelled: bool, rounds: int, teacher: bool) -> None:
    if teacher and not rounds:
        raise DataError("A teacher has nothing to do in 0 rounds. Give 1 or more.")
    if rounds and not unlabelled:
        raise DataError("There is nothing to pseudo-label. Give --unlabelled DATA.")
    if unlabelled and not (rounds or asked.adapt_epochs):
        raise DataError("With 0 rounds, unlabelled data serves only adaptation. Give --adapt N.")
    if asked.lora and asked.adapt_epochs:
        raise DataError(
            "--adapt changes every weight, so the result cannot be an adapter. Leave out one of "
            "--adapt and --lora."
        )
    if asked.mask_answers and not asked.adapt_epochs:
        raise DataError("mask_answers is an option of adaptation. Give --adapt N too.")
    if asked.folds and asked.patience:
        raise DataError(
            "patience would choose an epoch by a fold's own labels. Leave it out with --folds."
        )


def _require_labels(examples: list[Example], role: str) -> None:
    if not any(example.labelled for example in examples):
        raise DataError(
            f"None of the {len(examples):,} {role} examples has a label. Give data with "
            "`answers`, or with `choices` and a `label`."
        )


def _labelled(examples: list[Example], role: str, rest_used: bool = False) -> list[Example]:
    kept = [example for example in examples if example.labelled]
    if len(kept) < len(examples) and not rest_used:
        log.warning("%d unlabelled %s examples are not used.", len(examples) - len(kept), role)
    return kept

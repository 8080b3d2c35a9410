"""transformers 4's question-answering pipeline, as an adapter over `Reader`."""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import tee
from pathlib import Path
from types import GeneratorType
from typing import Any

from huggingface_hub import get_token

from spanread.ensemble.loading import open_reader
from spanread.errors import DataError
from spanread.reading.options import ReadOptions
from spanread.reading.reader import BaseReader
from spanread.records import Example, Prediction
from spanread.runtimes.runtime import numbered_device

_MODEL = "distilbert/distilbert-base-cased-distilled-squad@564e9b582944a57a3e586bbb98fd6f0a4118db7f"
_DEFAULTS = {
    "top_k": 1,
    "max_answer_len": 15,
    "handle_impossible_answer": False,
    "align_to_words": True,
    "max_seq_len": None,
    "doc_stride": None,
    "exact": False,
}
# These tuned transformers' batching or precision, cut the question, or were ignored there too.
_WITHOUT_EFFECT = (
    "batch_size",
    "num_workers",
    "padding",
    "truncation",
    "max_length",
    "max_question_len",
    "framework",
    "use_fast",
    "dtype",
    "torch_dtype",
    "trust_remote_code",
)

Result = dict[str, Any] | list[dict[str, Any]]


def pipeline(
    task: str = "question-answering",
    model: Any = None,
    *,
    config: Any = None,
    tokenizer: Any = None,
    token: str | bool | None = None,
    revision: str | None = None,
    device: Any = None,
    device_map: str | None = None,
    **parameters: Any,
) -> "QuestionAnsweringPipeline":
    """Open a model for calls in the form of transformers 4. `parameters` hold for every call."""
    if task != "question-answering":
        raise DataError(f'spanread has no task {task!r}. It offers "question-answering".')
    parameters = _merged(_DEFAULTS, parameters)
    if not isinstance(model, str | os.PathLike | None):
        raise DataError(
            f"model is a {type(model).__name__}. Give its Hub id, or the folder to which "
            "save_pretrained wrote it and its tokenizer."
        )
    for part, given in {"config": config, "tokenizer": tokenizer}.items():
        if given is not None and str(getattr(given, "name_or_path", given)) != str(model):
            raise DataError(f"The {part} is read from the model's folder. Save it there instead.")
    if isinstance(token, str) and token and token != get_token():
        raise DataError("A token is read from the environment. Set HF_TOKEN instead.")
    if device is None and device_map != "auto":
        device = device_map
    if isinstance(device, int):
        device = numbered_device(device)
    model = model and os.fspath(model)
    name: Any = f"{model}@{revision}" if model and revision and not Path(model).is_dir() else model
    reader = open_reader(
        name,
        ReadOptions(),
        device=device and str(device),
        english=_MODEL,
        verdicts=False,
        plain=True,
    )
    return QuestionAnsweringPipeline(reader, parameters)


class QuestionAnsweringPipeline:
    def __init__(self, reader: BaseReader, parameters: dict[str, Any]) -> None:
        self.reader, self._parameters = reader, parameters

    def __call__(self, *inputs: Any, **arguments: Any) -> Result | list[Result] | Iterator[Result]:
        """A dict for one question at top_k 1, else lists; lazy for a generator or Dataset."""
        rows = _rows(inputs, arguments)
        given = _merged(self._parameters, arguments)
        examples, again = tee(map(_example, rows))
        predictions = self.reader.predict(
            examples,
            top_k=given["top_k"],
            always_answer=True,
            exact=given["exact"],
            max_answer_tokens=min(given["max_answer_len"], (given["max_seq_len"] or 384) // 2),
            whole_words=given["align_to_words"],
            window=given["max_seq_len"],
            overlap=1 if given["doc_stride"] == 0 else given["doc_stride"],
        )
        results = (
            _result(prediction, example.context, given["top_k"], given["handle_impossible_answer"])
            for prediction, example in zip(predictions, again, strict=True)
        )
        if isinstance(rows, GeneratorType):
            return results
        listed = list(results)
        return listed[0] if len(listed) == 1 else listed

    predict = transform = __call__


def _merged(parameters: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(parameters)
    for name, value in changes.items():
        name = "top_k" if name == "topk" else name
        if value is None or (isinstance(value, Mapping) and not value):
            continue
        if name not in _DEFAULTS and name not in _WITHOUT_EFFECT:
            advice = "Set HF_TOKEN." if "token" in name else f"They are: {', '.join(_DEFAULTS)}."
            raise DataError(f"{name!r} is not an option. {advice}")
        merged[name] = value
    return merged


def _rows(inputs: tuple[Any, ...], arguments: dict[str, Any]) -> Iterable[Any]:
    """The questions of a call, in any of its forms. Removes them from `arguments`."""
    if (
        len(inputs) == 2
        and not isinstance(inputs[0], Mapping)
        and isinstance(inputs[1], str | list)
    ):
        question, context = inputs
    elif "question" in arguments and "context" in arguments:
        question, context = arguments.pop("question"), arguments.pop("context")
    else:
        named = [arguments.pop(key) for key in ("X", "data") if key in arguments]
        given = [*inputs, *named]
        if not given:
            raise DataError("Give a question and a context.")
        rows = given[0]
        if hasattr(rows, "__getitem__") and not isinstance(rows, Iterable):  # PyTorch's Dataset.
            return (rows[at] for at in range(len(rows)))
        several = isinstance(rows, Iterable) and not isinstance(rows, str | Mapping)
        return rows if len(given) == 1 and several else given
    questions = question if isinstance(question, list) else [question]
    contexts = context if isinstance(context, list) else [context] * len(questions)
    if len(questions) != len(contexts):
        raise DataError(f"There are {len(questions)} questions and {len(contexts)} contexts.")
    return [{"question": q, "context": c} for q, c in zip(questions, contexts, strict=True)]


def _example(row: Any) -> Example:
    if hasattr(row, "question_text"):  # A SquadExample.
        row = {"question": row.question_text, "context": row.context_text}
    for key in ("question", "context"):
        value = row.get(key) if isinstance(row, Mapping) else None
        if not isinstance(value, str) or not value:
            raise DataError(f"Each input needs a {key} that is text and not empty.")
    return Example(question=row["question"], context=row["context"])


def _result(prediction: Prediction, context: str, top_k: int, may_abstain: bool) -> Result:
    """As in transformers, `answer` is `context[start:end]`, with any page footer inside it."""
    if prediction.error is not None:
        raise DataError(prediction.error)
    found = [(a.score or 0.0, a.spans[0][0], a.spans[-1][1]) for a in prediction.answers]
    if may_abstain or not found:
        found.append((1.0 - (found[0][0] if found else 0.0), 0, 0))
    results = [
        {"score": score, "start": start, "end": end, "answer": context[start:end]}
        for score, start, end in sorted(found, key=lambda one: -one[0])[:top_k]
    ]
    return results[0] if top_k == 1 else results

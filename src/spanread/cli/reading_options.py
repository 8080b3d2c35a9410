"""The options of every command that reads with a model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, wraps
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from spanread.api.reader import Reader


# None stands for "not given", which leaves the setting to the reader and its model.
_option = partial(click.option, default=None)
_flag = partial(_option, is_flag=True)
_count = partial(_option, type=click.IntRange(min=1), metavar="N")

_OPTIONS = {
    "model": _option(
        "--model",
        metavar="NAME",
        help="A Hub id, a folder, or a name at --llm. Default: chosen by the script of the text.",
    ),
    "top_k": _count("--top-k", help="Give up to N answers, best first. Default: 1."),
    "always_answer": _flag("--always-answer", help='Never say "no answer".'),
    "exact": _flag("--exact", help="Read every token: no early stop, skimming or int8."),
    "all_answers": _flag("--all", "all_answers", help="Give every answer above the threshold."),
    "threshold": _option(
        "--threshold", type=click.FloatRange(0, 1), metavar="P", help="The lowest score to keep."
    ),
    "max_answer_tokens": _count("--max-answer-tokens", help="The length of the longest answer."),
    "window": _count("--window", help="Tokens that the model reads at once."),
    "overlap": _count("--overlap", help="Tokens that neighbouring windows share."),
    "device": _option("--device", metavar="NAME", help="cpu, cuda, mps or npu."),
    "threads": _count("--threads", help="CPU threads to use. Default: all."),
    "runtime": _option(
        "--runtime", type=click.Choice(["onnx", "torch"]), help="Default: by model and device."
    ),
    "llm": _option(
        "--llm",
        metavar="URL",
        help="Send the text to this OpenAI-compatible endpoint, such as http://localhost:8080/v1. "
        "Needs --model. A key goes in SPANREAD_LLM_KEY.",
    ),
    "free_form": _flag(
        "--free-form", help="With --llm: an answer in the model's own words, with its evidence."
    ),
    "concurrency": _count("--concurrency", help="With --llm: requests at once. Default: 4."),
}


@dataclass(frozen=True)
class Reading:
    """The reading options that the user gave, as arguments of `Reader.load`."""

    given: dict[str, Any]

    def open(self) -> "Reader":
        from spanread.api.reader import Reader

        return Reader.load(**self.given)


def reading_options(function: Callable[..., None]) -> Callable[..., None]:
    """Add the reading options to a command, which receives them as `reading: Reading`."""

    @wraps(function)
    def gather(*args: Any, **arguments: Any) -> None:
        from spanread.reading.options import refuse_misfits

        values = {name: arguments.pop(name) for name in _OPTIONS}
        given = {name: value for name, value in values.items() if value is not None}
        refuse_misfits("llm" in given, given)
        function(*args, reading=Reading(given), **arguments)

    for option in reversed(_OPTIONS.values()):
        option(gather)
    return gather

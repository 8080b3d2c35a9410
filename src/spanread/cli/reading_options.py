"""The options of every command that reads with a model."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import click

from spanread.cli.data_options import count_option, device_option

# None stands for "not given", which leaves the setting to the reader and its model.
_flag = partial(click.option, default=None, is_flag=True)

_OPTIONS = {
    "model": click.option(
        "--model",
        metavar="NAME",
        help="A Hub id, a folder, or a name at --llm. Default: chosen by the script of the text.",
    ),
    "top_k": count_option("--top-k", help="Give up to N answers, best first. Default: 1."),
    "always_answer": _flag("--always-answer", help='Never say "no answer".'),
    "exact": _flag("--exact", help="Read every token: no early stop, skimming or int8."),
    "all_answers": _flag("--all", "all_answers", help="Give every answer above the threshold."),
    "threshold": click.option(
        "--threshold", type=click.FloatRange(0, 1), metavar="P", help="The lowest score to keep."
    ),
    "max_answer_tokens": count_option(
        "--max-answer-tokens", help="The length of the longest answer."
    ),
    "window": count_option("--window", help="Tokens that the model reads at once."),
    "overlap": count_option("--overlap", help="Tokens that neighbouring windows share."),
    "device": device_option,
    "threads": count_option("--threads", help="CPU threads to use. Default: all."),
    "runtime": click.option(
        "--runtime", type=click.Choice(["onnx", "torch"]), help="Default: by model and device."
    ),
    "llm": click.option(
        "--llm",
        metavar="URL",
        help="Send the text to this OpenAI-compatible endpoint, such as http://localhost:8080/v1. "
        "Needs --model. A key goes in SPANREAD_LLM_KEY.",
    ),
    "free_form": _flag(
        "--free-form", help="With --llm: an answer in the model's own words, with its evidence."
    ),
    "concurrency": count_option("--concurrency", help="With --llm: requests at once. Default: 4."),
}


def reading_options(function: Callable[..., None]) -> Callable[..., None]:
    """Add the reading options. The command gets those given as `reading`, for `Reader.load`."""

    @wraps(function)
    def gather(*args: Any, **arguments: Any) -> None:
        from spanread.reading.options import refuse_misfits

        values = {name: arguments.pop(name) for name in _OPTIONS}
        given = {name: value for name, value in values.items() if value is not None}
        refuse_misfits("llm" in given, given)
        function(*args, reading=given, **arguments)

    for option in reversed(_OPTIONS.values()):
        option(gather)
    return gather

"""Reading through an OpenAI-compatible chat endpoint."""

from pathlib import Path

from spanread.errors import DataError, require
from spanread.reading.options import ReadOptions
from spanread.reading.reader import BaseReader


def open_llm(url: str, model: str | Path | None, options: ReadOptions) -> BaseReader:
    """A reader for the model of this name at `url`. Nothing is sent until it is asked."""
    if not model:
        raise DataError(
            "--llm needs the name that the endpoint knows a model by. Add --model NAME."
        )
    require("llm", "Reading with an LLM", "openai")
    from spanread.llm.endpoint import Endpoint
    from spanread.llm.reader import LLMReader

    return LLMReader(Endpoint(url, str(model)), options)

"""A reader as a step of a LangChain chain."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from spanread.errors import DataError, require
from spanread.reading.reader import BaseReader
from spanread.records import Answer

if TYPE_CHECKING:
    from langchain_core.runnables import Runnable


def as_runnable(reader: BaseReader, **options: Any) -> "Runnable[dict[str, Any], list[Answer]]":
    """A runnable from `{"question": ..., "context": ...}` to what `reader.ask` gives.

    The input may also have `choices`. `options` are the reading options of every call.
    """
    require("langchain", "The LangChain runnable", "langchain_core")
    from langchain_core.runnables import RunnableLambda

    if not isinstance(reader, BaseReader):
        raise DataError(f"The reader is a {type(reader).__name__}. Give spanread.Reader.load().")
    reader.options.replace(**options)  # A mistake in them is reported now, not at the first call.

    def ask(inputs: dict[str, Any]) -> list[Answer]:
        if not isinstance(inputs, Mapping) or not {"question", "context"} <= inputs.keys():
            raise DataError(
                'The input needs a "question" and a "context". Start the chain with '
                '{"question": RunnablePassthrough(), "context": retriever}.'
            )
        choices = inputs.get("choices")
        return reader.ask(inputs["question"], inputs["context"], choices=choices, **options)

    return RunnableLambda(ask, name="spanread")

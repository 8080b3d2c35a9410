"""`spanread.Reader`, the public type of every reader and the way to open one."""

from pathlib import Path
from typing import Any, cast

from spanread.ensemble.loading import open_reader
from spanread.heads.scores import AnswerOnlyReader
from spanread.reading.options import ReadOptions, refuse_misfits
from spanread.reading.reader import BaseReader


class Reader(AnswerOnlyReader):
    """Answers questions about texts. Get one from `Reader.load`.

    `load` needs every kind of reader, so those cannot inherit from this class. They inherit from
    `BaseReader`, which has all the other methods, and count as virtual subclasses of this one.
    """

    @classmethod
    def __subclasshook__(cls, other: type) -> bool:
        return (cls is Reader and BaseReader in other.__mro__) or NotImplemented

    @staticmethod
    def load(
        model: str | Path | None = None,
        *,
        device: str | None = None,
        runtime: str | None = None,
        threads: int | None = None,
        llm: str | None = None,
        **options: Any,
    ) -> "Reader":
        """Open a model folder or a Hub id; with neither, the default for each text's language.

        `options` are the fields of `ReadOptions`. They hold for every call that does not override
        them. With `llm`, the address of an OpenAI-compatible endpoint, `model` is a name there.
        """
        where = {"device": device, "runtime": runtime, "threads": threads}
        refuse_misfits(llm is not None, options | where)
        chosen = ReadOptions().replace(**options)
        if llm is not None:
            from spanread.llm import open_llm

            return cast(Reader, open_llm(llm, model, chosen))
        return cast(Reader, open_reader(model, chosen, runtime, device, threads))

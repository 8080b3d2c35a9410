"""The tag head's raw scores, and the answers that follow from them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from spanread.heads.tag.characters import CharacterScores
from spanread.models.settings import Settings, logit
from spanread.reading.options import ReadOptions
from spanread.reading.scores import RawScores, placed
from spanread.records import Answer, Document, Example, Span
from spanread.text.running import around_running

_Mentions = Callable[[float, bool], Iterable[tuple[list[Span], float]]]


@dataclass(frozen=True, eq=False)
class TagScores(RawScores):
    """The character scores of each of an example's documents."""

    documents: list[CharacterScores]
    stored_key = "documents"

    def answers(self, example: Example, settings: Settings, options: ReadOptions) -> list[Answer]:
        found = [
            (document, scores.peak, partial(scores.mentions, document.text))
            for document, scores in zip(example.sources, self.documents, strict=True)
            if len(scores.rows)
        ]
        return tag_answers(found, settings, options)

    def to_dict(self) -> dict[str, Any]:
        return {"documents": [[one.rows.tolist(), one.links.tolist()] for one in self.documents]}

    @classmethod
    def from_dict(cls, row: dict[str, Any]) -> Self:
        return cls([CharacterScores.of(*stored) for stored in row["documents"]])

    @classmethod
    def certain(cls, example: Example, answers: Sequence[Answer]) -> Self:
        mentions = placed(example, answers)
        return cls(
            [
                CharacterScores.certain(one.text, [spans for at, spans in mentions if at == number])
                for number, one in enumerate(example.sources)
            ]
        )


def tag_answers(
    found: Sequence[tuple[Document, float, _Mentions]], settings: Settings, options: ReadOptions
) -> list[Answer]:
    """The answers, best first, from each document's highest logit and its mentions."""
    floor = logit(options.threshold_for(settings))
    if options.always_answer and found:
        floor = min(floor, max(peak for _, peak, _ in found))
    answers = [
        Answer.quote(document, around_running(document.text, spans), settings.score(mean))
        for document, peak, mentions in found
        if peak >= floor
        for spans, mean in mentions(floor, options.whole_words_for(settings))
    ]
    return sorted(answers, key=lambda a: -(a.score or 0))

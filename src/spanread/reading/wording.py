"""Answering keywords and commands with a span model, and giving the items of a list apart."""

from collections.abc import Callable
from dataclasses import replace

from spanread.reading.batching import ReadingTask
from spanread.reading.languages import MULTILINGUAL_MODEL, model_for_language
from spanread.reading.model import Query
from spanread.records import Answer, Document, Example, Prediction, Span
from spanread.text.lists import line_items
from spanread.text.phrases import enumerated
from spanread.text.questions import asks_for_all, only_repeats, value_in, wordings

Answering = Callable[[Query], ReadingTask[Prediction]]

# After an answer with this score, no other wording is tried.
_SURE = 0.8


def answer_as_meant(answer: Answering, query: Query) -> ReadingTask[Prediction]:
    """The prediction of `answer`, for the full question that an example's question stands for."""
    example = query.example
    if asks_for_all(example.question):
        query = query._replace(options=replace(query.options, all_answers=True))
    every = example.multi or query.options.all_answers
    forms = wordings(example.question, example.sources[0].text, example.type)
    if not forms or model_for_language(example) == MULTILINGUAL_MODEL:
        found = yield from answer(query)
    else:
        found = yield from _best_wording(answer, query, forms, every)
    return replace(found, answers=_apart(found.answers, example)) if every else found


def _best_wording(
    answer: Answering, query: Query, forms: list[str], every: bool
) -> ReadingTask[Prediction]:
    """The prediction for the wording with the surest answer. Only that one is read for `every`."""
    example, options = query.example, query.options

    def informative(one: Answer) -> bool:
        return not only_repeats(example.question, one.text)

    def merit(found: Prediction) -> tuple[bool, float]:
        best = found.answers[:1]
        return any(map(informative, best)), max((one.score or 0 for one in best), default=0)

    tried: dict[str, Prediction] = {}
    for form in forms if len(forms) > 1 or not every else ():
        single = replace(example, question=form, multi=False)
        tried[form] = yield from answer(
            query._replace(example=single, options=replace(options, all_answers=False))
        )
        if merit(tried[form]) >= (True, _SURE):
            break
    form = max(tried, key=lambda one: merit(tried[one]), default=forms[0])
    if every:
        tried[form] = yield from answer(query._replace(example=replace(example, question=form)))
    found = tried[form]
    answers = [_to_the_point(one, example) for one in found.answers if informative(one)]
    if not (every or merit(found)[0]):
        answers = []
    return replace(found, answers=answers or (found.answers if options.always_answer else []))


def _source(answer: Answer, example: Example) -> Document:
    return next(one for one in example.sources if one.name == answer.document)


def _to_the_point(answer: Answer, example: Example) -> Answer:
    at, (start, end) = answer.spans[0][0], value_in(example.question, answer.text)
    if not start or len(answer.spans) > 1:
        return answer
    shorter = Answer.quote(_source(answer, example), [(at + start, at + end)], answer.score)
    return replace(shorter, rival=answer.rival)


def _apart(answers: list[Answer], example: Example) -> list[Answer]:
    """An answer for each item of those that are lists. Each has the score of its list."""
    items: list[Answer] = []
    taken: dict[object, list[Span]] = {}
    for answer in answers:
        source, spans = _source(answer, example), answer.spans
        parts = [
            item
            for span in spans
            # The items of a typed field are told apart when they get their values.
            for item in line_items(source.text, *span, example.question)
            or ([span] if example.type else enumerated(source.text, *span))
        ]
        earlier = taken.setdefault(answer.document, [])
        free = [(a, b) for a, b in parts if not any(a < d and c < b for c, d in earlier)]
        earlier += free
        if free == spans:
            items.append(answer)
        else:
            items += [Answer.quote(source, [part], answer.score) for part in free]
    return items

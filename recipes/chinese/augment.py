"""The Chinese reader's training examples, made from CMRC 2018's and SQuAD's training sets."""

import random
import re
from dataclasses import replace

import opencc

from spanread.records import Answer, Example
from spanread.text.sentences import sentence_around

# How many examples of each kind are added to CMRC's own.
REPEATED, ENGLISH, WITHOUT_SENTENCE, UNRELATED, UNRELATED_ENGLISH = 1200, 300, 800, 1300, 60
TRADITIONAL_SHARE, OTHER_SCRIPT_SHARE, SHORT_QUESTION_SHARE = 0.3, 0.08, 0.15
LONGEST_ANSWER, SHORT_ANSWER = 60, 12

_TRADITIONAL = [opencc.OpenCC("s2tw"), opencc.OpenCC("s2hk")]
_QUESTION_WORD = re.compile("什么|哪|何|谁|多[少长大高久远重宽深]|几|怎")
_WHEN = re.compile("何时|什么时[候间]|哪一?[年天]|何年")
_HOW_MANY = re.compile("多[少长大高久远重宽深]|几")
_DAY = r"(?:公元)?前?\d+年代?(?:\d+月)?(?:\d+日)?|\d+月(?:\d+日)?"
_DATE = re.compile(rf"(?:{_DAY})(?:[初底末春夏秋冬]|[上中下]旬)?(?:[至到－—~-](?:{_DAY}|\d+日))?")
_AMOUNT = re.compile(r"(?:大?约|超过|近)?\d[\d,.]*(?:[至到－—~-]\d[\d,.]*)?[^\d，。、（]{0,4}$")
_LINK = re.compile("是指?|为(?![了人])|在于?|于|有(?![限机关])|包括|：")


def short_answer(example: Example) -> Example:
    """The example with its answer cut to the part that was asked for.

    CMRC's training answers are often whole sentences that repeat the question.
    """
    start, end = example.answers[0].spans[0]
    question, text = example.question, example.context[start:end].rstrip("。，；、 ")
    first, last = 0, len(text)
    for link in _LINK.finditer(text[:-1]):
        before = text[: link.start()]
        repeats = len(before) >= 2 and sum(c in question for c in before) >= 0.8 * len(before)
        if repeats or text[: link.end()] in ("是", "是指", "位于"):
            first = link.end() + (text[link.end()] == "：")
    if len(_QUESTION_WORD.findall(question)) == 1:
        dates = [date for date in _DATE.finditer(text) if date[0] not in question]
        if _WHEN.search(question) and len(dates) == 1:
            first, last = dates[0].span()
        elif _HOW_MANY.search(question) and (amount := _AMOUNT.search(text)):
            qualified = re.search(r"[\d的每]", text[first : amount.start()])  # As in "太阳的50倍".
            first, last = (first, last) if qualified else amount.span()
    if not text[first:last].strip():
        return example
    return replace(example, answers=[Answer(text[first:last], [(start + first, start + last)])])


def names_subject(example: Example) -> bool:
    return bool(example.title) and example.title in example.question


def short_question(example: Example) -> Example:
    """The question without its subject, as people ask about a text that is in front of them."""
    rest = example.question.removeprefix(example.title or "")
    if rest == example.question or len(rest) < 5:
        return example
    return replace(example, question=rest.removeprefix("的"))


def without_sentence(example: Example) -> Example | None:
    """The example without its answering sentence, unless the answer is also elsewhere."""
    answer = example.answers[0]
    start, end = sentence_around(example.context, answer.spans)
    rest = example.context[:start] + example.context[end:]
    if answer.text in rest or len(rest) < 100:
        return None
    return replace(example, context=rest, answers=[])


def unrelated(
    examples: list[Example], others: list[Example], count: int, draw: random.Random
) -> list[Example]:
    """Questions that name their subject, each put to a passage that does not mention it."""
    found = []
    for example in draw.sample([e for e in examples if names_subject(e)], count):
        while example.title in (other := draw.choice(others)).context:
            pass
        found.append(replace(other, question=example.question, answers=[]))
    return found


def in_either_script(example: Example, draw: random.Random) -> Example:
    """Some examples in traditional characters, and a few with a question in the other script."""
    convert = draw.choice(_TRADITIONAL).convert
    traditional = draw.random() < TRADITIONAL_SHARE
    if traditional != (draw.random() < OTHER_SCRIPT_SHARE):
        example = replace(example, question=convert(example.question))
    if traditional and len(context := convert(example.context)) == len(example.context):
        answers = [replace(a, text=context[slice(*a.spans[0])]) for a in example.answers]
        example = replace(example, context=context, answers=answers)
    return example


def usable(examples: list[Example]) -> list[Example]:
    shortened = [short_answer(e) for e in examples if e.answers and e.answers[0].spans]
    return [e for e in shortened if len(e.answers[0].text) <= LONGEST_ANSWER]


def finished(examples: list[Example], draw: random.Random) -> list[Example]:
    return [replace(in_either_script(e, draw), id=str(n)) for n, e in enumerate(examples)]


def training_examples(cmrc: list[Example], squad: list[Example]) -> list[Example]:
    draw, cmrc = random.Random(0), usable(cmrc)
    # Examples with a short answer or with Latin letters are seen twice, in different crops.
    wanted = [
        e
        for e in cmrc
        if len(e.answers[0].text) <= SHORT_ANSWER
        or re.search("[A-Za-z]", e.question + e.answers[0].text)
    ]
    answerable = [
        short_question(e) if draw.random() < SHORT_QUESTION_SHARE else e
        for e in cmrc + draw.sample(wanted, REPEATED)
    ]
    cut = draw.sample(list(filter(None, map(without_sentence, cmrc))), WITHOUT_SENTENCE)
    cut = [short_question(e) if draw.random() < SHORT_QUESTION_SHARE else e for e in cut]
    english = draw.sample(squad, ENGLISH)
    strays = unrelated(cmrc, cmrc, UNRELATED, draw)
    strays += unrelated(cmrc, squad, UNRELATED_ENGLISH, draw)
    return finished(answerable + english + cut + strays, draw)


def held_out_examples(cmrc: list[Example]) -> list[Example]:
    """Questions to tune and calibrate on. About a quarter have no answer."""
    draw, cmrc = random.Random(1), usable(cmrc)
    cut = draw.sample(list(filter(None, map(without_sentence, cmrc))), len(cmrc) // 10)
    return finished(cmrc + cut + unrelated(cmrc, cmrc, len(cmrc) // 4, draw), draw)

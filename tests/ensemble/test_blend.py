"""Evidence, and readers that mix it."""

import json
import random
import zlib
from dataclasses import replace
from itertools import count, islice

import numpy as np
import pytest
import tiny

from spanread import Answer, Document, Example, Prediction, Reader
from spanread.ensemble.reader import BlendReader, average
from spanread.heads.scores import from_dict, to_dict
from spanread.heads.span import decoding as span
from spanread.heads.span.scores import SpanScores
from spanread.heads.tag import decoding as tag
from spanread.heads.tag.characters import CharacterScores
from spanread.heads.tag.scores import TagScores, TagTable
from spanread.models.manifest import Manifest
from spanread.models.settings import Settings
from spanread.reading.options import ReadOptions
from spanread.records import BadRecord

SMALL = {"window": 40, "overlap": 8, "max_answer_tokens": 6}
TAG = SMALL | {"head": "tag", "link_reach": 8}
MODELS = {
    "span": SMALL | {"calibration": (0.7, -1.5), "threshold": 0.6},
    "joint": SMALL | {"joint": True, "abstains": False, "whole_words": False},
    "tag": TAG | {"questions": ["what", "where"], "threshold": 0.3},
    "trimming tag": TAG | {"trims": True, "whole_words": False},
    "choice": SMALL | {"head": "choice", "calibration": (0.5, 0.0)},
}
OPTIONS = [
    {},
    {"top_k": 14},
    {"always_answer": True, "threshold": 0.9999},
    {"all_answers": True, "threshold": 0.1},
    {"threshold": 0.005},
]


def noisy(path, kind, settings):
    """A reader whose outputs are random, and the same for the same input."""
    model = Settings(**settings)
    width = {"span": span.outputs(model), "tag": tag.outputs(model), "choice": 1}[model.head]

    def logits(inputs):
        rows = np.random.default_rng(zlib.crc32(inputs.ids)).normal(0, 3, (len(inputs.ids), width))
        rows[:, 2 : tag.SHARED if model.head == "tag" else None] /= 6
        return rows

    return tiny.scripted_reader(path, logits, kind, settings, exact=True)


def examples(head, number=12):
    rng = random.Random(0)
    words = [*tiny.WORDS, "Café", "青石镇", "仓库位于东侧。", "𠮷田", "42mg", "\n", "kilns"]
    for n in range(number):
        texts = [" ".join(rng.choices(words, k=rng.randint(0, 25))) for _ in range(1 + n % 2)]
        yield Example(
            id=str(n),
            question=rng.choice(["what", "where"]),
            documents=tuple(Document(text, f"{at}.txt") for at, text in enumerate(texts)),
            multi=head == "tag" or n % 5 == 0,
            choices=["tea", "milk", "red key"] if head == "choice" else None,
        )


def found(prediction):
    return [(a.document, a.spans, a.choice, a.text) for a in prediction.answers]


@pytest.mark.parametrize("model", MODELS)
def test_a_blend_of_one_model_gives_its_answers(tmp_path, kind, model):
    reader = noisy(tmp_path, kind, MODELS[model])
    blend = BlendReader([reader], Manifest({"only": 1.0}, reader.settings), ReadOptions())
    asked, fragments = list(examples(reader.head)), 0
    # Random trims contradict each other, which is settled for the model's own threshold.
    for options in OPTIONS[: 3 if reader.settings.trims else None]:
        for own, mixed in zip(
            reader.predict(asked, **options), blend.predict(asked, **options), strict=True
        ):
            assert own.error is None
            assert sorted(found(mixed)) == sorted(found(own))
            if not reader.settings.trims:
                scores = [a.score for a in own.answers]
                assert [a.score for a in mixed.answers] == pytest.approx(scores, abs=1e-5)
            fragments += sum(len(a.spans) > 1 for a in own.answers)
    assert fragments or reader.head != "tag"


@pytest.mark.parametrize("model", MODELS)
def test_stored_evidence_gives_the_readers_answers(tmp_path, model):
    reader = noisy(tmp_path, "bpe", MODELS[model])
    asked = list(examples(reader.head))
    stored = [json.dumps(to_dict(one), allow_nan=False) for one in reader.evidence(asked)]
    for example, line, own in zip(asked, stored, reader.predict(asked), strict=True):
        decided = reader.decide(example, from_dict(json.loads(line)))
        assert sorted(found(decided)) == sorted(found(own))


@pytest.mark.parametrize("model", MODELS)
def test_unlike_tokenizers_mix_into_slices_of_the_text(tmp_path, model):
    blend = average([noisy(tmp_path / kind, kind, MODELS[model]) for kind in tiny.KINDS])
    asked = list(examples(blend.head))
    few, many = (list(blend.predict(asked, top_k=k, always_answer=True)) for k in (2, 5))
    for example, two, five in zip(asked, few, many, strict=True):
        texts = {document.name: document.text for document in example.documents}
        assert bool(two.answers) == any(text.strip() for text in texts.values())
        assert two.answers == five.answers[: len(two.answers)]
        for answer in five.answers:
            parts = [texts[answer.document][start:end] for start, end in answer.spans]
            assert all(part and part == part.strip() for part in parts)
            assert 0 <= answer.score <= 1


def test_a_passage_that_all_like_beats_each_ones_favourite(tmp_path):
    likes = [{"brass key": 9, "red": 9.5}, {"brass key": 9, "blue": 9.5}, {"brass key": 9}]
    members = [
        tiny.scripted_reader(tmp_path / kind, tiny.finder(kind, strengths), kind, SMALL)
        for kind, strengths in zip(tiny.KINDS, likes, strict=True)
    ]
    text = "the red filler filler filler filler filler brass key filler filler filler filler filler"
    text += " filler filler blue"
    assert [member.ask("what", text)[0].text for member in members[:2]] == ["red", "blue"]
    assert average(members).ask("what", text)[0].text == "brass key"


def test_span_evidence_has_overlapping_candidates_and_a_null(tmp_path):
    reader = noisy(tmp_path, "wordpiece", MODELS["span"])
    [one] = reader.evidence([{"question": "what", "context": " ".join(tiny.WORDS)}])
    probabilities, null = one.probabilities()
    assert len(one.places) > len(list(one.n_best()))
    assert probabilities.sum() + null == pytest.approx(1)
    assert (null > probabilities[0]) == (not reader.ask("what", " ".join(tiny.WORDS)))


def test_models_that_differ_on_an_edge_do_not_split_a_mention_or_lose_its_link():
    example = Example(question="q", context="has no high fever or chills", multi=True)
    views = [[(0, 6), (21, 27)], [(4, 6), (21, 27)]]
    table = TagTable(
        example, [TagScores([CharacterScores.certain(example.context, [view])]) for view in views]
    )
    for weights, floor, view in [([0.3, 0.7], -1.0, 0), ([0.3, 0.7], 0.0, 1)]:
        [cells] = table.mixed(np.array(weights)).documents
        assert [spans for spans, _ in cells.mentions(example.context, floor, True)] == [views[view]]


def test_fixed_questions_read_each_document_once(tmp_path):
    members = [noisy(tmp_path / kind, kind, MODELS["tag"]) for kind in tiny.KINDS]
    rows = [{"question": q, "context": c} for c in ("tea", "milk") for q in ("what", "where")]
    assert len(list(average(members).predict(rows))) == 4
    assert [sum(map(len, member.runtime.batches)) for member in members] == [2, 2, 2]


def test_a_blend_is_lazy_and_a_failure_stays_one(tmp_path):
    blend = average([noisy(tmp_path / kind, kind, MODELS["span"]) for kind in tiny.KINDS])
    numbers = count()
    rows = ({"question": "what" * (n != 1), "context": f"the key is {n}"} for n in numbers)
    first, second, third = islice(blend.predict(rows), 3)
    assert (first.error, third.error) == (None, None)
    assert "question" in second.error
    assert next(numbers) < 1000
    [failure] = blend.evidence([Example(question="what", context="a", choices=["a", "b"])])
    assert isinstance(failure, BadRecord)


class Dictated(Reader):
    options, fingerprint = ReadOptions(), "dictated"

    def __init__(self, prediction):
        self.prediction = prediction

    def read(self, records, options):
        return (self.prediction for _ in records)


def test_any_reader_has_all_or_nothing_evidence():
    example = Example(question="q", context="no fever or chills", multi=True)
    mentions = [[(0, 8)], [(0, 2), (12, 18)]]
    reader = Dictated(Prediction("", [Answer.quote(example.sources[0], m) for m in mentions]))
    [tags] = reader.evidence([example])
    assert [a.spans for a in reader.decide(example, tags).answers] == mentions
    inside, begins = tags.documents[0].characters(18)
    assert "".join(np.where(inside > 0.999, list(example.context), "_")) == "no_fever____chills"
    assert np.flatnonzero(begins).tolist() == [0, 3, 12]
    assert tags.documents[0].linked() == {(2, 3): 1, (2, 12): 1}
    [passages] = reader.evidence([replace(example, multi=False)])
    assert passages.places.tolist() == [[0, 0, 8]]
    assert passages.probabilities()[0] == pytest.approx([1])
    assert SpanScores.certain(example, []).probabilities()[1] == 1
    chooser = Dictated(Prediction("", [Answer("b", choice=1)]))
    [options] = chooser.evidence([replace(example, choices=["a", "b"])])
    assert options.probabilities.tolist() == [0, 1]


@pytest.mark.parametrize(
    "prediction",
    [
        Prediction("", error="The endpoint is down."),
        Prediction("", unlocated=1),
        Prediction("", [Answer("yes", [(0, 2)], generated=True)]),
    ],
)
def test_a_failure_does_not_pass_for_no_answer(prediction):
    [one] = Dictated(prediction).evidence([Example(question="q", context="no fever")])
    assert isinstance(one, BadRecord)

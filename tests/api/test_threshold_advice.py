"""Running again at the threshold that `evaluate` prints gives the scores that it promises."""

import random
import re
from dataclasses import replace
from pathlib import Path

import pytest
import tasks
import tiny
from hypothesis import given
from hypothesis import strategies as st

from spanread import Answer, Example, Prediction, Reader, evaluate, load, metrics
from spanread.api import thresholds
from spanread.metrics.threshold import thresholds_between
from spanread.reading.default import DefaultReader

MODELS = Path(__file__).parents[1] / "stored/models"


def relabelled(reader, multi):
    """Texts of shuffled words, labelled with what the reader says at a threshold not its own."""
    rng, rows = random.Random(0), tasks.ROWS[reader.head](20, 3)
    for row in rows:
        words = row["context"].split()
        row.update(context=" ".join(rng.sample(words, len(words))), answers=None, multi=multi)
    examples = load(rows)
    found = reader.predict(examples, threshold=0.05)
    return [
        replace(e, answers=p.answers if rng.random() < 0.7 else [])
        for e, p in zip(examples, found, strict=True)
    ]


def printed_threshold(result):
    return float(re.search(r"Best threshold: (\S+),", str(result))[1])


@pytest.mark.parametrize(
    "options", [{}, {"top_k": 3}, {"always_answer": True}, {"threshold": 0.9}], ids=str
)
@pytest.mark.parametrize("multi", [False, True])
@pytest.mark.parametrize("model", ["tuned", "blend", "tag-fixed", "tag-free", "folds", "stacked"])
def test_a_model_gives_the_promised_scores(model, multi, options, monkeypatch):
    monkeypatch.setattr(thresholds, "_CHUNK_CHARACTERS", 1000)
    reader = Reader.load(MODELS / model)
    gold = relabelled(reader, multi)
    result = evaluate(gold, model=reader, resamples=0, **options)
    assert result.scores == metrics.score(gold, reader.predict(gold, **options))
    advised = options | {"threshold": printed_threshold(result), "always_answer": False}
    again = metrics.score(gold, reader.predict(gold, **advised))
    assert result.threshold.scores == pytest.approx({k: again[k] for k in result.threshold.scores})
    lower = metrics.score(gold, reader.predict(gold, **advised | {"threshold": 0.05}))
    assert result.threshold.f1 >= lower[list(result.threshold.scores)[-1]] - 1e-6
    assert ("in place of --always-answer" in str(result)) == ("always_answer" in options)


def test_typed_questions_are_scored_on_the_answers_that_predict_gives():
    reader = Reader.load(MODELS / "tag-fixed")
    gold = load(tasks.tag_rows(4, 2))
    gold[2] = replace(gold[2], type="date")  # Its symptoms are no dates, so it gets no answer.
    found = list(reader.predict(gold))
    assert gold[2].answers and not found[2].answers
    assert evaluate(gold, reader, resamples=0).scores == metrics.score(gold, found)


def test_the_default_model_gives_the_promised_score_on_the_examples(default_reader):
    gold = load(Path(__file__).parents[2] / "examples/examples.jsonl")
    result = evaluate(gold, default_reader)
    assert result.scores == metrics.score(gold, default_reader.predict(gold))
    again = metrics.score(gold, default_reader.predict(gold, threshold=printed_threshold(result)))
    assert again["f1"] == pytest.approx(result.threshold.f1)


@pytest.mark.parametrize("model", ["span", "tag-free"])
def test_the_model_reads_the_data_once(model):
    reader = Reader.load(MODELS / model)
    gold, sequences, run = relabelled(reader, model != "span"), [], reader.runtime.run
    reader.runtime.run = lambda batch: sequences.extend(batch) or run(batch)
    evaluate(gold, reader)
    assert len(sequences) == len(gold)


def scored(*rows):
    """Each row says whether the question has an answer, and gives the answer's score or None."""
    gold = [
        Example(id=str(n), question="?", context=f"tin {n}", answers=[Answer("tin")] * has)
        for n, (has, _) in enumerate(rows)
    ]
    found = [[Answer("tin", score=score)] if score else [] for _, score in rows]
    return gold, [Prediction(str(n), answers) for n, answers in enumerate(found)]


def test_predictions_promise_nothing_under_their_lowest_score():
    result = evaluate(*scored((True, 0.71234), (True, 0.9), (False, None)))
    assert printed_threshold(result) == result.threshold.lowest == 0.71234
    assert "were not measured" in str(result)


def test_predictions_promise_nothing_above_an_answer_that_ended_the_reading(tmp_path):
    gold, found = scored((False, 0.6), (False, 0.8), (True, 0.9))
    found[1] = replace(found[1], read=0.4)
    result = evaluate(gold, tasks.write(tmp_path / "found.jsonl", [p.to_dict() for p in found]))
    assert (printed_threshold(result), result.threshold.highest) == (0.7, 0.8)
    assert "partly read text were not measured" in str(result)


def test_a_threshold_near_1_is_printed_with_the_digits_it_needs():
    result = evaluate(*scored((False, 0.999626), (True, 0.999628)))
    assert (printed_threshold(result), result.threshold.f1) == (0.999627, 100)


def test_predictions_that_may_be_a_tag_models_name_no_threshold():
    gold, found = scored((False, 0.6), (True, 0.9))
    assert evaluate([replace(e, multi=True) for e in gold], found, "squad").threshold is None


@given(st.lists(st.floats(0, 1), min_size=1))
def test_each_score_has_a_valid_threshold_that_drops_it_and_keeps_the_next(scores):
    levels, values = sorted({*scores, 1.0}), thresholds_between(scores, 0.0)[1:]
    assert all(a < v <= b for a, v, b in zip(levels[:-1], values, levels[1:], strict=True))


def test_each_default_model_is_scored_at_its_own_threshold(tmp_path):
    def model(phrase, threshold):
        logits = tiny.finder("wordpiece", {phrase: -4})
        return tiny.scripted_reader(tmp_path, logits, settings={"threshold": threshold})

    reader = DefaultReader(model("key", 0.5), lambda name: model("青石镇", 0.1))
    gold = [
        Example(id="en", question="what", context="the brass key", answers=[]),
        Example(id="zh", question="仓库位于", context="位于青石镇。", answers=[Answer("青石镇")]),
    ]
    assert evaluate(gold, reader).scores["f1"] == 100

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from fake_llm import fake_llm, quoting

import spanread
from spanread import Answer, DataError, Example, Prediction, Reader, evaluate
from spanread.metrics import METRICS


def gold(size, documents=None, **fields):
    tin = [Answer("tin", [(0, 3)])]
    return [
        Example(
            **{"id": f"q{n}", "question": f"What {n}?", "answers": tin} | fields,
            context=f"tin {n % (documents or size)}",
        )
        for n in range(size)
    ]


def guesses(size, right):
    return {f"q{n}": "tin" if right(n) else "lead" for n in range(size)}


def test_the_result_reads_as_an_object_and_as_its_json():
    result = evaluate(gold(4), guesses(4, lambda n: n > 0))
    assert (result.metric, result.scores["f1"], result["f1"]) == ("squad", 75, 75)
    assert result["scores"] == result.scores
    assert json.loads(json.dumps(result.to_dict())) == result.to_dict() == dict(result)
    assert "scores" in result
    assert result.signature.startswith("squad|scorer:2.0|bootstrap:1000|unit:document|seed:0|")


def test_nothing_goes_unmentioned(caplog):
    examples = [*gold(3, answers=[]), Example(id="blank", question="?", context="x")]
    predictions = [Prediction("stray"), Prediction("q1", error="broke"), Prediction("q0")]
    result = evaluate(examples, predictions)
    assert result.scores["exact_match"] == pytest.approx(100 / 3)
    assert result["notes"] == {
        "unlabelled": ["blank"],
        "unknown": ["stray"],
        "failed": ["q1"],
        "missing": ["q2"],
    }
    assert all(f"1 ('{id}')" in caplog.text for id in ("blank", "stray", "q1", "q2"))


@pytest.mark.parametrize(
    ("predictions", "options", "message"),
    [
        ({"x": "tin"}, {}, "no id is in the gold data"),
        ({}, {}, "nothing to score"),
        ([{"answers": []}], {}, "1 predictions for 2 examples"),
        ([Prediction("q0"), Prediction("q0")], {}, r"twice: 1 \('q0'\)"),
        ({"q0": ""}, {"exact": True}, "exact would have no effect"),
        ({"q0": ""}, {"by": "colour"}, "Choose from: question"),
        ({"q0": ""}, {"by": "group"}, "No example has a group"),
        ({"q0": ""}, {"seed": -1}, "0 or more"),
    ],
)
def test_refusals(predictions, options, message):
    with pytest.raises(DataError, match=message):
        evaluate(gold(2), predictions, **options)


def test_predictions_without_ids_go_by_position():
    assert evaluate(gold(2), [{"answers": ["tin"]}, {"answers": []}])["f1"] == 50


def test_the_interval_is_that_of_a_proportion():
    result = evaluate(gold(400), guesses(400, lambda n: n % 2))
    assert result.intervals["f1"] == pytest.approx((45.1, 54.9), abs=0.7)
    assert result == evaluate(gold(400), guesses(400, lambda n: n % 2))


def test_documents_are_resampled_whole():
    result = evaluate(gold(400, documents=16), guesses(400, lambda n: n % 2))
    assert result.documents == 16
    assert result.intervals["f1"] == pytest.approx((25, 75), abs=6.5)


def test_one_document_has_no_interval(caplog):
    assert evaluate(gold(4, documents=1), guesses(4, lambda n: n % 2)).intervals == {}
    assert "intervals need at least two" in caplog.text


@pytest.mark.parametrize("metric", METRICS)
def test_every_score_has_an_interval_around_it(metric):
    choices = {"choices": ["tin", "lead"], "label": 0} if metric == "accuracy" else {}
    result = evaluate(gold(30, **choices), guesses(30, lambda n: n % 3), metric, resamples=100)
    assert result.intervals.keys() == result.scores.keys()
    assert all(low <= result[key] <= high for key, (low, high) in result.intervals.items())


def test_the_comparison_is_paired():
    """A steady small gain is significant although the two systems' own intervals overlap."""
    better, worse = guesses(200, lambda n: n < 110), guesses(200, lambda n: n < 100)
    result = evaluate(gold(200), better, compare=worse)
    other = result.comparison
    assert result.intervals["f1"][0] < other.scores["f1"] == 50
    assert other.differences["f1"] == pytest.approx(5)
    assert other.intervals["f1"][0] > 0
    assert other.p_values["f1"] < 0.01
    same = evaluate(gold(200), better, compare=better).comparison
    assert (same.intervals["f1"], same.p_values["f1"]) == ((0, 0), 1)


def test_breakdown_keeps_cases_apart():
    examples = [replace(e, case=str(n % 2)) for n, e in enumerate(gold(4, question="Age"))]
    result = evaluate(examples, guesses(4, lambda n: n > 0))
    assert result.by == "question"
    assert {
        name: (part.examples, part.scores["f1"]) for name, part in result.breakdown.items()
    } == {
        "0: Age": (2, 50),
        "1: Age": (2, 100),
    }


def test_breakdown_by_group():
    examples = [replace(e, group="ab"[n > 0]) for n, e in enumerate(gold(3))]
    parts = evaluate(examples, guesses(3, lambda n: n > 0), by="group")["breakdown"]
    assert (parts["a"]["scores"]["f1"], parts["b"]["scores"]["f1"]) == (0, 100)


def with_scores(answerable, scores):
    examples = gold(len(scores))
    examples = [
        e if has else replace(e, answers=[]) for e, has in zip(examples, answerable, strict=True)
    ]
    return examples, [Prediction(f"q{n}", [Answer("tin", score=s)]) for n, s in enumerate(scores)]


def test_the_best_threshold_gives_the_score_it_claims():
    random = np.random.default_rng(0)
    answerable = random.random(60) < 0.5
    scores = (0.2 * answerable + 0.8 * random.random(60)).round(1).tolist()
    examples, predictions = with_scores(answerable, scores)

    def f1_at(cut):
        kept = [p if p.answers[0].score >= cut else Prediction(p.id) for p in predictions]
        return evaluate(examples, kept, resamples=0)["f1"]

    best = evaluate(examples, predictions).threshold
    assert best.f1 == pytest.approx(f1_at(best.value))
    assert best.f1 == pytest.approx(max(map(f1_at, [*scores, 2])))


def test_cross_fitting_does_not_reward_a_lucky_threshold():
    best = evaluate(*with_scores([False, True], [0.4, 0.6])).threshold
    assert (best.value, best.f1, best.cross_fitted_f1) == (0.5, 100, 50)


def test_no_threshold_without_scores_or_unanswerable_questions():
    assert evaluate(*with_scores([False, True], [None, None])).threshold is None
    assert evaluate(*with_scores([True, True], [0.4, 0.6])).threshold is None


def test_a_model_scores_as_its_predictions_do(tiny_model):
    reader = spanread.Reader.load(tiny_model, always_answer=True)
    examples = [
        Example(id=str(n), question="Where is the key?", context=f"Box {n} holds the brass key.")
        for n in range(4)
    ]
    found = reader.predict(examples)
    examples = [replace(e, answers=p.answers) for e, p in zip(examples, found, strict=True)]
    assert all(example.answers for example in examples)
    assert evaluate(examples, reader, "char")["f1"] == 100
    assert evaluate(examples, metric="char", model=reader)["f1"] == 100
    assert evaluate(examples, metric="char", model=tiny_model, always_answer=True)["f1"] == 100


def test_the_result_names_the_model_and_each_option_changes_the_signature(tiny_model, tmp_path):
    options = [{}, {"exact": True}, {"top_k": 2}, {"threshold": 0.3}, {"always_answer": True}]
    options += [{"max_answer_tokens": 3}, {"runtime": "torch"}]
    results = [evaluate(gold(2), model=tiny_model, **one) for one in options]
    assert len({result.signature for result in results}) == len(options)
    system = results[3].to_dict()["system"]
    assert (system["name"], system["options"]["threshold"]) == (tiny_model.name, 0.3)
    evaluate(gold(2), Reader.load(tiny_model), report=tmp_path / "report.html")
    assert system["revision"] in (tmp_path / "report.html").read_text("utf-8")


def test_a_folders_revision_follows_its_contents_and_not_its_place(tmp_path):
    def system(path):
        return evaluate(gold(2, question="what"), model=path).system

    stored = Path(__file__).parents[1] / "stored/models/blend"
    copy = shutil.copytree(stored, tmp_path / "blend", copy_function=shutil.copyfile)
    assert system(copy) == system(stored)
    assert system(copy).name == "blend"
    manifest = json.loads((copy / "blend.json").read_text())
    (copy / "blend.json").write_text(json.dumps(manifest | {"calibration": [2, 1]}))
    assert system(copy).revision != system(stored).revision


def test_the_default_model_is_named_with_its_commit(default_reader):
    system = evaluate(gold(2), default_reader).system
    assert (system.name, len(system.revision)) == ("deepset/tinyroberta-squad2", 40)


def test_other_predictions_in_a_file_of_the_same_name_change_the_signature(tmp_path):
    signatures = set()
    for text in "tin", "lead":
        (tmp_path / "found.json").write_text(json.dumps({"q0": text}))
        signatures.add(evaluate(gold(1), tmp_path / "found.json").signature)
    assert len(signatures) == 2


def test_a_language_model_is_named_and_asked_each_question_once():
    with fake_llm(quoting("tin")) as server:
        result = evaluate(gold(2), model="large", llm=server.url)
    assert (result["f1"], result.system.name, len(server.requests)) == (100, "large", 2)
    assert server.url not in str(result)

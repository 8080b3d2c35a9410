import random

import numpy as np
import pytest

from spanread import Answer, Document, Example
from spanread.metrics import METRICS, open_metric
from spanread.metrics.mistakes import find_mistakes
from spanread.metrics.threshold import filtered_totals

TEXT = "no fever or chills, mild dry cough"


def answers(*items):
    """A string is an answer without offsets, and a list gives an answer's spans."""
    return [Answer(i) if isinstance(i, str) else Answer.quote(Document(TEXT), i) for i in items]


def kinds(name, gold, found, multi=True):
    examples = [Example(question="?", context=TEXT, answers=answers(*gold), multi=multi)]
    metric, predicted = open_metric(examples, name), [found and answers(*found)]
    mistakes = find_mistakes(metric, examples, predicted, metric.counts(examples, predicted))
    return ", ".join(mistakes[0].kinds) if mistakes else "right"


@pytest.mark.parametrize(
    ("metric", "gold", "found", "expected"),
    [
        ("squad", ["fever", "dry cough"], ["The dry cough."], "right"),
        ("squad", ["fever", "dry cough"], ["cough"], "wrong edge"),
        ("squad", ["mild dry"], ["dry cough"], "wrong edge"),
        ("squad", ["king of Spain"], ["duke of York"], "missed, spurious"),
        ("squad", ["fever"], [], "missed"),
        ("squad", [], ["fever"], "spurious"),
        ("squad", [], None, "no prediction"),
        ("cmrc", ["青石镇"], ["青石"], "wrong edge"),
        ("cmrc", ["青石镇"], ["青石镇。"], "right"),
        ("rouge", ["dry cough"], ["cough"], "wrong edge"),
        ("bleu", ["cough"], ["cough"], "right"),
        ("bleu", ["dry cough"], ["cough dry"], "wrong edge"),
        ("char", [[(3, 8)], [(25, 34)]], [[(29, 34)]], "wrong edge"),
    ],
)
def test_one_of_the_gold_answers_is_enough(metric, gold, found, expected):
    assert kinds(metric, gold, found, multi=False) == expected


@pytest.mark.parametrize(
    ("metric", "gold", "found", "expected"),
    [
        ("multispan", ["fever", "chills"], ["chills", "Fever"], "right"),
        ("multispan", ["fever", "dry cough"], ["cough"], "missed, wrong edge"),
        ("multispan", ["dry cough", "cough"], ["cough"], "missed"),
        ("char", [[(0, 8)], [(0, 2), (12, 18)]], [[(0, 8)]], "missed"),
        ("char", [[(0, 3)], [(3, 8)]], [[(0, 8)], [(20, 24)]], "spurious"),
        ("char", [[(0, 2), (12, 18)]], [[(0, 2)], [(12, 18)]], "right"),
        ("char", [[(0, 2), (12, 18)]], [[(12, 18)]], "wrong edge"),
        ("char", [[(3, 8)]], [[(8, 11)]], "missed, spurious"),
        ("char", [[(3, 8)]], [[(3, 8)], "rash"], "spurious"),
        ("token", [[(0, 8)], [(29, 34)]], [[(0, 2)], [(3, 7)]], "missed"),
    ],
)
def test_every_gold_answer_is_wanted(metric, gold, found, expected):
    assert kinds(metric, gold, found) == expected


@pytest.mark.parametrize("name", sorted(METRICS.keys() - {"accuracy"}))
def test_a_sweep_equals_scoring_again_at_each_cut(name):
    rng = random.Random(0)

    def some():
        spans = (sorted(rng.sample(range(len(TEXT)), 2)) for _ in range(rng.randrange(4)))
        return [Answer.quote(Document(TEXT), [tuple(s)], rng.randrange(5) / 4) for s in spans]

    examples = [Example(question="?", context=TEXT, answers=some(), multi=True) for _ in range(20)]
    metric, found, cuts = open_metric(examples, name), [some() for _ in examples], [0, 0.5, 0.6, 1]
    key = metric.headline[-1]
    again = [
        metric.scores(metric.counts(examples, [[a for a in f if a.score >= cut] for f in found]))
        for cut in cuts
    ]
    totals = filtered_totals(metric, examples, found, cuts, np.arange(20) % 3)
    swept = metric.summarise(totals.sum(axis=0).T)
    assert swept[key].tolist() == pytest.approx([scores[key] for scores in again])

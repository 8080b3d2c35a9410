"""Weights and stackers, on made-up evidence."""

import numpy as np
import pytest

from spanread import Answer, Example
from spanread.ensemble.fitting import fit_decision, fit_stacker, fit_weights
from spanread.heads.choice.scores import ChoiceScores
from spanread.heads.span.decoding import SpanCandidate
from spanread.heads.span.scores import SpanScores
from spanread.heads.tag.characters import CharacterScores
from spanread.heads.tag.scores import TagScores
from spanread.models.settings import Settings
from spanread.records import BadRecord

HEADS = ["span", "tag", "choice"]
COUNT = 300
FOLDS = np.arange(COUNT) % 3
WORDS = [(0, 2), (3, 5), (6, 8), (9, 11)]


def side_by_side(example, scores):
    return scores[0].table(example, scores)


def task(head, *skills):
    """One of four things is right. A member's skill is what it adds to that one's logit."""
    rng, examples, rows = np.random.default_rng(0), [], []
    for n, right in enumerate(rng.integers(4, size=COUNT).tolist()):
        context = f"ab cd ef gh {n}"
        if head == "choice":
            label = {"choices": context.split()[:4], "label": right}
        else:
            answer = Answer(context.split()[right], [WORDS[right]])
            label = {"answers": [answer], "multi": head == "tag"}
        examples.append(Example(id=str(n), question="q", context=context, **label))
        logits = rng.normal(size=(len(skills), 4)) + np.outer(skills, np.arange(4) == right)
        rows.append([evidence(head, row) for row in logits])
    return examples, rows


def evidence(head, logits):
    if head == "choice":
        return ChoiceScores(np.exp(logits) / np.exp(logits).sum())
    pairs = list(zip(WORDS, logits, strict=True))
    if head == "tag":
        return TagScores([CharacterScores.of((*word, logit - 1, 1) for word, logit in pairs)])
    return SpanScores.of([SpanCandidate(-2 * logit, 0, *word) for word, logit in pairs], 0.0)


def score(head, examples, found):
    fit = fit_decision(examples, found, FOLDS, Settings(head=head, abstains=False))
    return fit.scores["accuracy" if head == "choice" else "f1"]


def fitted(fit, head, examples, rows):
    model, crossed = fit(list(map(side_by_side, examples, rows)), FOLDS)
    return model, score(head, examples, crossed)


@pytest.mark.parametrize("head", HEADS)
def test_weights_follow_skill_and_the_blend_beats_its_members(head):
    examples, rows = task(head, 1.5, 1.5, 0)
    weights, blended = fitted(fit_weights, head, examples, rows)
    assert weights.sum() == pytest.approx(1)
    assert 0 <= weights[2] < 0.15 < min(weights[:2])
    assert blended > 5 + max(score(head, examples, found) for found in zip(*rows, strict=True))


@pytest.mark.parametrize("head", HEADS)
def test_a_stacker_learns_what_weights_cannot(head):
    examples, rows = task(head, 1, -2)
    weighted, stacked = (fitted(f, head, examples, rows)[1] for f in (fit_weights, fit_stacker))
    assert stacked > weighted + 10


@pytest.mark.parametrize("fit", [fit_weights, fit_stacker])
@pytest.mark.parametrize(("head", "probability"), [("span", 25), ("tag", 40), ("choice", 25)])
def test_with_random_labels_the_cross_fitted_score_stays_at_chance(head, probability, fit):
    examples, rows = task(head, *[0] * 6)
    assert fitted(fit, head, examples, rows)[1] < probability + 7.5  # Three standard errors.


def test_that_test_would_catch_a_stacker_scored_on_its_own_labels():
    examples, rows = task("choice", *[0] * 6)
    tables = list(map(side_by_side, examples, rows))
    stacker, _ = fit_stacker(tables, FOLDS)
    assert score("choice", examples, [t.scored(stacker.logits(t.features())) for t in tables]) > 40


def test_a_fold_is_decided_by_the_threshold_of_the_others():
    examples, _ = task("tag", 0)
    # The right word is at 0.27 in fold 0. Elsewhere it is at 0.88, and all others are at 0.27.
    found = []
    for example, fold in zip(examples, FOLDS, strict=True):
        right = np.array([[word] == example.answers[0].spans for word in WORDS])
        found.append(evidence("tag", np.where(right, 3, 0) if fold else np.where(right, 0, -9)))
    fit = fit_decision(examples, found, FOLDS, Settings(head="tag"))
    assert fit.folds[0]["f1"] == 0


def test_an_example_that_failed_is_scored_as_wrong():
    examples, rows = task("choice", 20)
    found = [BadRecord("0", "Too long."), *(row[0] for row in rows[1:])]
    fit = fit_decision(examples, found, FOLDS, Settings(head="choice"))
    assert fit.scores["accuracy"] == pytest.approx(100 - 100 / COUNT)
    assert fit.predictions[0].error == "Too long."

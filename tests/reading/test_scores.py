"""Thresholds and calibration, on models whose logits the tests dictate."""

import numpy as np
import pytest
import tiny

from spanread import Answer, Example
from spanread.heads.fit_scores import fit_scores
from spanread.heads.registry import reader_for
from spanread.heads.tag import decoding as tag
from spanread.metrics import open_metric
from spanread.models.settings import Settings
from spanread.reading.calibration import calibration_error, expit
from spanread.reading.options import ReadOptions

DIGITS = {tiny.backend("wordpiece").token_to_id(digit): digit for digit in "0123456789"}


def strength(number):
    return np.random.default_rng(number).uniform(0, 4)


def overconfident(head):
    """Its logit for the first token or option is far above the log-odds that this is right."""

    def logits(inputs):
        value = 5 * strength(int("".join(DIGITS.get(i, "") for i in inputs.ids.tolist())))
        width = {"span": 2, "choice": 1, "tag": tag.outputs(Settings())}[head]
        rows = np.full((len(inputs.ids), width), 0.0 if head == "choice" else -30.0)
        rows[0] = 0
        rows[inputs.options[0] if head == "choice" else inputs.context.start] = value
        return rows

    return tiny.Scripted(logits)


def examples(head, numbers):
    rng, made = np.random.default_rng(numbers[0]), []
    for n in numbers:
        right = bool(rng.random() < expit(strength(n) - 2 * (head != "choice")))
        fields = {"answers": [Answer("key", [(0, 3)])] * right, "multi": head == "tag"}
        if head == "choice":
            fields = {"choices": ["tea", "milk"], "label": int(not right)}
        made.append(
            Example(id=str(n), question="what", context="key " + " ".join(str(n)), **fields)
        )
    return made


@pytest.mark.parametrize("head", ["span", "tag", "choice"])
def test_calibrated_scores_hold_on_new_examples(tmp_path, head):
    folder = tiny.scripted_folder(tmp_path, head=head, one_pass=head == "choice")
    seen, new = examples(head, range(1500)), examples(head, range(2000, 3500))
    fit = fit_scores(folder, overconfident(head), seen, open_metric(seen))

    def error(settings):
        reader = reader_for(
            folder.replace(settings), overconfident(head), ReadOptions(always_answer=True)
        )
        scores = np.array([p.answers[0].score for p in reader.predict(new)])
        return calibration_error(scores, np.array([e.label == 0 or bool(e.answers) for e in new]))

    assert max(error(fit.settings), fit.calibration_error) < 0.05 < error(folder.settings)


def test_the_no_answer_threshold_moves_to_where_answers_are_more_often_right(tmp_path):
    folder, seen = tiny.scripted_folder(tmp_path, abstains=False), examples("span", range(800))
    fit = fit_scores(folder, overconfident("span"), seen, open_metric(seen))
    assert fit.settings.abstains
    assert fit.settings.threshold == pytest.approx(0.5, abs=0.15)
    assert fit.scores["f1"] > 65


def test_a_threshold_fitted_to_noise_is_not_credited_with_its_luck(tmp_path):
    folder, scores = tiny.scripted_folder(tmp_path), []
    for seed in range(25):
        coins = np.random.default_rng(seed).integers(0, 2, 40).tolist()
        seen = [
            Example(
                question="what", context="key " + " ".join(str(n)), answers=[Answer("key")] * coin
            )
            for n, coin in enumerate(coins)
        ]
        scores.append(
            fit_scores(folder, overconfident("span"), seen, open_metric(seen)).scores["f1"]
        )
    assert np.mean(scores) < 54

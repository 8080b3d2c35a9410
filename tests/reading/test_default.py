"""The real default model, and the choice of model by script."""

import os
import subprocess
import sys

import pytest
import tiny

from spanread import Example, ModelError
from spanread.reading.default import DefaultReader


@pytest.mark.parametrize(
    ("question", "context", "span"),
    [
        ("Where does the kiln stand?", "The kiln stands in Old Lowick.", (19, 29)),
        ("Which metal?", "Tin", (0, 3)),
        ("Which box holds the key?", "Box   12 holds the  brass key.", (0, 8)),
        (
            "What is the code?",
            "The hall was swept again. " * 80_000 + "The code is 42.",
            (2_080_012, 2_080_014),
        ),
    ],
    ids=["sentence", "one word", "spaces", "2 MB"],
)
def test_real_answers(default_reader, question, context, span):
    [answer] = default_reader.ask(question, context, always_answer=len(context) < 5)
    assert (answer.text, answer.spans) == (context[slice(*span)], [span])


def test_it_abstains(default_reader):
    assert default_reader.ask("Who won the election?", "The kiln stands in Old Lowick.") == []


def test_a_cached_model_answers_offline_and_without_pytorch(default_reader):
    program = (
        "import sys, spanread;"
        "reader = spanread.Reader.load(device='cpu');"
        "print(reader.ask('Where is the kiln?', 'The kiln is in Lowick.')[0].text);"
        "print({'torch', 'transformers'} & set(sys.modules))"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", program], env=os.environ | {"HF_HUB_OFFLINE": "1"}, text=True
    )
    assert output.splitlines() == ["Lowick", "set()"]


EXAMPLES = [
    Example(id="en", question="what", context="brass key"),
    Example(id="zh", question="what", context="仓库位于青石镇东侧。"),
    Example(id="zh question", question="仓库位于", context="brass key 青石镇"),
    Example(id="en again", question="what", context="the key"),
]


def test_other_scripts_go_to_the_multilingual_model(tmp_path):
    english, other = (
        tiny.scripted_reader(tmp_path, tiny.finder("wordpiece", {p: 9})) for p in ("key", "青石镇")
    )
    predictions = DefaultReader(english, lambda name: other).predict(EXAMPLES)
    assert [p.answers[0].text for p in predictions] == ["key", "青石镇", "青石镇", "key"]


def test_without_the_multilingual_model_they_fail_and_the_rest_go_on(tmp_path):
    def unavailable(name):
        raise ModelError(f"{name} could not be downloaded")

    english = tiny.scripted_reader(tmp_path, tiny.finder("wordpiece", {"key": 9}))
    predictions = list(DefaultReader(english, unavailable).predict(EXAMPLES))
    assert [bool(p.answers) for p in predictions] == [True, False, False, True]
    assert "spanread:chinese could not be downloaded" in predictions[1].error

import numpy as np
import pytest
import tiny

from spanread import DataError
from spanread.heads.choice import inputs as choice


@pytest.mark.parametrize("one_pass", [True, False])
def test_every_option_is_whole_beside_the_same_windows_of_the_whole_passage(tmp_path, one_pass):
    folder = tiny.scripted_folder(tmp_path, head="choice")
    passage, options = folder.tokenizer("north pier gate " * 400), ["tea", "milk " * 20]
    inputs = choice.sequences(folder.windowing(), "what code", options, [passage], one_pass)
    seen = [
        (one.ids[one.context].tolist(), at.stop - at.start - 1)
        for one in inputs
        for at in one.options
    ]
    assert [length for _, length in seen] == [1, 20] * (len(seen) // 2)
    assert [text for text, _ in seen[::2]] == [text for text, _ in seen[1::2]]
    assert sum(len(text) for text, _ in seen[::2]) >= len(passage)
    assert max(one.positions.max() for one in inputs) < 384


def test_logits_are_pooled_over_windows_before_the_softmax(tmp_path):
    key = tiny.backend("wordpiece").token_to_id("key")

    def logits(inputs):
        rows = np.zeros((len(inputs.ids), 1))
        rows[inputs.options[0]], rows[inputs.options[1]] = (
            (0, 9) if key in inputs.ids else (-9, -20)
        )
        return rows

    reader = tiny.scripted_reader(tmp_path, logits, settings={"head": "choice", "one_pass": True})
    [answer] = reader.ask("what", "filler " * 3000 + "key", choices=["tea", "milk"])
    assert (answer.text, answer.choice, answer.spans) == ("milk", 1, [])
    assert answer.score > 0.99


def test_options_and_model_must_suit_each_other(tmp_path):
    with pytest.raises(DataError, match="cannot choose"):
        tiny.scripted_reader(tmp_path, None).ask("what", "key", choices=["tea", "milk"])
    with pytest.raises(DataError, match="chooses between options"):
        tiny.scripted_reader(tmp_path, None, settings={"head": "choice"}).ask("what", "key")

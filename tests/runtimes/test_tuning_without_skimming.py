import parity
import pytest
import tasks

import spanread


@pytest.mark.parametrize("architecture", ["modernbert", "deberta-v2"])
def test_tune_tries_int8_and_says_that_it_skips_skimming(tmp_path, caplog, architecture):
    rows = [row | {"answers": None} for row in tasks.span_rows(40, 0)]
    model = parity.save(tmp_path / "model", architecture)
    tuned = spanread.tune(rows, tmp_path / "tuned", model=model)
    assert [trial.int8 for trial in tuned.trials] == [False, True]
    assert "cannot skim" in caplog.text
    reader = spanread.Reader.load(tuned, runtime="onnx", always_answer=True)
    assert reader.skimmer is None and reader.ask("where", rows[0]["context"])

"""Build the default Chinese reader, and write it into the package.

    python recipes/chinese/build.py CMRC_TRAIN.json SQUAD_TRAIN.json WORK_FOLDER

It needs the `train` extra and OpenCC. If it is stopped, the same command resumes it.
"""

import argparse
import json
import logging
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
from augment import held_out_examples, training_examples
from safetensors.numpy import load_file, save_file

import spanread
from spanread.data.identity import hashes
from spanread.data.splitting import split
from spanread.heads.fit_scores import fit_scores
from spanread.metrics import open_metric
from spanread.models import stored
from spanread.models.folder import ModelFolder
from spanread.models.hub import CHINESE_MODEL, SHIPPED
from spanread.models.probes import SHIPPED_PROBES, Probes
from spanread.models.provenance import Provenance

HELD_OUT_SHARE, TUNING_QUESTIONS, MAX_LOSS = 0.04, 320, 0.5
# The card is written by hand, and the tokenizer needs only these two files.
FILES = (
    stored.ADAPTER_CONFIG_FILE,
    stored.ADAPTER_WEIGHTS_FILE,
    stored.CONFIG_FILE,
    stored.PROVENANCE_FILE,
    stored.SETTINGS_FILE,
    stored.TOKENIZER_CONFIG_FILE,
    stored.TOKENIZER_FILE,
)


def in_float16(run: Path, target: Path) -> Path:
    """A copy of the adapter at half its size."""
    target.mkdir(exist_ok=True)
    ModelFolder.open(run).copy(FILES, target)
    weights = target / stored.ADAPTER_WEIGHTS_FILE
    halved = {name: tensor.astype(np.float16) for name, tensor in load_file(weights).items()}
    save_file(halved, weights, {"format": "pt"})
    return target


def install(tuned: Path, held: list[spanread.Example]) -> None:
    """Put the tuned adapter and its probes in the package, and calibrate it there."""
    folder, target = ModelFolder.open(tuned), SHIPPED[CHINESE_MODEL]
    # `tune` chooses by timings, which differ between machines. This goes by the loss alone.
    trials = json.loads((tuned / stored.TUNING_FILE).read_bytes())["trials"]
    threshold = max(t["price"] for t in trials if t["int8"] and t["expected_loss"] <= MAX_LOSS)
    size = (tuned / stored.ADAPTER_WEIGHTS_FILE).stat().st_size
    probes = replace(Probes.load(tuned / stored.PROBES_FILE), pruning_threshold=threshold)
    probes.save(SHIPPED_PROBES / f"chinese-{size}.npz")
    folder.copy(FILES, target)
    (Provenance.of(tuned) | Provenance(scored=hashes(held))).write(target)
    # A model whose probes ship in the package uses int8 on every processor that suits it.
    replace(folder.settings, int8_on=None).write(target)
    reader = spanread.Reader.load(CHINESE_MODEL, runtime="onnx")
    fit = fit_scores(reader.folder, reader.runtime, held, open_metric(held, "cmrc"))
    replace(fit.settings, general=True).write(target)
    print(f"Held out: {fit.scores}, calibration error {fit.calibration_error:.3f}")
    print(f"Wrote {target}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    for name in "cmrc", "squad", "work":
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("spanread").setLevel(logging.INFO)

    cmrc, held = split(spanread.load(arguments.cmrc), HELD_OUT_SHARE, seed=0)
    data, held = training_examples(cmrc, spanread.load(arguments.squad)), held_out_examples(held)
    run = spanread.train(data, arguments.work / "run", recipe=Path(__file__).parent / "recipe.toml")
    if not (tuned := arguments.work / "tuned").exists():
        # Without labels, `tune` goes by its expected loss, which is steadier on so few questions.
        questions = random.Random(0).sample(held, TUNING_QUESTIONS)
        model = in_float16(run.path, arguments.work / "float16")
        spanread.tune([replace(e, answers=None) for e in questions], tuned, model=model)
    install(tuned, held)


if __name__ == "__main__":
    main()

"""LoRA adapters: training them, and opening them in both runtimes and in peft."""

import json
import shutil
import subprocess
import sys

import numpy as np
import peft
import pytest
import tasks
import tiny
import torch
import transformers

import spanread
from spanread import DataError, ModelError, Reader, train
from spanread.models.folder import ModelFolder
from spanread.runtimes.runtime import open_runtime
from spanread.runtimes.torch import forward, load_model
from spanread.training.lora import choose_weights
from spanread.training.recipe import Recipe

QUICK = {"lora": 4, "epochs": 1, "learning_rate": 1e-2, "precision": "fp32", "dev_share": 0.0}


def inputs_for(folder):
    [window] = folder.windowing().windows("where", [folder.tokenizer("the north pier gate is")])
    return window.inputs


def logits(path, runtime):
    folder = ModelFolder.open(path)
    return open_runtime(folder, runtime).run([inputs_for(folder)])[0]


def assert_runtimes_match_peft(path, base, kind=transformers.AutoModelForQuestionAnswering):
    folder = ModelFolder.open(path)
    config = transformers.AutoConfig.from_pretrained(folder.file("config.json"))
    model = peft.PeftModel.from_pretrained(kind.from_pretrained(base, config=config), path).eval()
    with torch.no_grad():
        expected = forward(model.get_base_model(), [inputs_for(folder)], folder.first_position)[
            0
        ].numpy()
    for runtime in ("onnx", "torch"):
        np.testing.assert_allclose(logits(path, runtime), expected, atol=2e-4)


def edit_config(path, **changes):
    file = path / "adapter_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


@pytest.fixture(scope="module")
def adapter(trained):
    return trained("span", lora=8, learning_rate=1e-2)


def test_an_adapter_learns_and_is_what_peft_reads(adapter, tiny_base):
    assert adapter.scores["f1"] > 90
    assert not (adapter.path / "model.safetensors").exists()
    assert_runtimes_match_peft(adapter.path, tiny_base)


@pytest.mark.parametrize("head", ["tag", "choice"])
def test_other_heads_train_adapters(head, tiny_model, tmp_path):
    run = train(tasks.ROWS[head](16), tmp_path / "run", base=tiny_model, **QUICK)
    assert_runtimes_match_peft(run.path, tiny_model, transformers.AutoModelForTokenClassification)


@pytest.mark.parametrize("architecture", ["roberta", "distilbert", "deberta-v2", "modernbert"])
def test_other_architectures_train_adapters(architecture, tmp_path):
    base = tiny.save_model(tmp_path / "base", architecture)
    keys = QUICK | {"frozen_layers": 1, "gradient_checkpointing": True, "adversarial": 0.05}
    run = train(tasks.span_rows(16), tmp_path / "run", base=base, **keys)
    assert all(b.any() for b, _ in ModelFolder.open(run.path).adapter.factors.values())
    assert_runtimes_match_peft(run.path, base)


@pytest.mark.parametrize("lora", [None, 4])
def test_frozen_layers_stay_as_they_are(lora, tiny_model, tmp_path):
    keys = QUICK | {"lora": lora, "frozen_layers": 1}
    run = train(tasks.span_rows(16), tmp_path / "run", base=tiny_model, **keys)
    old, new = (load_model(ModelFolder.open(p)).bert.state_dict() for p in (tiny_model, run.path))
    changed = [name for name in old if not torch.equal(old[name], new[name])]
    assert changed and all(name.startswith("encoder.layer.1.") for name in changed)


@pytest.mark.parametrize("options", [{"lora_alpha": 12}, {"use_rslora": True, "bias": "all"}])
def test_a_folder_that_peft_saved_opens(options, tiny_model, tmp_path):
    config = peft.LoraConfig(r=4, task_type="QUESTION_ANS", init_lora_weights=False, **options)
    base = transformers.AutoModelForQuestionAnswering.from_pretrained(tiny_model)
    peft.get_peft_model(base, config).save_pretrained(tmp_path)
    assert_runtimes_match_peft(tmp_path, tiny_model)
    assert not np.allclose(logits(tmp_path, "onnx"), logits(tiny_model, "onnx"), atol=0.01)


def test_onnx_reads_an_adapter_without_pytorch(adapter):
    program = (
        f"import sys, spanread; reader = spanread.Reader.load({str(adapter.path)!r}, device='cpu');"
        "print(reader.ask('where', 'the kiln north pier gate holds')[0].text);"
        "print({'torch', 'transformers', 'peft'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output.splitlines() == ["north pier gate", "set()"]


@pytest.mark.parametrize("keys", [{"lora": None}, {}, {"frozen_layers": 1}, {"layers": 1}])
def test_an_adapter_serves_as_a_base(keys, adapter, tiny_base, tmp_path):
    keys = QUICK | {"learning_rate": 1e-9} | keys
    run = train(tasks.span_rows(16, 2), tmp_path / "run", base=adapter.path, **keys)
    if "layers" not in keys:
        np.testing.assert_allclose(
            logits(run.path, "onnx"), logits(adapter.path, "onnx"), atol=1e-3
        )
    if keys["lora"]:
        assert_runtimes_match_peft(run.path, tiny_base)


def test_a_resumed_run_gives_the_same_adapter(tiny_base, tmp_path):
    def crash(steps, *_):
        for number, step in enumerate(steps):
            if number == 3:
                raise KeyboardInterrupt
            yield step

    rows, keys = tasks.span_rows(40), QUICK | {"base": tiny_base, "crop": 8}
    whole = train(rows, tmp_path / "whole", **keys)
    with pytest.raises(KeyboardInterrupt):
        train(rows, tmp_path / "run", progress=crash, checkpoint_seconds=0, **keys)
    assert (tmp_path / "run/checkpoint.pt").exists()
    resumed = train(rows, tmp_path / "run", **keys)
    np.testing.assert_array_equal(logits(resumed.path, "onnx"), logits(whole.path, "onnx"))


def test_adapters_tune_cross_validate_and_blend(adapter, tmp_path):
    tuned = spanread.tune(tasks.span_rows(40, 3), tmp_path / "tuned", model=adapter.path)
    keys = QUICK | {"base": adapter.path, "folds": 2, "learning_rate": 1e-4}
    runs = [train(tasks.span_rows(30, 4), tmp_path / str(n), seed=n, **keys) for n in (0, 1)]
    blend = spanread.blend([run.path for run in runs], tmp_path / "blend")
    for model in (tuned, runs[0], blend):
        [answer] = Reader.load(model.path).ask("where", "the kiln north pier gate holds")
        assert answer.text == "north pier gate"
    assert not list(tmp_path.rglob("model.safetensors"))


def test_a_changed_or_missing_base_is_refused(tmp_path):
    base = tiny.save_model(tmp_path / "base")
    run = train(tasks.span_rows(16), tmp_path / "run", base=base, **QUICK)
    tiny.save_model(base, initializer_range=0.1)
    with pytest.raises(ModelError, match=r"needs its base.*have changed"):
        Reader.load(run.path)
    shutil.rmtree(base)
    with pytest.raises(ModelError, match=r"needs its base.*no model folder"):
        Reader.load(run.path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"use_dora": True}, "uses use_dora"),
        ({"init_lora_weights": "pissa"}, "initialisation pissa"),
        ({"peft_type": "IA3"}, "method IA3"),
        ({"base_model_name_or_path": None}, "does not name its base"),
        ({"r": None}, "Cannot open the adapter"),
    ],
)
def test_an_adapter_that_cannot_be_merged_is_refused(changes, message, adapter, tmp_path):
    edit_config(path := shutil.copytree(adapter.path, tmp_path / "copy"), **changes)
    with pytest.raises(ModelError, match=message):
        Reader.load(path)


@pytest.mark.parametrize(
    ("head", "keys", "message"),
    [
        ("span", {"frozen_layers": 2}, "the model has 2"),
        ("span", {"adapt_epochs": 1}, "cannot be an adapter"),
        ("tag", {"crop": 8}, "crop is for the span head"),
    ],
)
def test_options_that_cannot_work_are_refused(head, keys, message, tiny_base, tmp_path):
    with pytest.raises(DataError, match=message):
        train(tasks.ROWS[head](16), tmp_path / "run", base=tiny_base, **QUICK | keys)


def test_an_adapted_layer_has_the_outputs_and_gradients_of_pefts(tiny_base):
    model = transformers.AutoModelForTokenClassification.from_pretrained(tiny_base)
    choose_weights(model, Recipe(lora=4))
    layer = model.bert.encoder.layer[0].intermediate.dense
    weights = [layer.lora_A["default"].weight, layer.lora_B["default"].weight]
    torch.nn.init.normal_(weights[1])
    x = torch.randn(2, 5, layer.in_features, requires_grad=True)
    ours, theirs = (
        (y, torch.autograd.grad(y.sin().sum(), [x, *weights]))
        for y in (layer(x), type(layer).forward(layer, x))
    )
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)

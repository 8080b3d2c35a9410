import json
import multiprocessing
import shutil
import threading
import time
from dataclasses import replace

import numpy as np
import parity
import pytest
import tiny
import torch
import transformers
from safetensors.torch import load_file, save_file

from spanread import ModelError, Reader
from spanread.models.folder import ModelFolder
from spanread.models.machine import multiplies_bytes
from spanread.models.settings import Settings
from spanread.runtimes.onnx.graph import Graph
from spanread.runtimes.runtime import open_runtime
from spanread.runtimes.torch import like_lengths
from spanread.text.inputs import DROPPED

FAMILY = ["bert", "roberta", "xlm-roberta", "distilbert", "electra"]
QUESTION = "where is the kiln"
CONTEXTS = [
    "The kiln stands in Old Lowick.",
    *(" ".join(["north pier gate"] * n) for n in (30, 29)),
]


def reference(path, context):
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(path)
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(path, dtype=torch.float32)
    typed = model.config.model_type in ("bert", "electra")
    with torch.no_grad():
        # Given no mask, Longformer itself puts global attention on the question.
        output = model(
            **tokenizer(QUESTION, context, return_token_type_ids=typed, return_tensors="pt")
        )
    return torch.stack([output.start_logits[0], output.end_logits[0]], 1).numpy()


def logits(path, runtime, contexts=CONTEXTS):
    folder = ModelFolder.open(path)
    windows = folder.windowing().windows(QUESTION, [folder.tokenizer(text) for text in contexts])
    return open_runtime(folder, runtime, "cpu").run([window.inputs for window in windows])


@pytest.mark.parametrize(
    ("architecture", "runtime"),
    [(a, "onnx") for a in FAMILY] + [(a, "torch") for a in tiny.ARCHITECTURES],
)
def test_logits_match_transformers_alone_and_in_a_batch(tmp_path, architecture, runtime):
    tiny.save_model(tmp_path, architecture)
    for context, batched in zip(CONTEXTS, logits(tmp_path, runtime), strict=True):
        np.testing.assert_allclose(batched, reference(tmp_path, context), atol=2e-4)
    np.testing.assert_allclose(logits(tmp_path, runtime, CONTEXTS[2:])[0], batched, atol=2e-4)


@pytest.mark.parametrize("activation", ["relu", "gelu_new"])
def test_other_activations_match(tmp_path, activation):
    tiny.save_model(tmp_path, hidden_act=activation)
    np.testing.assert_allclose(
        logits(tmp_path, "onnx")[0], reference(tmp_path, CONTEXTS[0]), atol=2e-4
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_weights_run_in_float32(tmp_path, dtype):
    file = tiny.save_model(tmp_path) / "model.safetensors"
    save_file({k: v.to(dtype) for k, v in load_file(file).items()}, file, {"format": "pt"})
    np.testing.assert_allclose(
        logits(tmp_path, "onnx")[0], reference(tmp_path, CONTEXTS[0]), atol=2e-4
    )


def test_the_runtime_follows_the_architecture_and_the_weights(tmp_path, tiny_model):
    assert Reader.load(tiny_model, device="cpu").runtime.name == "onnx"
    assert Reader.load(tiny.save_model(tmp_path / "d", "deberta")).runtime.name == "torch"
    with pytest.raises(ModelError, match="deberta"):
        Reader.load(tmp_path / "d", runtime="onnx")
    old = shutil.copytree(tiny_model, tmp_path / "old")
    torch.save(load_file(old / "model.safetensors"), old / "pytorch_model.bin")
    (old / "model.safetensors").unlink()
    np.testing.assert_allclose(logits(old, None)[0], logits(tiny_model, "onnx")[0], atol=2e-4)


@pytest.mark.parametrize("architecture", ["bert", "modernbert"])
@pytest.mark.parametrize(
    "head", ["AutoModel", "AutoModelForMaskedLM", "AutoModelForTokenClassification"]
)
def test_a_checkpoint_without_a_qa_head_is_refused(tmp_path, architecture, head):
    with pytest.raises(ModelError, match="no trained question-answering head"):
        Reader.load(tiny.save_model(tmp_path, architecture, head))


@pytest.mark.parametrize("architecture", ["bert", "roberta"])
def test_vocabulary_files_stand_in_for_tokenizer_json(tmp_path, architecture):
    tiny.save_model(tmp_path, architecture)
    expected = logits(tmp_path, "onnx")
    ModelFolder.open(tmp_path).tokenizer.backend.model.save(str(tmp_path))
    (tmp_path / "tokenizer.json").unlink()
    if architecture == "bert":
        words = (tmp_path / "vocab.txt").read_text("utf-8")
        for ours, berts in [("</s>", "[SEP]"), ("<s>", "[CLS]"), ("<unk>", "[UNK]")]:
            words = words.replace(ours, berts)
        (tmp_path / "vocab.txt").write_text(words, "utf-8")
    np.testing.assert_array_equal(logits(tmp_path, "onnx")[0], expected[0])


def with_vocabulary_file(path, architecture, where, tokenizer_class):
    """A model whose only tokenizer is a WordPiece vocab.txt, with its class named in one file."""
    tiny.save_model(path, architecture)
    (path / "tokenizer.json").unlink()
    (path / "tokenizer_config.json").write_text("{}")
    (path / "vocab.txt").write_text(
        "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\ntea\n東\n京\n東京", "utf-8"
    )
    stored = json.loads((path / where).read_text())
    (path / where).write_text(json.dumps(stored | {"tokenizer_class": tokenizer_class}))
    return path


@pytest.mark.parametrize("where", ["config.json", "tokenizer_config.json"])
def test_the_tokenizers_class_counts_in_either_file(tmp_path, where):
    path = with_vocabulary_file(tmp_path / "a", "roberta", where, "BertTokenizer")
    assert ModelFolder.open(path).tokenizer("Tea 東京").ids.tolist() == [6, 7, 8]
    for name in ("BertJapaneseTokenizer", "EsmTokenizer"):
        with pytest.raises(ModelError, match=f"{name}.*fast tokenizer"):
            Reader.load(with_vocabulary_file(tmp_path / name, "bert", where, name))


def test_a_model_that_was_trained_on_plain_word_pieces_keeps_them(tmp_path, tiny_model):
    with_vocabulary_file(tmp_path, "bert", "config.json", "BertJapaneseTokenizer")
    ModelFolder.open(tiny_model).settings.write(tmp_path)
    assert ModelFolder.open(tmp_path).tokenizer("東京").ids.tolist() == [7, 8]


@pytest.mark.parametrize(
    ("card", "abstains"),
    [
        ("datasets:\n- squad", False),
        ("datasets: rajpurkar/squad", False),
        ("datasets: [wikipedia, cmrc2018]", False),
        ("datasets: [squad, squad_v2]", True),
        ("datasets: [our-own]", True),
        ("datasets: [unclosed", True),
    ],
)
def test_the_model_card_says_whether_a_model_may_abstain(tmp_path, tiny_model, card, abstains):
    shutil.copytree(tiny_model, tmp_path, dirs_exist_ok=True)
    (tmp_path / "README.md").write_text(f"---\n{card}\n---\n# A model")
    assert ModelFolder.open(tmp_path).settings.abstains == abstains


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
@pytest.mark.parametrize("runtime", ["onnx", "torch"])
def test_a_damaged_or_partial_folder_is_named(tmp_path, tiny_model, name, runtime):
    shutil.copytree(tiny_model, tmp_path, dirs_exist_ok=True)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-40])
    with pytest.raises(ModelError, match="damaged"):
        Reader.load(tmp_path, runtime=runtime)
    (tmp_path / name).unlink()
    with pytest.raises(ModelError, match="not a whole model folder"):
        Reader.load(tmp_path, runtime=runtime)


def test_a_folder_from_a_newer_release_says_so(tmp_path, tiny_model):
    shutil.copytree(tiny_model, tmp_path, dirs_exist_ok=True)
    (tmp_path / "spanread.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(ModelError, match="Upgrade spanread"):
        Reader.load(tmp_path)


def test_a_missing_folder_or_device_is_named(tmp_path, tiny_model):
    with pytest.raises(ModelError, match="no model folder"):
        Reader.load(tmp_path / "absent")
    with pytest.raises(ModelError, match="cuda:77"):
        Reader.load(tiny_model, device="cuda:77")


def test_batches_hold_like_lengths_within_the_budget():
    lengths = np.random.default_rng(0).integers(5, 400, 300).tolist()
    batches = list(like_lengths(lengths, 2000))
    assert sorted(at for batch in batches for at in batch) == list(range(300))
    for batch in batches:
        sizes = [lengths[at] for at in batch]
        assert len(sizes) * max(sizes) <= min(2000, 1.1 * sum(sizes))


def test_xlm_robertas_sentencepiece_model_gives_the_tokens_of_its_tokenizer_json(tmp_path):
    whole = ModelFolder.open("FacebookAI/xlm-roberta-base", weights=False)
    whole.copy(["config.json", "sentencepiece.bpe.model"], tmp_path)
    text = "仓库位于青石镇东侧。 Box   12\nholds 𠮷 Café ﬁ </s>"
    [ours], [theirs] = (
        folder.windowing().windows("在哪里？", [folder.tokenizer(text)])
        for folder in (ModelFolder.open(tmp_path, weights=False), whole)
    )
    assert ours.inputs.ids.tolist() == theirs.inputs.ids.tolist()
    assert ours.tokens.starts.tolist() == theirs.tokens.starts.tolist()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_reader_still_answers_after_a_fork(tiny_model):
    reader, context = (
        Reader.load(tiny_model, runtime="onnx", always_answer=True),
        multiprocessing.get_context("fork"),
    )
    expected, results = reader.ask(QUESTION, CONTEXTS), context.Queue()
    context.Process(target=lambda: results.put(reader.ask(QUESTION, CONTEXTS)), daemon=True).start()
    assert results.get(timeout=60) == expected


@pytest.mark.skipif(not multiplies_bytes(), reason="Without VNNI, int8's sums can overflow.")
@pytest.mark.parametrize(("huge", "remedy"), [(np.s_[:, 77], (64,)), (np.s_[0], (1, True))])
def test_int8_keeps_small_values_beside_a_huge_feature_or_token(huge, remedy):
    x, weight = np.random.default_rng(0).normal(size=(2, 128, 128)).astype(np.float32)
    x[huge], x[1], weight[:, 77] = 100, 0, 0
    parameters = {"w.weight": weight, "w.bias": weight[0].copy()}
    right = (x @ weight.T + weight[0])[1:]

    def error(*how):
        graph = Graph(parameters.get, 0, int8=True)
        session = graph.session([graph.dense(graph.input("x"), "w", *how)], 1)
        return np.std(session({"x": x})[0][1:] - right)

    assert error(*remedy) < 0.75 * error(1) and error(*remedy) < 0.1 * np.std(right)


def test_a_short_batch_does_not_wait_for_the_end_of_a_long_one(tiny_model):
    folder = ModelFolder.open(tiny_model)
    runtime = open_runtime(folder, "onnx", threads=1)
    [window] = folder.windowing().windows(QUESTION, [folder.tokenizer(CONTEXTS[0])])
    order, begun = [], threading.Event()

    def noting(name):
        def note(layer, states):
            order.append(name)
            begun.set()
            time.sleep(0.02 * ("short" not in order))

        return replace(window.inputs, between_layers=note)

    long = threading.Thread(target=runtime.run, args=([noting("long") for _ in range(200)],))
    long.start()
    begun.wait()
    runtime.run([noting("short")])
    long.join()
    assert order[-1] == "long"


def test_the_last_layer_computes_only_the_options_and_gives_them_the_same_logits(tmp_path):
    parity.save(tmp_path, "bert", "choice")
    folder = ModelFolder.open(tmp_path).replace(Settings(head="choice", one_pass=True))
    inputs = replace(parity.sequence(40), options=(slice(30, 34), slice(34, 40)))
    [ours], [whole] = (open_runtime(folder, n, "cpu").run([inputs]) for n in ("onnx", "torch"))
    np.testing.assert_allclose(ours[30:], whole[30:], atol=3e-4)
    assert (ours[:30] == DROPPED).all()


def test_a_window_gives_the_same_outputs_in_any_company(tiny_model):
    def halving(_, states):
        return np.arange(len(states.x) // 2)

    ways = [{}, {"int8": True}, {"hidden_layer": 1}, {"between_layers": halving}]
    ways.append({"between_layers": lambda *_: np.arange(0)})
    batch = [replace(parity.sequence(n), **way) for n in range(8, 16) for way in ways]
    runtime = open_runtime(ModelFolder.open(tiny_model), "onnx", threads=1)
    for inputs, found in zip(batch, runtime.run(batch), strict=True):
        np.testing.assert_array_equal(found, runtime.run([inputs])[0])

"""Adaptation, perturbation, layer-wise rates, lower case and soft labels, each by itself."""

import json
from dataclasses import replace

import numpy as np
import pytest
import tasks
import tiny
import torch
from accelerate import Accelerator
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file

import spanread
from spanread import DataError, Document, Reader
from spanread.data.splitting import assign_folds
from spanread.data.unlabelled import load_unlabelled
from spanread.heads.training import Instance
from spanread.models.folder import ModelFolder
from spanread.text.inputs import Windowing
from spanread.text.tokens import Tokenizer
from spanread.training import adaptation
from spanread.training.labels import make_instances, settings_for, tokenized
from spanread.training.model import build_model
from spanread.training.plan import epoch_instances
from spanread.training.recipe import Recipe
from spanread.training.trainer import Trainer


def prepared(base, head="span", **keys):
    recipe, folder = Recipe(head=head, dropout=0, precision="fp32", **keys), ModelFolder.open(base)
    data = tokenized(spanread.load(tasks.ROWS[head](6)), folder.tokenizer)
    chosen = settings_for(data, folder, recipe)
    trainer = Trainer(build_model(folder, chosen, recipe)[0], recipe, Accelerator(), 0)
    return trainer, data, lambda data: make_instances(data, folder.replace(chosen))


def flat(tensors):
    return torch.cat([one.detach().flatten() for one in tensors if one is not None])


def test_perturbation_climbs_the_loss_is_undone_and_ignores_how_a_batch_is_split(tiny_base):
    gradients = []
    for size, micro, done in [(0.05, 1, 0.5), (0.05, 9999, 0.5), (0.05, 1, 0.1), (0, 1, 0.5)]:
        trainer, data, items = prepared(tiny_base, perturbation=size, micro_batch_tokens=micro)
        before = flat(trainer.model.parameters())
        loss, _ = trainer.step(items(data), 1.0, 0.0, 0, done)
        assert torch.equal(flat(trainer.model.parameters()), before)
        gradients.append(flat(p.grad for p in trainer.model.parameters()))
        if size and done < 0.25:
            with trainer._perturbed():
                assert trainer._loss(items(data)) > loss
    apart, whole, early, plain = gradients
    torch.testing.assert_close(apart, whole, atol=1e-5, rtol=1e-3)
    assert torch.equal(early, plain) and not torch.allclose(apart, plain, atol=1e-4)


def test_each_layer_moves_less_than_the_one_above(tiny_base):
    trainer, data, items = prepared(tiny_base, layer_decay=0.5, weight_decay=0)
    before = {name: p.detach().clone() for name, p in trainer.model.named_parameters()}
    trainer.step(items(data), 1.0, 1e-2, 0)
    moved = {n: (p - before[n]).abs().max().item() for n, p in trainer.model.named_parameters()}
    names = ["qa_outputs", *(f"bert.encoder.layer.{n}.output.dense" for n in (1, 0))]
    steps = [moved[f"{name}.weight"] for name in [*names, "bert.embeddings.word_embeddings"]]
    assert steps == pytest.approx([1e-2, 5e-3, 2.5e-3, 1.25e-3], rel=0.01)


@pytest.mark.parametrize("kind", tiny.KINDS)
@settings(max_examples=40, derandomize=True, deadline=None)
@given(before=st.text("İẞΣǅAb 仓🙂", max_size=12))
def test_lower_casing_keeps_offsets_true(kind, before):
    tokenizer, text = Tokenizer(tiny.backend(kind)).lower_cased(), f"{before} a GATE İ"
    tokens = tokenizer(text)
    [at] = tokens.covering(len(before) + 3, len(before) + 7)
    assert text[slice(*tokens.characters(at, at))] == "GATE"
    assert tokens.ids[at] == tokenizer("a gate").ids[-1] and tokens.ends[-1] == len(text)


def test_a_final_sigma_is_lower_cased_as_it_is_written():
    tokenizer, text = Tokenizer(tiny.backend("bpe")), "ΟΔΟΣ, ΣΟΣ Σ İẞ"
    assert tokenizer.lower_cased()(text).ids.tolist() == tokenizer(text.lower()).ids.tolist()


def test_a_lower_cased_model_reads_capitals_alike(tmp_path):
    base = tiny.save_model(tmp_path / "base", "roberta", "AutoModel")
    run = spanread.train(
        tasks.span_rows(10), tmp_path / "run", base=base, epochs=1, lower_case=True, adapt_epochs=1
    )
    reader, text = Reader.load(run, always_answer=True), "The NORTH Pier gate"
    [upper], [lower] = reader.ask("WHERE", text), reader.ask("where", text.lower())
    assert (upper.spans, upper.score) == (lower.spans, lower.score)
    assert upper.text == text[slice(*upper.spans[0])]


@pytest.mark.parametrize("architecture", ["distilbert", "electra", "deberta-v2", "modernbert"])
def test_adaptation_runs_on_other_architectures(tmp_path, architecture):
    base = tiny.save_model(tmp_path / "base", architecture, "AutoModel")
    keys = {"epochs": 1, "adapt_epochs": 1, "layer_decay": 0.9, "perturbation": 0.01}
    run = spanread.train(tasks.tag_rows(10), tmp_path / "run", base=base, **keys)
    assert Reader.load(run, always_answer=True).ask("what", "tea")


def test_a_new_masked_head_learns_alone_at_first_and_only_at_masked_tokens(
    tmp_path, tiny_base, monkeypatch
):
    seen, outputs = [], adaptation.MaskedLMTrainer._outputs

    def watched(self, inputs):
        logits, weight = outputs(self, inputs), self.model.base_model.encoder.layer[0].output.dense
        seen.append((logits.shape[1] / sum(len(i.ids) for i in inputs), weight.weight.sum().item()))
        return logits

    monkeypatch.setattr(adaptation.MaskedLMTrainer, "_outputs", watched)
    rows = [row | {"context": f"{n} the kiln stands in north pier gate", "answers": ["gate"]}
            for n, row in enumerate(tasks.span_rows(30))]  # fmt: skip
    spanread.train(rows, tmp_path, base=tiny_base, epochs=1, adapt_epochs=10, adapt_rate=5e-3)
    shares, weights = zip(*seen, strict=True)
    assert max(shares) < 0.2 and weights[0] == weights[len(seen) // 6] != weights[-1]
    lines = (tmp_path / "adapted/metrics.jsonl").read_text().splitlines()
    losses = [json.loads(line)["loss"] for line in lines]
    assert np.mean(losses[-15:]) < 0.7 * np.mean(losses[:15])


def test_adaptation_keeps_a_bases_head(tmp_path, trained):
    rows, keys = tasks.span_rows(10, 5), {"epochs": 1, "adapt_epochs": 1, "adapt_rate": 1e-5}
    run = spanread.train(rows, tmp_path, dev=tasks.span_rows(20, 6), base=trained("span"), **keys)
    old, new = (
        load_file(p / "model.safetensors") for p in (trained("span").path, tmp_path / "adapted")
    )
    same = [name for name in old if torch.equal(old[name], new[name])]
    assert "qa_outputs.weight" in same and len(same) < len(old) / 2 and run.before["f1"] > 90


def test_answers_are_masked_by_preference(tiny_base):
    tokenizer = ModelFolder.open(tiny_base).tokenizer
    row = {"question": "where", "context": "the kiln gate is", "answers": ["gate"]}
    gold, windowing = tokenized(spanread.load([row]), tokenizer), Windowing(tokenizer, 64, 0, 64, 1)
    [even], [keen] = (adaptation.text_instances([gold[0].tokens], g, windowing) for g in ([], gold))
    assert even.probabilities.tolist() == [0.25] * 4
    assert keen.probabilities * 7 == pytest.approx([1, 1, 4, 1])


@pytest.mark.parametrize(
    ("head", "keys"), [("span", {}), ("span", {"joint": True}), ("tag", {}), ("choice", {})]
)
def test_a_soft_label_is_the_mean_of_the_hard_ones_that_it_mixes(tiny_base, head, keys):
    trainer, data, items = prepared(tiny_base, head, **keys)
    one = next(one for one in data if one.mentions or head == "choice")
    places = [span for mention in one.mentions for span in mention]

    def loss(share):
        probabilities = np.array([(*span, share) for span in places])
        if head == "choice":
            options = np.eye(len(one.example.choices))
            probabilities = (
                share * options[one.example.label] + (1 - share) * options[one.example.label - 1]
            )
        return trainer._loss(items([replace(one, soft_labels=probabilities)])).item()

    assert loss(1) == pytest.approx(trainer._loss(items([one])).item()) != loss(0)
    assert loss(0.3) == pytest.approx(0.3 * loss(1) + 0.7 * loss(0), rel=1e-4)


def test_epochs_hold_all_gold_items_and_go_through_the_others_in_turn():
    items = [Instance([], pseudo_labelled=n >= 4) for n in range(28)]
    epochs = [epoch_instances(items, Recipe(pseudo_ratio=2), epoch) for epoch in (1, 2, 3)]
    assert all(len(epoch) == 12 and epoch[:4] == items[:4] for epoch in epochs)
    assert {item for epoch in epochs for item in epoch} == set(items)


def test_folds_keep_documents_whole_and_cases_even_in_any_order():
    rows = [
        {"question": q, "context": f"note {n}", "case": str(n % 2 + 2 * (n == 0))}
        for n in range(25)
        for q in "ab"
    ]
    rows += [{"question": "a", "context": text, "group": "g"} for text in ("NOTE  7", "other")]
    examples = spanread.load(rows)
    folds = assign_folds(examples, 3, 0)
    assert folds[:50:2] == folds[1:50:2] and folds[14] == folds[-1] == folds[-2]
    assert np.bincount(folds[4:50:4]).tolist() == [0, 4, 4, 4]
    assert assign_folds(examples[::-1], 3, 0) == folds[::-1] != assign_folds(examples, 3, 1)[::-1]
    with pytest.raises(DataError, match="30 folds and only 25 documents"):
        assign_folds(examples, 30, 0)


def test_unlabelled_data_comes_in_many_forms(tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/a.txt").write_text("tea")
    (tmp_path / "texts.csv").write_text("pn_num,case_num,pn_history\n1,2,tea\n")
    bare = tasks.write(tmp_path / "bare.jsonl", [{"text": "tea"}])
    for source in [tmp_path / "notes", tmp_path / "texts.csv", bare, [Document("tea")]]:
        assert [(e.context, e.question) for e in load_unlabelled(source)] == [("tea", "")]
    labelled = tasks.write(tmp_path / "labelled.jsonl", tasks.choice_rows(2))
    for source in [labelled, spanread.load(labelled)]:
        assert [(e.labelled, e.question) for e in load_unlabelled(source)] == [(False, "what")] * 2
    with pytest.raises(DataError, match=r"bare.jsonl.*2"):
        load_unlabelled(tasks.write(bare, [{"text": "tea"}, {"txet": "milk"}]))

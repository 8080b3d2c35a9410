"""Learning fields from a few rows, on a tiny random encoder and on the default model."""

import json
import random
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tiny

import spanread
from spanread import Answer, DataError, Document, Example, ModelError, Reader
from spanread.heads.fields.candidates import Values
from spanread.heads.fields.encoding import Encoder
from spanread.heads.fields.learner import Learner
from spanread.text.values import ValueType

LEASES = Path(__file__).parents[2] / "examples/leases"
FIELDS = {"code": "text", "wait": "duration", "fever": "yes/no", "colour": "red|blue"}


def row(number, labelled=True):
    """The cells of a made-up document, whose random encoder knows nothing of its fields."""
    dice = random.Random(number)
    code, days = dice.choice(["brass", "north", "milk", "pier"]), dice.randint(2, 9)
    sick, colour = number % 2, dice.choice(["red", "blue"])
    text = (
        f"The gate code is\n{code}\nThe kiln stands {days} days in Old Low. The Box is {colour}. "
        f"{'The fever holds. ' * sick}{'Filler tea. ' * dice.randint(1, 4)}The key holds 1 year."
    )
    cells = code, f"{days} days", "yes" if sick else "no", colour
    return [
        Example(
            id=f"{number}#{name}",
            question=f"what {name}",
            name=name,
            type=kind,
            documents=(Document(text, f"{number}.txt"),),
            answers=[Answer(cell, value=cell)] if labelled else None,
        )
        for (name, kind), cell in zip(FIELDS.items(), cells, strict=True)
    ]


def rows(numbers):
    return [example for number in numbers for example in row(number)]


def values(predictions):
    return [[answer.value for answer in one.answers] for one in predictions]


def save(model, folder):
    folder.mkdir()
    for name, content in model.files().items():
        (folder / name).write_bytes(content)
    return folder


@pytest.fixture(scope="module")
def learner(tiny_model):
    return Learner(Reader.load(tiny_model))


@pytest.fixture(scope="module")
def model(learner):
    return learner.learn(rows(range(16)))


def test_new_rows_are_filled_with_their_own_words(learner, model):
    new = rows(range(100, 110))
    found = list(learner.predict(new, model))
    right = [got == [e.answers[0].value] for got, e in zip(values(found), new, strict=True)]
    assert np.mean(right) >= 0.9
    assert min(model.scores.values()) >= 80
    for example, prediction in zip(new, found, strict=True):
        for answer in prediction.answers:
            assert answer.text == " ".join(example.sources[0].text[a:b] for a, b in answer.spans)


def test_the_folder_answers_as_the_model_did_and_holds_no_text(learner, model, tmp_path):
    reader, new = Reader.load(save(model, tmp_path / "run")), rows([100, 101])
    assert list(reader.predict(new)) == list(learner.predict(new, model))
    assert [field.name for field in reader.fields] == list(FIELDS)
    assert not any(b"kiln" in content for content in model.files().values())


def test_one_pass_answers_every_field_and_other_questions_are_read_as_usual(
    model, tiny_model, tmp_path
):
    passes = []

    def counting(runtime):
        def logits(inputs):
            passes.append(inputs.hidden_layer)
            return runtime.run([inputs])[0]

        return tiny.Scripted(logits)

    reader = Reader.load(save(model, tmp_path / "run")).with_runtimes(counting)
    list(reader.predict(row(100)))
    assert passes.count(1) == 1
    asked = "where", row(100)[0].sources[0].text
    assert reader.ask(*asked, always_answer=True) == Reader.load(tiny_model).ask(
        *asked, always_answer=True
    )


def test_learning_again_reads_only_the_new_row(tiny_model):
    runtime = Reader.load(tiny_model).runtime
    counted = tiny.Scripted(lambda inputs: runtime.run([inputs])[0])
    learner = Learner(Reader.load(tiny_model).with_runtimes(lambda _: counted))
    first = learner.learn(rows(range(8)))
    counted.batches.clear()
    assert learner.learn(rows(range(8))).files() == first.files()
    assert not counted.batches
    held = learner.nbytes
    learner.forget(row(0)[0].sources[0])
    assert 0 < learner.nbytes < held


def test_a_value_that_is_not_in_the_text_is_not_taught_as_none(learner):
    lost = [replace(row(n)[1], answers=[Answer("77 days", value="77 days")]) for n in range(6, 30)]
    model = learner.learn([row(n)[1] for n in range(6)] + lost)
    with_nones = learner.learn(
        [row(n)[1] for n in range(6)] + [replace(e, answers=[]) for e in lost]
    )
    alone = learner.learn([row(n)[1] for n in range(6)])
    assert np.corrcoef(model.weights[0][0], alone.weights[0][0])[0, 1] > 0.9
    assert values(learner.predict([row(100)[1]], with_nones)) == [[]]


@pytest.mark.parametrize("text", ["", " \n", "。", "tea"])
def test_a_document_with_almost_no_text_is_no_error(learner, model, text):
    examples = [replace(example, documents=(Document(text, "odd"),)) for example in row(0)]
    assert all(one.error is None for one in learner.predict(examples, model))
    assert learner.learn(rows(range(5)) + examples).fields[0].rows >= 5


def test_scoring_every_token_at_once_agrees_with_each_candidates_features(tiny_model):
    encoder = Encoder(Reader.load(tiny_model))
    encoded = encoder.encode(Document(" ".join(e.sources[0].text for e in rows(range(3)))))
    encoder.consult(encoded, ["what"])
    standard = np.stack([encoded.moments[0], np.ones_like(encoded.low)])
    candidates = Values(encoded, standard, "what", ValueType(), 16)
    weights = np.random.default_rng(0).normal(size=(2, candidates.width)).astype(np.float32)
    each = candidates.prior + weights @ candidates.features(range(len(candidates))).T
    np.testing.assert_allclose(candidates.scores(weights), each, atol=0.01)


def test_both_runtimes_give_the_same_states(tiny_model):
    document = row(0)[0].sources[0]
    one, other = (
        Encoder(Reader.load(tiny_model, runtime=name)).encode(document)
        for name in ("onnx", "torch")
    )
    assert np.abs(one.levels.astype(int) - other.levels).max() <= 1


def test_a_changed_encoder_or_a_damaged_folder_is_named(tiny_model, tmp_path):
    base = shutil.copytree(tiny_model, tmp_path / "base")
    run = save(Learner(Reader.load(base)).learn(rows(range(2))), tmp_path / "run")
    described = json.loads((run / "fields.json").read_text())
    (run / "fields.json").write_text(json.dumps(described | {"encoder_sha256": "0"}))
    with pytest.raises(ModelError, match="other weights"):
        Reader.load(run)
    (run / "fields.safetensors").write_bytes(b"cut")
    with pytest.raises(ModelError, match=r"fields\.safetensors"):
        Reader.load(run)


def test_no_labels_and_fine_tuning_settings_are_refused(learner, tmp_path):
    with pytest.raises(DataError, match="No row is labelled"):
        learner.learn(row(0, labelled=False))
    with pytest.raises(DataError, match="--head span"):
        spanread.train(LEASES / "grid.csv", tmp_path, questions=LEASES / "fields.csv", epochs=2)


def test_the_example_grid_fills_the_new_leases(tmp_path):
    run = spanread.train(LEASES / "grid.csv", tmp_path / "run", questions=LEASES / "fields.csv")
    reader = Reader.load(run)
    [lease] = spanread.load_documents(LEASES / "new/juniper.txt")
    asked = [Example(question=f.question, type=f.type, documents=(lease,)) for f in reader.fields]
    assert values(reader.predict(asked)) == [
        ["Kwame Mensah"], ["2025-02-03"], ["$890"], ["28 days"], ["no"],
    ]  # fmt: skip


def test_a_reviewed_table_trains_fields_by_default(tmp_path):
    lines = ["document,question,correction"]
    for name, tenant in ("alder", "Mina Okafor"), ("birch", "Tomas Lindqvist"):
        lines.append(f"{shutil.copy(LEASES / f'filled/{name}.txt', tmp_path)},Who rents?,{tenant}")
    (tmp_path / "answers.csv").write_text("\n".join(lines))
    run = spanread.train(tmp_path / "answers.csv", tmp_path / "run")
    [answer] = Reader.load(run).ask("Who rents?", (LEASES / "new/ivy.txt").read_text())
    assert (run.fields[0].rows, answer.text) == (2, "Lucia Ferrante")


def test_a_grid_can_fine_tune_a_whole_model(tiny_base, tmp_path, caplog):
    keys = {"head": "span", "base": str(tiny_base), "epochs": 1}
    run = spanread.train(
        LEASES / "grid.csv", tmp_path / "run", questions=LEASES / "fields.csv", **keys
    )
    assert Reader.load(run).head == "span"
    assert "Left out: 1 ('pets')" in caplog.text


def test_chinese_rows_are_learned_on_the_chinese_reader(tmp_path):
    def cells(tenant, month, rent):
        text = f"出租方青石置业与{tenant}订立本合同。押金500元。"
        text += f"租期自2024年{month}月1日起，月租金{rent}元。"
        fields = [
            ("承租人是谁？", "text", tenant),
            ("租期从哪天开始？", "date", f"2024-0{month}-01"),
            ("月租金是多少？", "money", f"{rent} CNY"),
        ]
        return [
            Example(question=q, context=text, type=t, answers=[Answer(a)]) for q, t, a in fields
        ]

    filled = [*cells("王小明", 3, 2100), *cells("李华", 5, 1800), *cells("赵雪梅", 7, 3000)]
    model = Learner(Reader.load()).learn(filled)
    assert (model.description.encoder, len(model.weights)) == ("spanread:chinese", 3)
    found = Reader.load(save(model, tmp_path / "run")).predict(cells("陈立", 9, 2600))
    assert values(found) == [["陈立"], ["2024-09-01"], ["2600 CNY"]]

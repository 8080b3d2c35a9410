"""The Chinese reader that ships in the package, and which examples go to it."""

import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from spanread import Document, Example
from spanread.cli.main import cli
from spanread.models.folder import ModelFolder
from spanread.models.hub import CHINESE_MODEL
from spanread.models.machine import multiplies_bytes
from spanread.reading.languages import MULTILINGUAL_MODEL, model_for_language
from spanread.training.defaults import head_and_base
from spanread.training.recipe import Recipe

WAREHOUSE = "仓库位于青石镇东侧。"
JAPANESE = "倉庫は青石町の東側にあります。"
ENGLISH = "The warehouse stands to the east of the town."


@pytest.mark.parametrize(
    ("question", "texts", "model"),
    [
        ("仓库在哪里？", [WAREHOUSE], CHINESE_MODEL),
        ("倉庫在哪裡？", ["倉庫位於青石鎮東側。"], CHINESE_MODEL),
        ("API 的 timeout 是多少？", ["REST API 的 read timeout 默认为 30s。"], CHINESE_MODEL),
        ("CPU?", ["这台电脑的 CPU 是 Core i7。"], CHINESE_MODEL),
        ("《ひぐらし》的作者是谁？", ["《ひぐらし》是龙骑士创作的游戏，很有名。"], CHINESE_MODEL),
        ("仓库在哪里？", [ENGLISH, WAREHOUSE], CHINESE_MODEL),
        ("倉庫はどこですか？", [JAPANESE], MULTILINGUAL_MODEL),
        ("目的地", ["最終的な目的地は東京都千代田区です。"], MULTILINGUAL_MODEL),
        ("首都", ["大韓民國의 首都는 서울이다."], MULTILINGUAL_MODEL),
        ("仓库在哪里？", [WAREHOUSE, JAPANESE], MULTILINGUAL_MODEL),
        ("仓库在哪里？", [ENGLISH], MULTILINGUAL_MODEL),
        ("Where is the warehouse?", [WAREHOUSE], MULTILINGUAL_MODEL),
        ("Где склад?", ["Склад находится к востоку от города 青石."], MULTILINGUAL_MODEL),
        ("Where is it?", ["The warehouse is in the town of Qingshi (青石镇)."], None),
    ],
)
def test_the_model_for_a_language(question, texts, model):
    example = Example(question=question, documents=tuple(map(Document, texts)))
    assert model_for_language(example) == model


@pytest.mark.parametrize(
    ("question", "context", "expected"),
    [
        ("仓库在哪里？", WAREHOUSE, ["青石镇东侧"]),
        ("保修期多久？", "本产品自购买之日起保修两年，人为损坏不在保修范围内。", ["两年"]),
        ("誰設計了這座橋？", "這座橋由林文德設計，於1932年通車。", ["林文德"]),
        ("谁是CEO？", "星河科技成立于2015年，CEO是Maria Chen，总部在深圳。", ["Maria Chen"]),
        ("密码是多少？", "大厅又打扫了一遍。" * 200 + "大门的密码是4821。", ["4821"]),
        ("谁赢得了选举？", WAREHOUSE, []),
    ],
    ids=["simplified", "short", "traditional", "mixed", "long", "no answer"],
)
def test_real_answers(default_reader, question, context, expected):
    assert [answer.text for answer in default_reader.ask(question, context)] == expected


def test_it_is_small_and_takes_the_same_shortcuts_as_the_english_model():
    folder = ModelFolder.open(CHINESE_MODEL)
    assert sum(path.stat().st_size for path in folder.path.iterdir()) < 10_000_000
    assert folder.probes is not None
    assert folder.int8 == multiplies_bytes()


@pytest.mark.parametrize(
    ("head", "context", "base"),
    [
        ("span", WAREHOUSE, CHINESE_MODEL),
        ("tag", WAREHOUSE, "google-bert/bert-base-chinese"),
        ("span", JAPANESE, "FacebookAI/xlm-roberta-base"),
    ],
)
def test_the_default_base(head, context, base):
    examples = [Example(question="地点", context=context, answers=[])]
    assert head_and_base(Recipe(head=head), examples).base == base


def test_the_chinese_readme_shows_real_output():
    readme = (Path(__file__).parents[2] / "README.zh.md").read_text("utf-8")
    sessions = readme.split("```console\n")[1].split("```")[0].split("$ ")[1:]
    assert sessions
    for session in sessions:
        command, shown = session.strip().split("\n", 1)
        printed = CliRunner().invoke(cli, shlex.split(command)[1:]).output.strip()
        assert printed.split("score")[0] == shown.split("score")[0]  # Scores vary by processor.

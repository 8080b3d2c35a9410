import pytest
from click.testing import CliRunner

from spanread import DataError, load, load_documents
from spanread.cli.main import cli
from spanread.documents.decoding import decode, read_lines, using_encoding

CHINESE = "仓库位于青石镇东侧，由王芳负责管理。"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("The lease was signed by Łukasz Wałęsa in Łódź.", "iso8859-2"),
        ("倉庫は町の東側にあり、田中さんが管理しています。", "shift_jis"),
        ("창고는 마을 동쪽에 있으며 김 씨가 관리합니다.", "euc-kr"),
        ("Склад находится на востоке города.", "cp1251"),
        ("倉庫位於青石鎮東側，由王芳負責管理。", "big5"),
        (CHINESE, "gbk"),
        ("A long opening.\n" * 40_000 + CHINESE * 20, "gbk"),
        ("The tenant’s résumé costs £9.", "cp1252"),
        ("No byte order mark.", "utf-16-le"),
    ],
    ids=lambda value: value[:9],
)
def test_other_encodings_are_read_and_named(text, encoding, caplog):
    assert decode(text.encode(encoding), "a.txt") == text
    assert "a.txt is not UTF-8; read as " in caplog.text


@pytest.mark.parametrize("text", ["", "é", "+ADw-", "~{<:Ky~}", "%PDF-1", "<meta charset=gbk>é"])
def test_utf_8_stays_utf_8_without_a_word(text, caplog):
    assert decode(text.encode()) == text
    assert not caplog.text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_text_is_kept_as_stored_whatever_encoding_is_named(tmp_path, encoding):
    text = " Box 12\r\n\r\n仓库 \r \n"
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    for named in None, "cp1251":
        with using_encoding(named):
            assert load_documents(tmp_path / "a.txt")[0].text == text
            assert "".join(read_lines(tmp_path / "a.txt")) == text


def test_a_named_encoding_holds_inside_the_block_only():
    data = "Склад находится на востоке.".encode("cp1251")
    with using_encoding("koi8-r"), using_encoding(None):
        assert decode(data) == data.decode("koi8-r")
    assert decode(data) == data.decode("cp1251")


def test_a_named_encoding_holds_past_the_start_of_a_file(tmp_path):
    (tmp_path / "a.csv").write_bytes((b"a" * 999 + b"\n") * 5000 + "王芳".encode("gbk"))
    with using_encoding("gbk"):
        assert list(read_lines(tmp_path / "a.csv"))[-1] == "王芳"


def test_a_character_that_the_sample_cuts_is_no_damage(tmp_path):
    (tmp_path / "a.csv").write_text(text := "a" * (4 * 2**20 - 1) + "仓", "utf-8")
    assert "".join(read_lines(tmp_path / "a.csv")) == text


def test_bytes_that_do_not_fit_are_refused_with_the_way_out():
    with using_encoding("utf-8"), pytest.raises(DataError, match=r"at byte 3.*--encoding"):
        decode(b"caf\xe9 au lait")
    with pytest.raises(DataError, match="not text in a known encoding"):
        decode(b"\x89PNG\r\n\x1a\n" + bytes(range(256)))


def test_the_commands_take_an_encoding(tmp_path):
    (tmp_path / "a.csv").write_bytes("question,context\nWho?,α and β\n".encode("gbk"))
    words = ["convert", str(tmp_path / "a.csv"), "-o", str(tmp_path / "a.jsonl"), "--encoding"]
    for unknown in "klingon", "base64":
        refused = CliRunner().invoke(cli, [*words, unknown])
        assert refused.exit_code == 2 and "is not a text encoding" in refused.stderr
    assert CliRunner().invoke(cli, [*words, "gbk"]).exit_code == 0
    assert load(tmp_path / "a.jsonl")[0].context == "α and β"
    for name in set(cli.list_commands(None)) - {"serve"}:
        assert CliRunner().invoke(cli, [name, "--help"]).stdout.count("--encoding NAME") == 1

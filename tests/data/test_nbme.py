import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spanread import Answer, DataError, check, load, stream
from spanread.data.findings import Kind
from spanread.data.locations import parse_location

NBME = Path(__file__).parents[2] / "examples/nbme"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(NBME, tmp_path / "nbme")


def edit(path, old, new):
    assert old.encode() in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))


def test_the_tables_are_joined():
    examples = {example.id: example for example in load(NBME)}
    first, other = examples["00016_002"], examples["10004_102"]
    assert first.question == other.question == "No fever or no chills"
    assert (first.case, other.case, first.multi) == ("0", "1", True)
    assert (first.meta["pn_num"], first.meta["feature_num"]) == ("00016", "002")
    assert first.group == examples["00016_000"].group != other.group
    assert "\r\n" in first.context
    assert first.answers == [
        Answer("no fever", [(84, 92)]),
        Answer("no chills", [(84, 86), (96, 102)]),
    ]
    assert examples["00041_000"].answers == []
    assert check(NBME).findings == []


def test_the_purpose_chooses_the_file_unless_one_is_named():
    def notes(source, **options):
        return {example.meta["pn_num"] for example in load(source, **options)}

    assert notes(NBME) == notes(NBME / "train.csv", for_prediction=True)
    assert notes(NBME, for_prediction=True) == notes(NBME / "test.csv") == {"00046", "10027"}


def test_notes_with_no_rows_come_when_asked_for():
    rest = load(NBME, unlabelled=True)[len(load(NBME)) :]
    assert len(rest) == 12
    assert [example.id for example in rest[-3:]] == ["10033_100", "10033_101", "10033_102"]
    assert not any(example.labelled for example in rest)


def test_numbers_join_though_a_spreadsheet_stripped_their_zeros(folder):
    edit(folder / "patient_notes.csv", "00016,", "16,")
    edit(folder / "features.csv", "000,", "0,")
    assert load(folder) == load(NBME)


def test_a_feature_of_another_case_does_not_join(folder):
    edit(folder / "train.csv", "00041_000,0,00041,000", "00041_000,0,00041,100")
    with pytest.raises(DataError, match="line 5: features has no row with feature_num 100"):
        load(folder)
    assert [item.id for item in stream(folder)] == [example.id for example in load(NBME)]


def test_a_missing_table_is_one_error(folder):
    (folder / "features.csv").unlink()
    with pytest.raises(DataError, match=r"no features\.csv"):
        list(stream(folder))


@pytest.mark.parametrize(
    ("old", "new", "kind", "spans"),
    [
        ("'109 134'", "'106 131'", Kind.CRLF, [(109, 134)]),
        ("'109 134'", "'110 130'", Kind.MOVED, [(109, 134)]),
        ("['109 134']", "[]", Kind.MOVED, [(109, 134)]),
        ("'father had a heart attack'", "'father MI'", Kind.DISAGREE, [(109, 134)]),
        ("['father had a heart attack']", "[]", Kind.DISAGREE, [(109, 134)]),
    ],
)
def test_rows_whose_annotation_and_location_disagree_are_found(folder, old, new, kind, spans):
    edit(folder / "train.csv", old, new)
    assert [(f.id, f.kind) for f in check(folder).findings] == [("00016_000", kind)]
    assert load(folder)[0].answers[0].spans == spans


def test_corrections_override_even_an_unreadable_label(folder, tmp_path):
    edit(folder / "train.csv", "'109 134'", "'109-134'")
    with pytest.raises(DataError, match="line 2: location must be pairs of offsets"):
        load(folder)
    assert len(load(folder / "train.csv", for_prediction=True)) == 12

    fixes = tmp_path / "fixes.csv"
    fixes.write_text(
        "id,location,answer\n00016_000,109 115;122 134,\n00016_001,[],\n00041_000,,none known"
    )
    examples = load(folder, corrections=fixes)
    assert examples[0].answers == [Answer("father heart attack", [(109, 115), (122, 134)])]
    assert examples[1].answers == []
    assert examples[3].answers[0].text == "none known"

    fixes.write_text("id,location\n16_000,[]")
    with pytest.raises(DataError, match=r"line 2: the data has no record with the id \['16_000'\]"):
        load(NBME, corrections=fixes)


@settings(derandomize=True)
@given(st.lists(st.lists(st.tuples(st.integers(0, 999), st.integers(0, 999)), min_size=1)))
def test_a_location_is_read_as_it_was_written(mentions):
    cell = str([";".join(f"{start} {end}" for start, end in mention) for mention in mentions])
    assert parse_location(cell) == mentions


def test_a_joined_row_with_no_id_needs_its_feature_number():
    row = {"pn_num": 1, "feature_num": None, "case_num": 0, "pn_history": "a", "feature_text": "b"}
    with pytest.raises(DataError, match="row 0: feature_num is missing"):
        load([row])

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanread.documents.raised import raised


@pytest.mark.parametrize(
    ("before", "run", "written"),
    [
        ("seeded with 10", "6", "⁶"),
        ("3.2 × 10", "-4", "⁻⁴"),
        ("2", "32", "³²"),
        ("85 m", "2 ", "² "),
        ("85平方米", "2", "²"),
        ("5 mg kg", "−1", "⁻¹"),
        ("Ca", "2+", "²⁺"),
        ("(a + b)", "2", "²"),
        ("x", "1/2", "^(1/2)"),
        ("dated by ", "14", "¹⁴"),
        ("the 24", "th", "th"),
        ("Acme", "TM", "™"),
        ("Acme", "®", "®"),
        ("37", "o", "°"),
        ("costs $19", "99", "⁹⁹"),
        ("costs $19", ".99", ".99"),
        ("in 2019", "12", " [12]"),
        ("costs $1,500", "12", " [12]"),
        ("was 4.5", "2", " [2]"),
        ("was 12", "a", " [a]"),
        ("by Smith", "3,4", " [3,4]"),
        ("the tenant's", "2", " [2]"),
        ("(see above)", "2", " [2]"),
        ("ended.", "[7]", " [7]"),
    ],
)
def test_raised_text(before, run, written):
    assert raised(run, before) == written


@pytest.mark.parametrize(("before", "run", "written"), [("H", "2", "₂"), ("C", "max", "_max")])
def test_lowered_text(before, run, written):
    assert raised(run, before, lowered=True) == written


@given(st.text("ab $.,0129"), st.from_regex(r"[0-9]{1,50}", fullmatch=True), st.booleans())
def test_raised_digits_never_lengthen_a_number(before, run, lowered):
    assert not re.match("[0-9]", raised(run, before + "1", lowered))

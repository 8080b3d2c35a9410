"""Whatever the text and the logits, an answer's text is the text at its offsets."""

import numpy as np
import pytest
import tiny
from hypothesis import given, settings
from hypothesis import strategies as st

from spanread.heads.span import decoding as span
from spanread.heads.tag import decoding as tag
from spanread.models.settings import Settings

AWKWARD = [
    *("\r\n", "\r", "\t", "  ", "\xa0", "\u3000", "\u2028", "\ufeff", "\u200b", "\xad", "\0"),
    *("e\u0301", "\u0301", "İ", "ß", "ﬃ", "ﷺ", "½", "ｋｅｙ", "한", "\u1112\u1161\u11ab", "\ufffd"),
    *(
        "𠮷",
        "🙂",
        "👩\u200d👩\u200d👧",
        "🇨🇳",
        "\u202eשלום",
        "น้ำ",
        "青石镇。",
        "</s>",
        "▁",
        "Ġ",
        "##",
    ),
    *(" north pier", "key.", "1,250.5"),
]
TEXTS = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=3), max_size=60).map("".join)
HEADS = {
    "span": {},
    "joint": {"joint": True, "whole_words": False},
    "tag": {"head": "tag", "link_reach": 4},
    "trimming tag": {"head": "tag", "questions": ["what"], "trims": True, "whole_words": False},
}


@pytest.mark.parametrize("head", HEADS)
def test_an_answer_is_its_slice(tmp_path, kind, head):
    chosen = HEADS[head] | {"window": 32, "max_answer_tokens": 6}
    width = (tag if "tag" in head else span).outputs(Settings(**chosen))
    seen = []

    def noise(inputs):
        return np.random.default_rng(inputs.ids.tolist()).normal(0, 3, (len(inputs.ids), width))

    reader = tiny.scripted_reader(tmp_path, noise, kind, chosen, always_answer=True)

    @settings(derandomize=True, max_examples=25, deadline=None, database=None)
    @given(TEXTS)
    def holds(text):
        for answer in reader.ask("what", text, top_k=5):
            edges = [edge for fragment in answer.spans for edge in fragment]
            assert edges == sorted(edges) and edges[0] >= 0 and edges[-1] <= len(text)
            pieces = [text[start:end] for start, end in answer.spans]
            assert answer.text == " ".join(pieces)
            assert all(piece and piece == piece.strip() for piece in pieces)
            seen.append(answer)

    holds()
    assert len(seen) > 20

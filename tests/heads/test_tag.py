"""Gold mentions, turned into targets and then into perfect logits, decode to themselves."""

import random
from itertools import pairwise

import numpy as np
import pytest
import tiny

from spanread import Example
from spanread.heads.tag import decoding as tag
from spanread.models.settings import Settings

SETTINGS = {
    "head": "tag",
    "window": 24,
    "overlap": 6,
    "max_answer_tokens": 4,
    "link_reach": 40,
    "trims": True,
    "whole_words": False,
}


def perfect_reader(path, kind, text, mentions, questions=("a", "b")):
    settings = SETTINGS | {"questions": questions}
    folder = tiny.scripted_folder(path, kind, **settings)
    tokens = folder.tokenizer(text)
    rows = np.zeros((len(tokens), tag.outputs(Settings(**settings))))
    rows[:, tag.SHARED :] = -9
    pieces, links = tag.pieces(tokens, mentions)
    for piece in pieces:
        first, last = piece.tokens[0], piece.tokens[-1]
        rows[piece.tokens, tag.column(0, tag.INSIDE)] = rows[first, tag.column(0, tag.BEGINS)] = 9
        rows[first, tag.TRIM_START.start + piece.trim_start] = rows[
            last, tag.TRIM_END.start + piece.trim_end
        ] = 9
    for n, (a, b) in enumerate(links):
        rows[pieces[a].tokens[-1], tag.LINK_FROM.start + n] = rows[
            pieces[b].tokens[0], tag.LINK_TO.start + n
        ] = 9
    windows = iter(folder.windowing().windows(None, [tokens]))
    return tiny.scripted_reader(
        path, lambda _: np.pad(rows[next(windows).stretch], [(1, 1), (0, 0)]), kind, settings
    )


@pytest.mark.parametrize(
    ("text", "mentions"),
    [
        ("no fever or chills", [[(0, 8)], [(0, 2), (12, 18)]]),
        ("red or blue key", [[(0, 3), (12, 15)], [(7, 15)]]),
        ("仓库位于青石镇东侧。", [[(4, 7)], [(7, 9)]]),
        ("Tin", [[(0, 3)]]),
        ("the fever chills", [[(5, 8)], [(10, 15)]]),
        ("the  north \n pier gate" + " filler" * 60 + " key", [[(5, 446)]]),
    ],
    ids=["shared start", "shared end", "touching", "whole text", "inside tokens", "across windows"],
)
def test_mentions_survive(tmp_path, kind, text, mentions):
    assert sorted(
        a.spans for a in perfect_reader(tmp_path, kind, text, mentions).ask("a", text)
    ) == sorted(mentions)


def test_random_mentions_survive(tmp_path, kind):
    rng = random.Random(0)
    for _ in range(25):
        words = rng.choices([*tiny.WORDS, "Café", "青石", "42"], k=rng.randint(8, 60))
        text, starts = " ".join(words), np.cumsum([0, *(len(w) + 1 for w in words)]).tolist()
        cuts = sorted(rng.sample(range(len(starts)), 6))
        mentions = [[(starts[a], starts[b] - 1)] for a, b in pairwise(cuts) if rng.random() < 0.7]
        answers = perfect_reader(tmp_path, kind, text, mentions).ask("a", text)
        assert sorted(a.spans for a in answers) == mentions


def test_a_fixed_set_reads_each_window_once_for_all_its_questions(tmp_path):
    text = "tea " + "filler " * 3000
    reader = perfect_reader(tmp_path, "wordpiece", text, [[(0, 3)]])
    predictions = list(reader.predict([Example(question=q, context=text) for q in "baAb"]))
    assert [[a.text for a in p.answers] for p in predictions] == [[], ["tea"], ["tea"], []]
    assert sum(map(len, reader.runtime.batches)) == len(
        reader.folder.windowing().windows(None, [reader.folder.tokenizer(text)])
    )


def test_a_tangle_of_links_gives_few_paths_that_hold_every_piece():
    paths = list(tag._paths([list(range(n + 1, 60)) for n in range(60)]))
    assert len(paths) < 1000
    assert {piece for path in paths for piece in path} == set(range(60))

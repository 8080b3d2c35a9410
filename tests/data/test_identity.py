import random

from spanread import Document, Example, evaluate
from spanread.data.identity import disjoint, document_keys, hashes, linked_hashes
from spanread.data.splitting import assign_folds, split


def example(text, group=None, **fields):
    return Example(question="?", context=text, group=group, **fields)


def test_marks_are_those_that_model_folders_store():
    assert hashes([example("The Ｋey\n北京", "note-7")]) == {"af20f372dd31f38d", "6a99d0662b2142fe"}


def test_copies_and_chains_of_them_are_one_document():
    examples = [example("Tin ore"), example("TIN\u00a0ORE", "g"), example("lead", "g")]
    examples += [example("zinc"), example("", documents=(Document("iron"), Document("Lead")))]
    assert document_keys(examples) == [0, 0, 0, 1, 0]
    known = hashes([example("tin  ore")])
    assert disjoint(examples, known) == [examples[3]]
    assert linked_hashes(examples, known) == hashes(examples) - hashes([examples[3]])


def test_splits_folds_leak_checks_and_the_bootstrap_agree():
    rng = random.Random(0)
    for seed in range(10):
        examples = [
            example(
                rng.choice(["Tin {}", "tin\n{}"]).format(rng.randrange(60)),
                rng.choice([None, None, None, str(rng.randrange(30))]),
                id=str(n),
                answers=[],
            )
            for n in range(80)
        ]
        keys = document_keys(examples)
        train, dev = split(examples, 0.3, seed)
        assert dev and disjoint(examples, hashes(train)) == dev
        assert len(set(zip(keys, assign_folds(examples, 3, seed), strict=True))) == len(set(keys))
        assert evaluate(examples, {"0": ""}, resamples=0).documents == len(set(keys))

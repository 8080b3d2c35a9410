import pytest
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu import corpus_bleu

from spanread import Answer, DataError, Example, Prediction
from spanread.metrics import score

CHINESE = "仓库位于青石镇东侧。"


def scored(metric, *rows, context="", multi=False):
    """Score rows of gold texts and predicted texts; None is a failed prediction."""
    examples = [
        Example(question="?", context=context, answers=list(map(Answer, golds)), multi=multi)
        for golds, _ in rows
    ]
    predictions = [
        Prediction("", error="broke") if found is None else Prediction("", list(map(Answer, found)))
        for _, found in rows
    ]
    return score(examples, predictions, metric)


@pytest.mark.parametrize(
    ("golds", "found", "exact", "f1"),
    [
        (["The Old Lowick"], ["old  lowick."], 100, 100),
        (["north pier", "north pier gate"], ["pier gate"], 0, 80),
        (["well-known"], ["well known"], 0, 0),
        (["“tin”"], ["tin"], 0, 0),
        (["theatre"], ["atre"], 0, 0),
        (["tin"], ["lead", "tin"], 0, 0),
        (["tin"], [], 0, 0),
        ([], [], 100, 100),
        ([], ["tin"], 0, 0),
        ([], ["the."], 100, 100),
        ([".", "tin"], [], 0, 0),
        (["."], [], 100, 100),
        ([], None, 0, 0),
    ],
)
def test_squad(golds, found, exact, f1):
    scores = scored("squad", (golds, found))
    assert (scores["exact_match"], scores["f1"]) == pytest.approx((exact, f1))


def test_words_are_counted_as_a_bag():
    scores = scored("squad", (["x b b c"], ["b b b d e"]))
    assert (scores["precision"], scores["recall"]) == pytest.approx((40, 50))
    assert scores["f1"] == pytest.approx(400 / 9)


def test_answerable_and_unanswerable_are_scored_apart():
    scores = scored("squad", (["old tin"], ["tin"]), ([], []), ([], ["tin"]))
    assert scores["answerable_f1"] == pytest.approx(200 / 3)
    assert (scores["answerable_exact_match"], scores["unanswerable_exact_match"]) == (0, 50)
    assert "unanswerable_exact_match" not in scored("squad", (["tin"], ["tin"]))


def test_answers_that_are_all_wanted_are_not_alternatives():
    assert scored("squad", (["tin", "lead"], ["tin"]), multi=True)["f1"] == pytest.approx(200 / 3)


@pytest.mark.parametrize(
    ("golds", "found", "exact", "f1"),
    [
        (["青石镇"], ["青石"], 0, 80),
        (["青石镇"], ["青石镇。"], 100, 100),
        (["青石镇"], ["镇石青"], 0, 100 / 3),
        (["青石镇东侧"], ["青石东侧"], 0, 400 / 9),
        (["青石镇"], ["青石镇…"], 0, 600 / 7),
        (["Old Lowick镇"], ["lowick镇"], 0, 80),
        (["1,200米(约)"], ["1,200米"], 0, 400 / 7),
        (["F-16战机"], ["f16战机"], 100, 100),
        (["Ltd. 公司"], ["ltd. 公司"], 100, 100),
        (["tin. lead"], ["tin"], 0, 50),
        (["Dr. Tin"], ["tin"], 0, 200 / 3),
        (["。"], [], 100, 0),
        ([], [], 100, 100),
        ([], ["青石镇"], 0, 0),
        (["青石镇"], [], 0, 0),
    ],
)
def test_chinese_gets_cmrc(golds, found, exact, f1):
    scores = scored(None, (golds, found), context=CHINESE)
    assert (scores["exact_match"], scores["f1"]) == pytest.approx((exact, f1))


def test_cmrc_finds_runs_in_long_repetitive_answers():
    assert scored("cmrc", (["东" + "青石" * 150], ["西" + "青石" * 150]))["f1"] > 99


@pytest.mark.parametrize(
    ("golds", "found", "exact", "partial"),
    [
        (["Tin", "lead"], ["the tin", " tin", "Lead."], 100, 100),
        (["tin", "gold"], ["tin"], 200 / 3, 200 / 3),
        (["pier gate"], ["pier"], 0, 800 / 13),
        ([], [], 100, 100),
        ([], [""], 0, 100),
        ([], ["tin"], 0, 0),
        (["tin"], [], 0, 0),
        (["tin"], ["tin", "."], 200 / 3, 200 / 3),
        ([], None, 0, 0),
    ],
)
@pytest.mark.parametrize("multi", [True, False])
def test_multispan(golds, found, exact, partial, multi):
    scores = scored("multispan", (golds, found), multi=multi)
    assert (scores["exact_f1"], scores["partial_f1"]) == pytest.approx((exact, partial))


def test_multispan_is_micro_averaged_and_an_empty_set_is_one_item():
    scores = scored("multispan", (["x", "y", "z"], ["x"]), ([], []), multi=True)
    assert (scores["exact_precision"], scores["exact_recall"]) == (100, 50)


def test_multispan_keeps_alternatives_in_mixed_data():
    golds = [Answer("tin"), Answer("gold")]
    examples = [Example(question="?", answers=golds, multi=multi) for multi in (True, False)]
    predictions = [Prediction("", golds), Prediction("", golds[1:])]
    assert score(examples, predictions, "multispan")["exact_f1"] == 100


PAIRS = [
    ("The café stands by the north pier gate.", "A café by the north pier gate"),
    ("Box 12 holds the brass key", "the brass key is in box 12"),
]


def test_rouge_is_the_mean_of_the_librarys_scores():
    scores = scored("rouge", *[([gold], [found]) for gold, found in PAIRS])
    library = [RougeScorer(list(scores)).score(*pair) for pair in PAIRS]
    assert scores == pytest.approx({k: 50 * sum(s[k].fmeasure for s in library) for k in scores})


def test_rouge_reads_chinese():
    scores = scored("rouge", (["青石镇"], ["青石"]), context=CHINESE)
    assert scores == pytest.approx({"rouge1": 80, "rouge2": 200 / 3, "rougeL": 80})


def test_rouge_credits_a_right_abstention():
    assert scored("rouge", ([], []), ([], ["tin"]), ([], None), (["tin"], []))["rougeL"] == 25


@pytest.mark.parametrize(
    ("pairs", "context", "tokenizer"),
    [(PAIRS, "", "13a"), ([("仓库位于青石镇东侧", "位于青石镇西侧")], CHINESE, "zh")],
)
def test_bleu_is_the_librarys_corpus_score(pairs, context, tokenizer):
    golds, found = zip(*pairs, strict=True)
    expected = corpus_bleu(found, [golds], tokenize=tokenizer).score
    scores = scored("bleu", *[([g], [f]) for g, f in pairs], context=context)
    assert 0 < scores["bleu"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("answers", "right"),
    [
        ([Answer("milk", choice=1)], 100),
        ([Answer("", choice=1)], 100),
        ([Answer("", [(0, 2)], choice=1)], 100),
        ([Answer(" milk")], 100),
        ([Answer("tea"), Answer("milk")], 0),
        ([Answer("", choice=7)], 0),
        ([], 0),
    ],
)
def test_accuracy(answers, right):
    example = Example(question="?", choices=["tea", "milk"], label=1)
    assert score([example], [Prediction("", answers)]) == {"accuracy": right}


def test_unlabelled_examples_are_left_out_and_named(caplog):
    examples = [Example(id="a", question="?", answers=[]), Example(id="b", question="?")]
    scores = score(examples, [Prediction("a"), Prediction("b", [Answer("tin")])])
    assert scores["f1"] == 100
    assert "Unlabelled examples, left out: 1 ('b')" in caplog.text


@pytest.mark.parametrize(
    ("example", "count", "metric", "message"),
    [
        (Example(question="?", answers=[]), 2, None, "1 examples and 2 predictions"),
        (Example(question="?", answers=[]), 1, "f1", "Choose from: squad"),
        (Example(question="?", answers=[]), 1, "accuracy", "with choices"),
        (Example(question="?", choices=["x", "y"], label=0), 1, "squad", "without choices"),
        (Example(question="?"), 1, None, "has a gold answer"),
    ],
)
def test_what_cannot_be_scored_is_refused(example, count, metric, message):
    with pytest.raises(DataError, match=message):
        score([example], [Prediction("")] * count, metric)


def test_a_predicted_value_counts_though_its_words_are_given_only_as_spans():
    gold = [Answer("2006-04-03", value="2006-04-03")]
    example = Example(question="When?", context="On the third.", answers=gold, type="date")
    found = Answer("", [(3, 12)], value="2006-04-03")
    assert score([example], [Prediction("", [found])])["f1"] == 100

"""Whether a text is in English or Chinese, which decides the model that reads it."""

from functools import cache, lru_cache
from typing import Any

import regex

from spanread.text.scripts import mostly_latin, sample

# Common English words that are not also common in another language of the Latin script.
_ENGLISH = frozenset(
    "the and that with this from which what who whom whose when where why how does did has have "  # noqa: SIM905
    "been were are you they his she its it shall would should there their not of".split()
)
FUNCTION_WORDS = _ENGLISH | set(
    "a an as at be by do for had he i if in is no on or s to was we will yes".split()  # noqa: SIM905
)
# Each run of another script counts as one word, as a name does, and each mark of Chinese grammar.
_FOREIGN = regex.compile(
    r"[的是了吗么哪谁，。？]|[\p{L}--[\p{Latin}\p{Common}的是了吗么哪谁]]+", regex.V1
)
# Names, codes and addresses look alike in every language.
_PLAIN_WORD = regex.compile(r"(?<![\w.@/-])[\p{Ll}&&\p{Latin}]{2,}(?![\w@/-]|\.\w)", regex.V1)
_ENGLISH_SHARE, _COMMON_SHARE, _FEWEST_WORDS, _UNLIKELY = 0.05, 0.2, 3, 0.01

_HAN, _LATIN_WORD = regex.compile(r"\p{Han}"), regex.compile(r"\p{Latin}+")
_OTHER_LETTER = regex.compile(r"[\p{L}--[\p{Han}\p{Latin}\p{Greek}\p{Common}]]", regex.V1)
_CHINESE_GRAMMAR = regex.compile("[的是这這们們么麼吗嗎哪谁为，]")
_JAPANESE_OR_KOREAN_GRAMMAR = regex.compile("[のはをにがでとか은는이가을를의에]")


def is_chinese(text: str) -> bool:
    """Whether a text is Chinese, in either script. It may be full of English terms.

    Japanese shares its characters, and Chinese quotes Japanese names, so grammar tells them apart.
    """
    text = sample(text, 4000)
    han, others = len(_HAN.findall(text)), len(_OTHER_LETTER.findall(text))
    if not han or len(_LATIN_WORD.findall(text)) > 4 * han or others > 2 * han:
        return False
    grammar = len(_CHINESE_GRAMMAR.findall(text)) - len(_JAPANESE_OR_KOREAN_GRAMMAR.findall(text))
    return others <= han / 20 or grammar > 0


def is_english(text: str, english: str = "") -> bool:
    """False only on evidence: a list of names or numbers is taken to be English.

    So is a text that shares a third of its ordinary words with one that is known to be `english`.
    """
    text = sample(text, 4000)
    if _is_in_another_script(text):
        return False
    if not (doubtful := _doubtful_words(text)):
        return True
    known = set(_PLAIN_WORD.findall(sample(english, 4000)))
    return 3 * sum(word in known for word in doubtful) >= len(doubtful) or _identified(doubtful)


@lru_cache(maxsize=256)
def _is_in_another_script(text: str) -> bool:
    return not mostly_latin(text) and len(_FOREIGN.findall(text)) > len(_PLAIN_WORD.findall(text))


@lru_cache(maxsize=256)
def _doubtful_words(text: str) -> tuple[str, ...]:
    """The words that may be another language's. There are none if the text is plainly English."""
    words = text.lower().split()
    for common, share in ((_ENGLISH, _ENGLISH_SHARE), (FUNCTION_WORDS, _COMMON_SHARE)):
        if sum(map(common.__contains__, words)) >= share * len(words):
            return ()
    plain = _PLAIN_WORD.findall(text)
    # Sentences in other languages have accents or short words. A list of English nouns has neither.
    accented, short = not all(map(str.isascii, plain)), sum(len(word) < 4 for word in plain)
    like_a_sentence = len(set(plain)) >= _FEWEST_WORDS and short >= 0.1 * len(plain)
    if not (accented or like_a_sentence) or len(plain) < _COMMON_SHARE * len(words):
        return ()
    return tuple(plain)


@lru_cache(maxsize=256)
def _identified(plain: tuple[str, ...]) -> bool:
    """Whether a language identifier takes some words for English, or is unsure."""
    probabilities = dict(_identifier().rank(" ".join(plain)))
    return bool(probabilities["en"] > _UNLIKELY or max(probabilities.values()) < 0.4)


@cache
def _identifier() -> Any:
    """It takes most of a second and 100 MB to load, which plain English text never pays."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)

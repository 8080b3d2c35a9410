"""Which default span model reads an example, by the languages of its question and texts."""

from weakref import WeakKeyDictionary

from spanread.models.hub import CHINESE_MODEL
from spanread.records import Document, Example
from spanread.text.languages import is_chinese, is_english

MULTILINGUAL_MODEL = "deepset/xlm-roberta-base-squad2"
_english: WeakKeyDictionary[Document, bool] = WeakKeyDictionary()


def other_models() -> list[str]:
    """The default models for languages other than English."""
    return [CHINESE_MODEL, MULTILINGUAL_MODEL]


def language_of(example: Example) -> str:
    """The name of the group of languages that one default model reads."""
    return {None: "English", CHINESE_MODEL: "Chinese"}.get(model_for_language(example), "other")


def model_for_language(example: Example) -> str | None:
    """The model for an example that is not all in English, and None for one that is.

    The Chinese model takes a Chinese question about Chinese texts, among which some may be English.
    """
    texts = [document.text for document in example.sources]
    others = [document.text for document in example.sources if not _is_english(document)]
    if not others and is_english(example.question, *texts[:1]):
        return None
    lone_term = example.question.isascii() and len(example.question.split()) == 1  # Such as "CPU?"
    asked = lone_term or is_chinese(example.question)
    chinese = asked and all(map(is_chinese, others)) and any(map(is_chinese, texts))
    return CHINESE_MODEL if chinese else MULTILINGUAL_MODEL


def _is_english(document: Document) -> bool:
    """This is kept for each document, since a collection is asked many questions."""
    if (known := _english.get(document)) is None:
        known = _english[document] = is_english(document.text)
    return known

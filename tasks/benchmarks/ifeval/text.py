"""Splits a reply into sentences and words, and identifies its language."""

import re
from functools import cache, lru_cache
from typing import Any

from harness import import_extra

_SENTENCE_END = re.compile(
    r"""
    (?P<word> (?<! [\w.] ) [\w.]*? )?
    (?<! [.!?] ) (?P<mark> [.!?]++ ) ["'”’)\]*]*+
    (?= \s+ (?P<next> \S ) )
    """,
    re.VERBOSE,
)
_ABBREVIATION = re.compile(r"[A-Z]|(?i:mrs?|ms|dr|prof|st|jr|sr|vs|inc|corp|ltd|(?:[a-z]\.)+[a-z])")
_WORD = re.compile(r"\w+")
_COMPOUND_WORD = re.compile(r"\w+(?:[-./]\w+)*")
_LANGUAGE_CACHE_SIZE = 64
# The data's languages and other common ones. Without this restriction, a short English text is
# often identified as a rare related language.
LANGUAGE_CODES = (
    "ar", "bg", "bn", "de", "en", "es", "fa", "fi", "fr", "gu", "he", "hi", "id", "it", "ja", "kn",
    "ko", "ml", "mr", "ne", "nl", "pa", "pl", "pt", "ru", "sw", "ta", "te", "th", "tr", "uk", "ur",
    "vi", "zh",
)  # fmt: skip


def count_sentences(text: str) -> int:
    """Count sentences. The period of an abbreviation, an initial or an ellipsis ends none."""
    return 1 + sum(map(_is_sentence_end, _SENTENCE_END.finditer(text)))


def _is_sentence_end(match: re.Match[str]) -> bool:
    if match["mark"] != ".":
        return not match["mark"].endswith("..")
    word = match["word"] or ""
    if word.isdigit():
        return not match["next"].islower()
    return not _ABBREVIATION.fullmatch(word)


def count_words(text: str) -> int:
    return len(_WORD.findall(text))


def count_capital_words(text: str) -> int:
    return sum(word.isupper() for word in _COMPOUND_WORD.findall(text))


@lru_cache(maxsize=_LANGUAGE_CACHE_SIZE)  # the four scorers check the same reply
def detect_language(text: str) -> str:
    """Return the ISO 639-1 code of the most probable language of `text`."""
    language, _ = _load_identifier().classify(text.lower())
    return str(language)


@cache
def _load_identifier() -> Any:
    module = import_extra("py3langid.langid", "ifeval")
    identifier = module.LanguageIdentifier.from_model_file(module.MODEL_FILE)
    identifier.set_languages(LANGUAGE_CODES)
    return identifier

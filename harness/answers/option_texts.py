"""Identify an option by its text, in a reply that gives no letter."""

import re
from collections.abc import Mapping
from functools import lru_cache

from harness.answers.number_selection import (
    is_operand,
    select_marked_numeral,
    select_unmarked_numeral,
)
from harness.answers.numerals import find_numerals, parse_numeral
from harness.answers.phrases import PhraseMatcher, is_enumeration, normalize_label
from harness.answers.prose import (
    get_prefix,
    list_sentence_variants,
    normalize_text,
    remove_subordinate_clauses,
)

_INPUT_PREFIX = re.compile(r"\b(?:by|from|with|\w+ing|take|add|subtract|multiply|divide) \W?$")
_PREDICATE_PREFIX = re.compile(r"(?:(?<!which )\b(?:is|are|be)|:) (?:the |an? )?$")
_CLAUSE_END = re.compile(r" ?(?:[,.;(]|$)")

_build_matcher = lru_cache(maxsize=64)(PhraseMatcher)


def match_option_text(text: str, options: Mapping[str, str]) -> str | None:
    """Return the letter of the only option whose text equals all of `text`, or None."""
    key = normalize_text(text)
    letters = [letter for letter, option in options.items() if normalize_text(option) == key]
    return letters[0] if key and len(letters) == 1 else None


def find_marked_option(answer: str, options: Mapping[str, str]) -> str | None:
    """Return the letter of the first option that a marked answer names, or None."""
    numerals = find_numerals(answer)
    result = parse_numeral(select_marked_numeral(numerals)) if numerals else None
    mentions = _find_mentions(answer, options, result)
    if not mentions or is_enumeration(mentions[:2]):
        return None
    return _get_letter(mentions[0], options)


def find_concluded_option(sentence: str, options: Mapping[str, str], question: str) -> str | None:
    """Return the letter of the last option that an unmarked conclusion names, or None."""
    for passage in list_sentence_variants(sentence):
        numerals = find_numerals(passage)
        result = parse_numeral(select_unmarked_numeral(numerals, question)) if numerals else None
        if mentions := _find_mentions(passage, options, result):
            return None if is_enumeration(mentions[-2:]) else _get_letter(mentions[-1], options)
    return None


def find_asserted_option(sentence: str, options: Mapping[str, str]) -> str | None:
    """Return the letter of the option in "The best conductor is copper", or None.

    Numeric options are excluded, because intermediate results are stated in the same form.
    """
    mentions = _find_mentions(remove_subordinate_clauses(sentence), options, result=None)
    if len(mentions) != 1:
        return None
    (mention,) = mentions
    is_predicate = _PREDICATE_PREFIX.search(get_prefix(mention))
    if is_predicate and _CLAUSE_END.match(mention.string, mention.end()):
        return _get_letter(mention, options)
    return None


def _find_mentions(
    text: str, options: Mapping[str, str], result: str | None
) -> list[re.Match[str]]:
    """Return mentions of option texts. One with numbers must contain the value `result`."""
    matcher = _build_matcher(tuple(map(normalize_label, options.values())))
    return [mention for mention in matcher.find_mentions(text) if _is_result(mention, result)]


def _is_result(mention: re.Match[str], result: str | None) -> bool:
    values = [parse_numeral(numeral) for numeral in find_numerals(mention[0])]
    if not values:
        return True
    is_input = is_operand(mention) or _INPUT_PREFIX.search(get_prefix(mention))
    return result in values and not is_input


def _get_letter(mention: re.Match[str], options: Mapping[str, str]) -> str | None:
    letters = [letter for letter, text in options.items() if normalize_label(text) == mention[0]]
    return letters[0] if len(letters) == 1 else None

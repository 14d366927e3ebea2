"""Infer the `answer` key from the gold column's values."""

import re
from collections.abc import Sequence
from typing import Any

from harness.answers.number import NumberReader
from harness.tables.row import format_cell
from harness.taskfile.choices import find_lettered_options
from harness.taskfile.inference import column_names as names
from harness.taskfile.inference.columns import Column
from harness.taskfile.spec import AnswerKind

_MAX_CLASS_COUNT = 200  # in a column named like `label`
_MAX_UNNAMED_CLASS_COUNT = 10  # in any other column
_MAX_EXACT_MATCH_WORD_COUNT = 10  # a reply is unlikely to match a longer gold word for word
_MAX_SENTENCE_WORD_COUNT = 3  # the same, for a gold that is named like a free-form reply
_MIN_LATEX_SHARE = 0.1
_OPTION_LETTER = re.compile(r"\(?[A-J]\)?")
_LATEX_COMMAND = re.compile(r"\\[A-Za-z]{2}")
_BINARY_LABELS = frozenset(["yes", "no", "true", "false"])
_FREE_FORM_WORDS = frozenset(["best", "response", "completion"])


def infer_answer_kind(gold: Column, prompt: Sequence[Column]) -> AnswerKind:
    """Return the kind of answer for a task without an options column."""
    if gold.is_mostly(_is_json_object):
        return "json"
    if _has_lettered_options(gold, prompt):
        return "choice"
    is_list = gold.is_mostly(lambda value: isinstance(value, list))
    is_class_name = bool(gold.words & {"label", *names.CLASS_NAMES})
    if is_class_name and not is_list and _has_few_values(gold, _MAX_CLASS_COUNT):
        return "label"
    if _is_math(gold):
        return "math"
    if gold.is_mostly(lambda value: _is_number(_get_first_gold(value))):
        return "number"
    if not is_list and _is_closed_set(gold):
        return "label"
    is_free_form = bool(gold.words & _FREE_FORM_WORDS)
    max_word_count = _MAX_SENTENCE_WORD_COUNT if is_free_form else _MAX_EXACT_MATCH_WORD_COUNT
    is_long = gold.is_mostly(lambda value: len(_get_first_gold(value).split()) > max_word_count)
    return "judge" if is_long else "text"


def _get_first_gold(value: Any) -> str:
    return format_cell(value[0] if isinstance(value, list) else value).strip()


def _is_json_object(value: Any) -> bool:
    return _get_first_gold(value).startswith('{"')


def _has_lettered_options(gold: Column, prompt: Sequence[Column]) -> bool:
    if not gold.is_mostly(lambda value: _OPTION_LETTER.fullmatch(format_cell(value).upper())):
        return False
    return any(
        column.words & names.OPTION_LIST_WORDS
        or column.is_mostly(lambda value: find_lettered_options(format_cell(value)))
        for column in prompt
    )


def _is_math(gold: Column) -> bool:
    if gold.is_mostly(lambda value: "\\boxed" in format_cell(value)):
        return True
    short_texts = [text for text in gold.texts if len(text.split()) <= _MAX_EXACT_MATCH_WORD_COUNT]
    latex_count = sum(bool(_LATEX_COMMAND.search(text)) for text in short_texts)
    is_list = gold.is_mostly(lambda value: isinstance(value, list))
    return not is_list and latex_count > _MIN_LATEX_SHARE * len(gold.texts)


def _is_number(text: str) -> bool:
    try:
        NumberReader().parse_gold(text)
    except ValueError:
        return False
    return "####" in text or not re.match(r"[^\W\d]{2}", text)


def _get_distinct_texts(gold: Column) -> set[str]:
    return {text.casefold() for text in gold.texts if text}


def _has_few_values(gold: Column, max_count: int) -> bool:
    distinct_count = len(_get_distinct_texts(gold))
    max_count = min(max_count, max(len(gold.texts) // 2, _MAX_UNNAMED_CLASS_COUNT))
    return 2 <= distinct_count <= max_count and not gold.is_prose()


def _is_closed_set(gold: Column) -> bool:
    """Match a few recurring words. Listing any other golds in the prompt would reveal them."""
    distinct_texts = _get_distinct_texts(gold)
    if not 2 <= len(distinct_texts) <= _MAX_UNNAMED_CLASS_COUNT:
        return False
    if distinct_texts <= _BINARY_LABELS or all(map(_OPTION_LETTER.fullmatch, gold.texts)):
        return True
    are_words = all(text[0].isalpha() and len(text.split()) <= 2 for text in distinct_texts)
    return are_words and len(gold.texts) >= 3 * len(distinct_texts)

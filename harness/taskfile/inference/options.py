"""Find the options of multiple-choice questions, and how the gold refers to them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from string import ascii_lowercase
from typing import Any

from harness.tables.row import format_cell
from harness.taskfile.choices import parse_options
from harness.taskfile.inference import column_names
from harness.taskfile.inference.columns import Column

_OPTION_NUMBER = re.compile(r"\d{1,2}")


@dataclass
class OptionSet:
    """The options of every row.

    Attributes:
        columns: The columns that hold them.
        expressions: The template expressions for the `choices` key.
        texts_by_row: Each row's options.
        gold_expression: The gold, if the options themselves mark the correct one.
        label_expression: The list of the options' labels, if they have their own.
        first_number: The number of the first option, by the data's convention.
    """

    columns: list[Column]
    expressions: list[str]
    texts_by_row: list[list[str]]
    gold_expression: str | None = None
    label_expression: str | None = None
    first_number: int = 0


def find_options(columns: Sequence[Column]) -> OptionSet | None:
    """Return the options, whether they are in one column or in a column each."""
    for column in columns:
        if options := _parse_scored_options(column) or _parse_option_list(column):
            return options
    return _find_option_columns(columns)


def find_distractors(columns: Sequence[Column], gold: Column) -> OptionSet | None:
    """Return the gold and the `distractor1`, `distractor2`, ... columns as options."""
    distractors = [
        column for column in columns if column_names.DISTRACTOR_NAME.fullmatch(column.name)
    ]
    if not distractors:
        return None
    options = combine_option_columns([gold, *distractors])
    options.gold_expression = "0 | letter"
    return options


def combine_option_columns(columns: list[Column], first_number: int = 1) -> OptionSet:
    """Return the options of a table that has one column for each."""
    expressions = [column.expression for column in columns]
    texts_by_row = [
        list(texts) for texts in zip(*(column.texts for column in columns), strict=True)
    ]
    return OptionSet(columns, expressions, texts_by_row, first_number=first_number)


def infer_gold_expression(gold: Column, options: OptionSet) -> str:
    """Return the expression that converts `gold` to an option's letter or text."""
    pairs = zip(gold.texts, options.texts_by_row, strict=True)
    number_count = sum(text.isdecimal() for text in gold.texts)
    if number_count == 0 or all(text in option_texts for text, option_texts in pairs):
        return gold.path
    if options.label_expression and gold.is_mostly(lambda value: isinstance(value, str)):
        return f"{options.label_expression}.index({gold.path}) | letter"
    if not gold.is_mostly(lambda value: _OPTION_NUMBER.fullmatch(format_cell(value))):
        return gold.path
    numbers = {int(text) for text in gold.texts if _OPTION_NUMBER.fullmatch(text)}
    option_count = max(map(len, options.texts_by_row))
    starts_at_one = 0 not in numbers and (options.first_number == 1 or option_count in numbers)
    return f"{gold.path} | letter(1)" if starts_at_one else f"{gold.path} | letter"


def _parse_scored_options(column: Column) -> OptionSet | None:
    """Parse `{"Paris": 1, "Rome": 0}`, in which the keys are options and 1 marks a correct one."""

    def is_score_map(value: Any) -> bool:
        scores = list(value.values()) if isinstance(value, dict) else []
        return 0 in scores and 1 in scores and all(score in (0, 1) for score in scores)

    if not (column.words & {"target", "targets", "scores", "choices", "options"}):
        return None
    if not all(map(is_score_map, column.values)):
        return None
    path = column.path
    return OptionSet(
        [column],
        [f"{path} | list"],
        [list(value) for value in column.values],
        gold_expression=f"{path} | items | selectattr('1') | map('first') | list",
    )


def _find_option_key(column: Column, keys: tuple[str, ...]) -> str | None:
    """Return the first of `keys` that the options have, if they are a list of objects."""
    for key in keys:
        if column.is_mostly(partial(_is_list_of_objects, key=key)):
            return key
    return None


def _parse_option_list(column: Column) -> OptionSet | None:
    if not column.words & column_names.OPTION_LIST_WORDS:
        return None
    path = column.path
    if text_key := _find_option_key(column, ("text", "value", "content", "option")):
        cells = column.list_element_fields(text_key)
        options = _create_option_list(column, f"{path} | map(attribute='{text_key}') | list", cells)
        if label_key := _find_option_key(column, ("label", "key", "letter", "id")):
            options.label_expression = f"({path} | map(attribute='{label_key}') | list)"
        return options
    if not column.is_mostly(lambda value: len(parse_options(value)) > 1):
        return None
    options = _create_option_list(column, path, [parse_options(value) for value in column.values])
    if column.is_mostly(lambda value: isinstance(value, dict) and "label" in value):
        options.label_expression = f"{path}.label"
    return options


def _create_option_list(column: Column, expression: str, cells: list[list[Any]]) -> OptionSet:
    texts_by_row = [[format_cell(option).strip() for option in cell] for cell in cells]
    return OptionSet([column], [expression], texts_by_row)


def _is_list_of_objects(value: Any, key: str) -> bool:
    return isinstance(value, list) and all(
        isinstance(element, dict) and key in element for element in value
    )


def _find_option_columns(columns: Sequence[Column]) -> OptionSet | None:
    """Find a consecutive series such as `a, b, c` or `option1, option2`."""
    series_by_prefix: dict[str, dict[int, Column]] = defaultdict(dict)
    for column in columns:
        if match := column_names.OPTION_NAME.fullmatch(column.name):
            position = match["position"]
            number = int(position) if position.isdecimal() else ascii_lowercase.index(position) + 1
            series_by_prefix[match["prefix"]][number] = column
    for series in series_by_prefix.values():
        first_number = min(series)
        is_consecutive = first_number <= 1 and max(series) - first_number + 1 == len(series)
        # The question and the gold need a column each.
        if is_consecutive and 2 <= len(series) <= len(columns) - 2:
            return combine_option_columns([series[key] for key in sorted(series)], first_number)
    return None

"""Searches the items' fields for a condition that the systematic failures share."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import batched
from math import ceil, isfinite
from typing import Any, NamedTuple

from harness.analysis.distributions import ALPHA, compute_hypergeometric_tail
from harness.results.votes import Pattern

_MAX_BIN_COUNT = 60
_MIN_MATCHING_ITEMS = 3
_MIN_FAILURE_COUNT = 2
_MIN_NUMERIC_SHARE = 0.9
_MAX_CATEGORY_LENGTH = 40  # a longer value is free text
_MAX_SEARCHED_TEXT_LENGTH = 2000
_WORD = re.compile(r"\w+")

# A field's value in each item, with whether the item fails systematically.
type _Column = list[tuple[Any, bool]]


class _Condition(NamedTuple):
    description: str
    item_count: int
    failure_count: int


def find_pattern(items: Iterable[tuple[Mapping[str, Any], bool]]) -> Pattern | None:
    """Return the most significant condition, if it is significant after Bonferroni's correction.

    Args:
        items: Each item's fields, with whether the item fails systematically.
    """
    columns: dict[str, _Column] = defaultdict(list)
    item_count = 0
    failure_count = 0
    for fields, is_failure in items:
        item_count += 1
        failure_count += is_failure
        for name, value in fields.items():
            if isinstance(value, str | int | float):
                columns[name].append((value, is_failure))
    if failure_count < _MIN_FAILURE_COUNT:
        return None
    conditions = [
        condition
        for name, column in columns.items()
        for condition in _iter_conditions(name, column)
        if _MIN_MATCHING_ITEMS <= condition.item_count < item_count
    ]
    return _select_pattern(conditions, failure_count, item_count)


def _select_pattern(
    conditions: list[_Condition], failure_count: int, item_count: int
) -> Pattern | None:
    def compute_rank(condition: _Condition) -> tuple[float, float]:
        p_value = compute_hypergeometric_tail(
            condition.failure_count, condition.item_count, failure_count, item_count
        )
        failure_rate = condition.failure_count / condition.item_count
        return p_value, -failure_rate

    above_average_conditions = [
        condition
        for condition in conditions
        if condition.failure_count * item_count > condition.item_count * failure_count
    ]
    if not above_average_conditions:
        return None
    best_condition = min(above_average_conditions, key=compute_rank)
    p_value, _ = compute_rank(best_condition)
    corrected_p_value = p_value * len(conditions)
    if corrected_p_value > ALPHA:
        return None
    return Pattern(
        condition=best_condition.description,
        items=best_condition.item_count,
        systematic=best_condition.failure_count,
        p_value=corrected_p_value,
    )


def _iter_conditions(field_name: str, column: _Column) -> Iterator[_Condition]:
    parsed_values = [(_parse_number(value), is_failure) for value, is_failure in column]
    numbers = [(number, is_failure) for number, is_failure in parsed_values if number is not None]
    if len(numbers) > _MIN_NUMERIC_SHARE * len(column):
        yield from _iter_range_conditions(field_name, numbers)
        return
    texts = [(str(value), is_failure) for value, is_failure in column]
    categories = [entry for entry in texts if len(entry[0]) <= _MAX_CATEGORY_LENGTH]
    yield from _iter_value_conditions(f"{field_name} is", categories)
    if any(" " in text for text, _ in texts):
        words = [(word, is_failure) for text, is_failure in texts for word in _find_words(text)]
        yield from _iter_value_conditions(f"{field_name} has the word", words)
        lengths = [(len(text), is_failure) for text, is_failure in texts]
        yield from _iter_range_conditions(f"the length of {field_name}", lengths)


def _find_words(text: str) -> Iterable[str]:
    return dict.fromkeys(_WORD.findall(text[:_MAX_SEARCHED_TEXT_LENGTH].lower()))


def _count_values(column: _Column) -> tuple[Counter[Any], Counter[Any]]:
    """Count the items, and the failing items, that have each value."""
    item_counts = Counter(value for value, _ in column)
    failure_counts = Counter(value for value, is_failure in column if is_failure)
    return item_counts, failure_counts


def _iter_value_conditions(prefix: str, column: _Column) -> Iterator[_Condition]:
    item_counts, failure_counts = _count_values(column)
    for value, item_count in item_counts.items():
        yield _Condition(f"{prefix} {value!r}", item_count, failure_counts[value])


def _iter_range_conditions(subject: str, column: _Column) -> Iterator[_Condition]:
    """Divide the sorted values into bins, and yield each range of consecutive bins."""
    item_counts, failure_counts = _count_values(column)
    bin_size = ceil(len(item_counts) / _MAX_BIN_COUNT)
    bins = list(batched(sorted(item_counts), bin_size, strict=False))
    bin_item_counts = [sum(item_counts[value] for value in values) for values in bins]
    bin_failure_counts = [sum(failure_counts[value] for value in values) for values in bins]
    for start_index, start_bin in enumerate(bins):
        minimum = start_bin[0]
        item_count = 0
        failure_count = 0
        for end_index in range(start_index, len(bins)):
            maximum = bins[end_index][-1]
            item_count += bin_item_counts[end_index]
            failure_count += bin_failure_counts[end_index]
            bounds = f"from {minimum:g} to {maximum:g}" if minimum < maximum else f"{minimum:g}"
            yield _Condition(f"{subject} is {bounds}", item_count, failure_count)


def _parse_number(value: Any) -> float | None:
    if isinstance(value, bool):
        return None
    try:
        number = float(value)
    except ValueError, OverflowError:
        return None
    return number if isfinite(number) else None

"""Splits a long list into pages."""

from math import ceil
from typing import NamedTuple


class Page[Element](NamedTuple):
    """One page of a list. `number` starts at 1."""

    elements: list[Element]
    number: int
    page_count: int
    total_count: int


def select_page[Element](elements: list[Element], number: int, size: int) -> Page[Element]:
    """Return page `number` of `elements`, or the last page if there are fewer."""
    page_count = max(ceil(len(elements) / size), 1)
    number = min(number, page_count)
    start_index = (number - 1) * size
    return Page(elements[start_index : start_index + size], number, page_count, len(elements))

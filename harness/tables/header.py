"""Find the header among the first lines of a CSV file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median
from typing import Any, NamedTuple

from harness.tables.row import HeaderStatus, normalize_column_name

HEADER_SEARCH_LINE_COUNT = 60
MAX_COLUMN_COUNT = 2000
_MAX_NAME_LENGTH = 200
# One data cell can equal an expected column name by chance, as "correct" or "text" does.
_CONCLUSIVE_MATCH_COUNT = 2
_NUMBER = re.compile(r"[-+−$€£]?\d[\d.,/]*%?")
_SENTENCE = re.compile(r".{61,}|(?:\S+\s+){6}.+|.+\s.+[?.!=]|.+[。？]", re.DOTALL)


class Line(NamedTuple):
    """A non-empty line of a table, with its 1-based number in the file."""

    number: int
    cells: list[Any]


class HeaderMatch(NamedTuple):
    """The index of the header line, and the number of expected columns that it names."""

    line_index: int
    match_count: int


def count_filled_cells(cells: Sequence[Any]) -> int:
    return sum(cell != "" for cell in cells)


def find_header(lines: Sequence[Line], expected_columns: frozenset[str]) -> HeaderMatch:
    """Return the line that names the most `expected_columns`, or else the first non-title line.

    A line that could be data is skipped only if a later line is conclusively the header.
    """
    match_counts = [len(_find_matches(line, expected_columns)) for line in lines]
    widths = Counter(count_filled_cells(line.cells) for line in lines)
    table_width = max(widths, key=lambda width: (widths[width], width))
    is_table_line = [not _is_title(line, table_width) for line in lines]
    first_table_index = is_table_line.index(True)
    conclusive_count = min(_CONCLUSIVE_MATCH_COUNT, len(expected_columns))

    def is_candidate(index: int) -> bool:
        if index <= first_table_index or match_counts[index] >= conclusive_count:
            return True
        return all(map(_is_key_value_line, lines[first_table_index:index]))

    header_index = max(
        filter(is_candidate, range(len(lines))),
        key=lambda index: (match_counts[index], is_table_line[index], -index),
    )
    return HeaderMatch(header_index, match_counts[header_index])


def classify_header(lines: Sequence[Line], expected_columns: frozenset[str]) -> HeaderStatus:
    """Decide whether `lines[0]` is a header, by comparing each cell with the cells below it."""
    matches = _find_matches(lines[0], expected_columns)
    if len(matches) >= _CONCLUSIVE_MATCH_COUNT or len(lines) == 1:
        return HeaderStatus.PRESENT
    columns = [
        [str(line.cells[index]) for line in lines if index < len(line.cells)]
        for index in range(min(len(lines[0].cells), MAX_COLUMN_COUNT))
    ]
    columns = [column for column in columns if column[0] and len(column) > 1]
    if any(_is_like_data(first, others) for first, *others in columns):
        return HeaderStatus.MISSING
    if matches or any(_is_unlike_data(first, others) for first, *others in columns):
        return HeaderStatus.PRESENT
    return HeaderStatus.UNCERTAIN


def _find_matches(line: Line, expected_columns: frozenset[str]) -> frozenset[str]:
    names = (str(cell)[:_MAX_NAME_LENGTH] for cell in line.cells[:MAX_COLUMN_COUNT])
    return expected_columns.intersection(map(normalize_column_name, names))


def _is_title(line: Line, table_width: int) -> bool:
    """A title has fewer cells than the table, or fills at most half of its columns."""
    filled_count = count_filled_cells(line.cells)
    if filled_count >= table_width:
        return False
    return len(line.cells) < table_width or filled_count <= table_width / 2


def _is_key_value_line(line: Line) -> bool:
    """Match export metadata such as `Exported:,2024-01-31`."""
    return str(line.cells[0]).endswith(":")


def _is_like_data(first_cell: str, other_cells: Sequence[str]) -> bool:
    if _NUMBER.fullmatch(first_cell):
        return _match_majority(_NUMBER, other_cells)
    if _SENTENCE.fullmatch(first_cell):
        return _match_majority(_SENTENCE, other_cells)
    if len(first_cell) == 1 and first_cell.isupper():  # an option letter
        return all(len(cell) == 1 and cell.isupper() for cell in other_cells)
    return first_cell in other_cells


def _is_unlike_data(first_cell: str, other_cells: Sequence[str]) -> bool:
    if _match_majority(_NUMBER, other_cells) or _match_majority(_SENTENCE, other_cells):
        return True
    if first_cell.islower() and not any(cell.islower() for cell in other_cells):
        return True
    is_categorical = len(set(other_cells)) <= len(other_cells) / 3
    return is_categorical or 3 * len(first_cell) < median(map(len, other_cells))


def _match_majority(pattern: re.Pattern[str], cells: Sequence[str]) -> bool:
    prefixes = (cell[:_MAX_NAME_LENGTH] for cell in cells)
    return sum(bool(pattern.fullmatch(prefix)) for prefix in prefixes) >= len(cells) / 2

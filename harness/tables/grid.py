"""Convert the lines of a CSV file or a sheet to rows with named columns."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, repeat
from typing import Any

from harness.errors import InputError
from harness.tables.header import (
    HEADER_SEARCH_LINE_COUNT,
    MAX_COLUMN_COUNT,
    Line,
    classify_header,
    count_filled_cells,
    find_header,
)
from harness.tables.options import TableOptions
from harness.tables.row import Dialect, HeaderStatus, Row, create_row, normalize_header

_TOTALS_LABEL = re.compile(r"(grand )?totals?:?|sum|summe|gesamt|toplam", re.IGNORECASE)
_LETTER = re.compile(r"[^\W\d]")


def convert_lines(lines: Iterator[Line], options: TableOptions, dialect: Dialect) -> Iterator[Row]:
    """Yield a row for each line below the header. Reject ragged lines and a row of totals."""
    first_lines = list(islice(lines, HEADER_SEARCH_LINE_COUNT))
    if not first_lines:
        return
    names, data_lines, header_status = _split_header(first_lines, options)
    if len(names) > MAX_COLUMN_COUNT:
        raise InputError(f"{options.source} exceeds the limit of {MAX_COLUMN_COUNT:,} columns")
    dialect = dialect._replace(header_status=header_status)
    keys = normalize_header(names, options.source)
    column_count = max((index + 1 for index, key in enumerate(keys) if key), default=0)
    location_prefix = f"{options.source}, {'line' if dialect.delimiter else 'row'}"
    line = None
    for line in chain(data_lines, lines):
        source_location = f"{location_prefix} {line.number}"
        is_ragged = len(line.cells) < column_count or any(line.cells[column_count:])
        if dialect.delimiter and is_ragged:
            raise InputError(
                f"{source_location} has {len(line.cells)} cells, but the header has "
                f"{column_count}. A cell that contains {dialect.delimiter!r} or a line break "
                "must be enclosed in double quotes"
            )
        row = create_row(keys, chain(line.cells, repeat("")), source_location, dialect)
        row.pop("", None)
        yield row
    if line and _is_totals_line(line):
        raise InputError(f"{location_prefix} {line.number} looks like a row of totals. Delete it")


def _split_header(
    lines: list[Line], options: TableOptions
) -> tuple[Sequence[Any], list[Line], HeaderStatus]:
    """Return the column names, the data lines among `lines`, and the header's status."""
    if options.columns:
        return options.columns, lines, HeaderStatus.MISSING
    header_index = find_header(lines, options.expected_columns).line_index
    status = HeaderStatus.PRESENT
    if options.detect_header:
        status = classify_header(lines[header_index:], options.expected_columns)
    if status is HeaderStatus.MISSING:
        column_count = max(
            index + 1 for line in lines for index, cell in enumerate(line.cells) if cell != ""
        )
        return [f"column_{index + 1}" for index in range(column_count)], lines, status
    return lines[header_index].cells, lines[header_index + 1 :], status


def _is_totals_line(line: Line) -> bool:
    """Match a line whose only text is a label such as "Total", followed by numbers."""
    texts = [str(cell) for cell in line.cells if _LETTER.search(str(cell))]
    if len(texts) != 1 or count_filled_cells(line.cells) == 1:
        return False
    return bool(_TOTALS_LABEL.fullmatch(texts[0])) and line.cells[-1] != texts[0]

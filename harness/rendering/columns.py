"""Splits a table into columns and chooses their alignment, for every output format."""

import re
from typing import NamedTuple

from harness.blocks import Table

_NUMERIC_CELL = re.compile(r"[-+<>$\d.,%/]*( points)?|unknown|no limit")


class Column(NamedTuple):
    """One column of a table. `header` is empty if the table has no header."""

    header: str
    cells: tuple[str, ...]
    is_right_aligned: bool


def split_columns(table: Table) -> list[Column]:
    """Return the non-empty columns. Numeric columns after the first are right-aligned."""
    if not table.rows:
        return []
    headers, *data_rows = table.rows
    column_count = max(map(len, table.rows))
    padded_rows = (row + [""] * (column_count - len(row)) for row in (headers, *data_rows))
    columns: list[Column] = []
    for header, *cells in zip(*padded_rows, strict=True):
        if header or any(cells):
            is_right_aligned = bool(columns) and all(map(_NUMERIC_CELL.fullmatch, cells))
            columns.append(Column(header, tuple(cells), is_right_aligned))
    return columns


def has_header(columns: list[Column]) -> bool:
    """Return whether any column has a header."""
    return any(column.header for column in columns)

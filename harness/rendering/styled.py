"""Draws blocks on a colour terminal with rich.

Every string is wrapped in `rich.text.Text`, so rich never parses it as markup.
"""

from collections.abc import Iterable
from typing import TextIO

import rich.table
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from harness.blocks import (
    Block,
    Chart,
    FailureText,
    SuccessText,
    Table,
    VerbatimText,
    WarningText,
)
from harness.rendering.columns import Column, has_header, split_columns
from harness.rendering.escaping import escape_control_characters, escape_line
from harness.rendering.text import render_text_block

# rich's layout time per cell is too high for larger tables, which use the plain-text layout.
_MAX_STYLED_CELLS = 2_000
_MIN_WRAPPED_COLUMN_WIDTH = 10
_COLUMN_PADDING = 2
_PARAGRAPH_STYLES: dict[type, str] = {
    SuccessText: "green",
    WarningText: "yellow",
    FailureText: "red",
}


def print_styled_blocks(blocks: Iterable[Block], stream: TextIO) -> None:
    """Print `blocks` to the terminal `stream`, fitted to its width."""
    console = Console(file=stream)
    for index, block in enumerate(blocks):
        if index:
            console.line()
        if isinstance(block, Table) and _can_style_table(block, console.width):
            _print_table(console, block)
        elif isinstance(block, Table | Chart | VerbatimText):
            print(render_text_block(block), file=stream)
        else:
            style = _PARAGRAPH_STYLES.get(type(block), "")
            console.print(Text(escape_control_characters(block), style))


def _can_style_table(table: Table, terminal_width: int) -> bool:
    """Return whether `table` is small enough for rich, and fits without splitting a number."""
    if sum(map(len, table.rows)) > _MAX_STYLED_CELLS:
        return False
    min_widths = [_measure_min_width(column) for column in split_columns(table)]
    return _measure_table_width(min_widths) <= terminal_width


def _measure_table_width(column_widths: list[int]) -> int:
    return sum(column_widths) + _COLUMN_PADDING * (len(column_widths) - 1)


def _measure_unwrapped_width(column: Column) -> int:
    return max(map(cell_len, (column.header, *column.cells)))


def _measure_min_width(column: Column) -> int:
    """A numeric column may wrap only its header; any other column may wrap its cells too."""
    if column.is_right_aligned:
        return max(map(cell_len, (*column.header.split(), *column.cells)), default=0)
    return min(_measure_unwrapped_width(column), _MIN_WRAPPED_COLUMN_WIDTH)


def _print_table(console: Console, table: Table) -> None:
    if table.title:
        console.print(Text(escape_control_characters(table.title), "bold"))
    columns = split_columns(table)
    unwrapped_widths = [_measure_unwrapped_width(column) for column in columns]
    needs_wrapping = _measure_table_width(unwrapped_widths) > console.width
    rich_table = rich.table.Table(
        box=None, pad_edge=False, show_header=has_header(columns), header_style="bold cyan"
    )
    for index, column in enumerate(columns):
        has_fixed_width = needs_wrapping and column.is_right_aligned
        rich_table.add_column(
            Text(escape_line(column.header)),
            justify="right" if column.is_right_aligned else "left",
            style="cyan" if index == 0 and not rich_table.show_header else "",
            width=_measure_min_width(column) if has_fixed_width else None,
            overflow="fold",
        )
    for row in zip(*(column.cells for column in columns), strict=True):
        rich_table.add_row(*(Text(escape_line(cell)) for cell in row))
    console.print(rich_table)

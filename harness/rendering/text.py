"""Renders blocks as plain text, with no escape codes, word-wrapping or truncation."""

from collections.abc import Iterable

from harness.blocks import Block, Chart, Table
from harness.rendering.columns import Column, has_header, split_columns
from harness.rendering.escaping import escape_control_characters, escape_line
from harness.rendering.text_chart import render_text_chart

_COLUMN_SEPARATOR = "  "


def render_text(blocks: Iterable[Block]) -> str:
    """Render `blocks` with a blank line between them."""
    return "\n\n".join(map(render_text_block, blocks))


def render_text_block(block: Block) -> str:
    """Render one block, with its control characters escaped."""
    if isinstance(block, Table):
        return _render_table(block)
    if isinstance(block, Chart):
        return escape_control_characters(render_text_chart(block))
    return escape_control_characters(block)


def _render_table(table: Table) -> str:
    columns = split_columns(table)
    include_header = has_header(columns)
    padded_columns = [_pad_column(column, include_header) for column in columns]
    lines = [_COLUMN_SEPARATOR.join(row).rstrip() for row in zip(*padded_columns, strict=True)]
    if table.title:
        lines.insert(0, escape_control_characters(table.title))
    return "\n".join(lines)


def _pad_column(column: Column, include_header: bool) -> list[str]:
    raw_cells = (column.header, *column.cells) if include_header else column.cells
    cells = [escape_line(cell) for cell in raw_cells]
    cell_widths = [_measure_width(cell) for cell in cells]
    column_width = max(cell_widths)
    padded_cells = []
    for cell, cell_width in zip(cells, cell_widths, strict=True):
        padding = " " * (column_width - cell_width)
        padded_cells.append(padding + cell if column.is_right_aligned else cell + padding)
    return padded_cells


def _measure_width(text: str) -> int:
    """Return the number of terminal columns that `text` occupies."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)

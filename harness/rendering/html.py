"""Renders blocks as HTML. All text is escaped."""

from collections.abc import Iterable, Sequence
from html import escape

from harness.blocks import Block, Chart, FailureText, SuccessText, Table, VerbatimText, WarningText
from harness.rendering.columns import Column, has_header, split_columns
from harness.rendering.escaping import escape_control_characters

_PARAGRAPH_ATTRIBUTES: dict[type, str] = {
    SuccessText: ' class="success"',
    WarningText: ' class="warning"',
    FailureText: ' class="failure"',
}


def render_html(blocks: Iterable[Block]) -> str:
    """Render `blocks` as one `div` element, for a report or a notebook."""
    content = "".join(map(_render_block, blocks))
    # The last two classes stop a notebook from typesetting `$...$` in prices and replies.
    return f'<div class="blocks tex2jax_ignore mathjax_ignore">{content}</div>'


def _escape_text(text: str) -> str:
    return escape(escape_control_characters(text)).replace("\n", "<br>")


def _render_block(block: Block) -> str:
    if isinstance(block, Table):
        return _render_table(block)
    if isinstance(block, Chart):
        return _render_figure(block)
    if isinstance(block, VerbatimText):
        return f"<pre>{_escape_text(block)}</pre>"
    attributes = _PARAGRAPH_ATTRIBUTES.get(type(block), "")
    return f"<p{attributes}>{_escape_text(block)}</p>"


def _render_figure(chart: Chart) -> str:
    from harness.rendering.svg_chart import render_svg_chart  # pygal is slow to import

    caption = f"<figcaption>{_escape_text(chart.title)}</figcaption>"
    return f"<figure>{caption}{render_svg_chart(chart)}</figure>"


def _render_table(table: Table) -> str:
    columns = split_columns(table)
    parts = []
    if table.title:
        parts.append(f"<caption>{_escape_text(table.title)}</caption>")
    if has_header(columns):
        headers = [column.header for column in columns]
        parts.append(f"<thead>{_render_row('th', columns, headers)}</thead>")
    rows = zip(*(column.cells for column in columns), strict=True)
    parts.append(f"<tbody>{''.join(_render_row('td', columns, row) for row in rows)}</tbody>")
    return f'<div class="table" tabindex="0"><table>{"".join(parts)}</table></div>'


def _render_row(cell_tag: str, columns: list[Column], cells: Sequence[str]) -> str:
    elements = []
    for column, cell in zip(columns, cells, strict=True):
        attributes = ' class="number"' if column.is_right_aligned else ""
        elements.append(f"<{cell_tag}{attributes}>{_escape_text(cell)}</{cell_tag}>")
    return f"<tr>{''.join(elements)}</tr>"

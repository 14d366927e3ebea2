"""Renders blocks as GitHub Flavored Markdown. No text can become markup, a link or a mention."""

import re
from collections.abc import Iterable

from harness.blocks import Block, Chart, Table, VerbatimText
from harness.rendering.columns import split_columns
from harness.rendering.escaping import escape_control_characters, escape_line
from harness.rendering.text import render_text_block

_MIN_FENCE_LENGTH = 3
_HARD_LINE_BREAK = "  \n"
# Either would end a code span or a table cell, so they are written as character references.
_DELIMITER_REFERENCES = {"`": "&#96;", "|": "&#124;"}
_TOKEN = re.compile(r"[`|]|[^\s`|]+")
# GitHub finds these after it has processed backslash escapes, but it skips code spans.
_GITHUB_REFERENCE = re.compile(
    r"""
    @ | \#\d | GH-\d      # a mention, an email address or an issue
    | :// | www\.         # a link
    | :[\w+-]+:           # an emoji
    | \$(?!\d) | \d\$     # a math delimiter, as opposed to a price
    """,
    re.VERBOSE | re.IGNORECASE,
)
_INLINE_MARKUP = re.compile(r"[\\*_\[\]<>&~#$]")
# The position of the backslash that stops a line from starting a list, a rule or a heading.
_BLOCK_MARKUP = re.compile(r"^(?=[-+=:])|^\d+(?=[.)](\s|$))")


def render_markdown(blocks: Iterable[Block]) -> str:
    """Render `blocks` with a blank line between them."""
    return "\n\n".join(map(_render_block, blocks))


def _render_block(block: Block) -> str:
    if isinstance(block, Table):
        return _render_table(block)
    if isinstance(block, Chart | VerbatimText):
        return _render_code_block(render_text_block(block))
    return _render_paragraph(block)


def _render_code_block(text: str) -> str:
    longest_backtick_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(_MIN_FENCE_LENGTH, longest_backtick_run + 1)
    return f"{fence}text\n{text}\n{fence}"


def _render_paragraph(text: str) -> str:
    lines = [_escape_inline(line) for line in escape_control_characters(text).split("\n")]
    return _HARD_LINE_BREAK.join(_BLOCK_MARKUP.sub(r"\g<0>\\", line) for line in lines if line)


def _render_table(table: Table) -> str:
    parts = []
    if title := _escape_inline(table.title):
        parts.append(f"**{title}**")
    if columns := split_columns(table):
        header = [_escape_inline(column.header) for column in columns]
        alignments = ["--:" if column.is_right_aligned else "---" for column in columns]
        data_rows = zip(*(map(_escape_inline, column.cells) for column in columns), strict=True)
        rows = [header, alignments, *data_rows]
        parts.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
    return "\n\n".join(parts)


def _escape_inline(text: str) -> str:
    return _TOKEN.sub(lambda match: _escape_token(match[0]), escape_line(text).strip())


def _escape_token(token: str) -> str:
    if token in _DELIMITER_REFERENCES:
        return _DELIMITER_REFERENCES[token]
    if _GITHUB_REFERENCE.search(token):
        return f"`{token}`"
    return _INLINE_MARKUP.sub(r"\\\g<0>", token)

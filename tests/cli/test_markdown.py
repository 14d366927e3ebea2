"""`--markdown`, checked by parsing its output."""

import re

import pytest
from helpers import VoteTableTask
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from harness.blocks import Table, VerbatimText
from harness.rendering.markdown import render_markdown

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
GITHUB_REFERENCE = re.compile(r"@|#\d|://|www\.|:smile:|\$x")
FRAGMENTS = [
    *"`|\\*_[]()<>&~#$!-+=:.1a \n",
    *["@user", "#12", "https://a.test", "www.a.test", ":smile:", "$x$", "<img>", "&amp;", "```"],
]
markup_texts = st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join)


def parse_text(markdown, allowed_tags):
    """Return the displayed words, after asserting that there is no markup but `allowed_tags`."""
    parts = []
    for block in PARSER.parse(markdown):
        assert block.type == "inline" or block.tag in allowed_tags
        for token in block.children or ():
            assert token.type in ("text", "code_inline", "hardbreak") or token.tag in allowed_tags
            assert token.type != "text" or not GITHUB_REFERENCE.search(token.content)
            parts.append(" " if token.type == "hardbreak" else token.content)
        parts.append(" ")
    return "".join(parts).split()


@given(markup_texts)
@example("1. a\n- b\n===\n    c\n[d](https://a.test)")
def test_paragraph_displays_its_text_literally(text):
    assert parse_text(render_markdown([text]), {"p"}) == text.split()


@given(markup_texts)
@example("a\\|@user|`b`")
def test_table_displays_its_text_literally(text):
    markdown = render_markdown([Table(title=text, rows=[[text, "end"], [text, "end"]])])
    table_tags = {"p", "strong", "table", "thead", "tbody", "tr", "th", "td"}
    words = text.split()
    assert parse_text(markdown, table_tags) == [*words, *words, "end", *words, "end"]


@given(markup_texts)
def test_verbatim_text_cannot_close_its_code_block(text):
    [code_block] = PARSER.parse(render_markdown([VerbatimText(text)]))
    assert code_block.content == f"{text}\n"


@pytest.mark.parametrize("command", ["run tariff --limit 2", "show a.db", "compare a.db@1 a.db"])
def test_commands_print_markdown_tables(cli, command):
    VoteTableTask([["b", "a", "a"]]).run(out="a.db")
    assert "<table>" in PARSER.render(cli(f"{command} --markdown").out)


def test_failed_gate_is_part_of_the_markdown(cli):
    VoteTableTask([["b"]]).run(out="a.db")
    result = cli("show a.db --markdown --fail-under 0.5")
    assert result.code == 1
    assert "<p>gate failed: accuracy 0.0% is below" in PARSER.render(result.out)

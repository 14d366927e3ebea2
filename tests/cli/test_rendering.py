"""Blocks as plain text, on a colour terminal and as HTML."""

import math
import re

import pytest
from helpers import VoteTableTask

import harness
from harness.blocks import Chart, FailureText, Table, VerbatimText
from harness.rendering.html import render_html
from harness.rendering.terminal import print_blocks
from harness.rendering.text import render_text
from harness.results.estimate import Estimate

STYLE_SEQUENCE = re.compile(r"\x1b\[[\d;]*m")
UNSAFE_TEXT = "\x1b[2J\u202e[red]:smile:<i>"
ESCAPED_TEXT = r"\x1b[2J\u202e[red]:smile:<i>"
LONG_TEXT = " ".join(["word"] * 50)


def build_blocks(text):
    """Return one block of each kind, with `text` wherever it takes a string."""
    return [
        text,
        FailureText(text),
        VerbatimText(text),
        Table(title=text, rows=[[text], [text]]),
        Chart(title=text, x=text, lines={text: [(1, 0.5), (2, 0.75)]}),
    ]


def test_numeric_columns_are_right_aligned_and_empty_columns_are_omitted():
    rows = [["name", "", "accuracy"], ["東京", "", "5.0%"], ["a\nb", "", "100.0%"]]
    assert render_text([Table(title="Title", rows=rows)]).splitlines() == [
        "Title",
        "name  accuracy",
        "東京      5.0%",
        "a b     100.0%",
    ]


def test_chart_omits_an_axis_label_that_does_not_fit():
    lines = {"a": [(0.012345, 0.5)], "b": [(0.0124, 0.6)], "c": [(1_500_000, 0.7)]}
    *_, axis_labels, _ = render_text([Chart(title="Title", x="cost", lines=lines)]).splitlines()
    assert axis_labels.split() == ["0.0123", "1500000", "cost"]


def test_piped_output_is_not_wrapped_truncated_or_styled(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    print_blocks(build_blocks(LONG_TEXT))
    output = capsys.readouterr().out
    assert output.count(LONG_TEXT) == 9
    assert "\x1b" not in output


def test_terminal_output_is_coloured_and_wraps_all_but_verbatim_text(attach_terminal):
    terminal = attach_terminal("stdout")
    print_blocks([FailureText("failed"), LONG_TEXT, Table(rows=[[], [LONG_TEXT]])])
    assert "\x1b[31mfailed" in terminal.getvalue()
    output = STYLE_SEQUENCE.sub("", terminal.getvalue())
    assert max(map(len, output.splitlines())) <= 60
    assert output.count("word") == 100
    print_blocks([VerbatimText(LONG_TEXT)])
    assert LONG_TEXT in terminal.getvalue()


@pytest.mark.parametrize(("name", "value"), [("NO_COLOR", "1"), ("TERM", "dumb")])
def test_environment_disables_styles_on_a_terminal(attach_terminal, monkeypatch, name, value):
    terminal = attach_terminal("stdout")
    monkeypatch.setenv(name, value)
    print_blocks(build_blocks("text"))
    assert terminal.getvalue() == render_text(build_blocks("text")) + "\n"


def test_terminal_shows_markup_and_escape_sequences_as_text(attach_terminal):
    terminal = attach_terminal("stdout")
    print_blocks(build_blocks(UNSAFE_TEXT))
    assert STYLE_SEQUENCE.sub("", terminal.getvalue()).count(ESCAPED_TEXT) == 9


def test_html_shows_markup_and_escape_sequences_as_text():
    html = render_html(build_blocks(UNSAFE_TEXT))
    assert "[red]:smile:&lt;i&gt;" in html
    assert not re.search("<i>|<script|\x1b|\u202e", html)


def test_table_wider_than_the_terminal_keeps_its_numbers_intact(attach_terminal):
    terminal = attach_terminal("stdout")
    print_blocks([Table(rows=[["tokens"] * 12, ["1,234,567"] * 12])])
    assert terminal.getvalue().count("1,234,567") == 12


def test_headers_of_numeric_columns_wrap_to_fit_the_terminal(attach_terminal):
    terminal = attach_terminal("stdout")
    print_blocks([Table(rows=[["tokens per correct answer"] * 5, ["1,234,567"] * 5])])
    output = STYLE_SEQUENCE.sub("", terminal.getvalue())
    assert max(map(len, output.splitlines())) <= 60
    assert output.count("1,234,567") == 5


def test_large_table_uses_the_plain_layout_on_a_terminal(attach_terminal):
    terminal = attach_terminal("stdout")
    table = Table(rows=[["id", "score"], *([str(index), "1"] for index in range(5_000))])
    print_blocks([table])
    assert terminal.getvalue() == render_text([table]) + "\n"


@pytest.mark.parametrize("command", ["show", "show --item 0", "show --full"])
def test_commands_escape_a_reply(cli, command):
    run_path = VoteTableTask([["\x1b[2J\u202e[red]"] * 3]).run().run
    output = cli(command, run_path).out
    assert r"\x1b[2J" in output
    assert not re.search("[\x1b\u202e]", output)


def test_dry_run_aligns_the_maximum_beside_its_hints():
    estimate = Estimate(
        items=60,
        simulated=False,
        first_prompt=[],
        first_gold="1",
        calls=(60, 60),
        tokens=(5000, None),
        cost_usd=None,
    )
    assert str(estimate).splitlines()[1:] == [
        "        minimum   maximum",
        "calls        60        60",
        "tokens    5,000  no limit  (set --max-tokens, and --judge-max-tokens for a judge)",
        "cost    unknown   unknown  (set --price)",
    ]


def test_comparison_lists_each_changed_parameter():
    base = harness.run("tariff", params={"items": 3}, out="base.db")
    new = harness.run("tariff", params={"items": 4}, name="longer", out="new.db")
    text = str(harness.compare(base, new))
    assert re.search(r"^params\.items +3 +4$", text, re.MULTILINE)
    assert re.search(r"^new +longer ", text, re.MULTILINE)


@pytest.mark.parametrize(
    "points",
    [
        [(1, 5 / 6), (2, math.nextafter(5 / 6, 1))],
        [(5 / 6, 0.5), (math.nextafter(5 / 6, 1), 0.75)],
    ],
)
def test_chart_of_values_that_differ_by_a_floating_point_error(points):
    page = render_html([Chart(title="Title", x="cost", lines={"run": points})])
    assert page.count('class="dot ') == 2

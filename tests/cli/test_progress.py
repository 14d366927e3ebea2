"""The progress display, on a simulated clock."""

from types import SimpleNamespace

import pytest

from harness.rendering.progress import ProgressDisplay, ProgressUpdate

UPDATE = ProgressUpdate(finished_items=30, total_items=60, accuracy=0.9, tokens=1200)


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = SimpleNamespace(seconds=0)
    monkeypatch.setattr("harness.rendering.progress.monotonic", lambda: clock.seconds)
    return clock


def test_piped_stderr_gets_a_log_line_every_ten_seconds(clock, capsys):
    with ProgressDisplay("tariff") as display:
        for seconds in range(20):
            clock.seconds = seconds
            display.update(UPDATE)
    assert capsys.readouterr().err.splitlines() == [
        "tariff | 30/60 items | 90.0% correct | 1,200 tokens | 2 s",
        "tariff | 30/60 items | 90.0% correct | 1,200 tokens | 12 s",
    ]


def test_short_run_draws_nothing(attach_terminal):
    terminal = attach_terminal("stderr")
    with ProgressDisplay("tariff") as display:
        display.update(UPDATE)
    assert terminal.getvalue() == ""


def test_bar_fits_one_line_estimates_the_time_and_is_erased(clock, attach_terminal, monkeypatch):
    terminal = attach_terminal("stderr")
    monkeypatch.setenv("NO_COLOR", "1")
    with ProgressDisplay("tariff") as display:
        for finished_items in (10, 20, 30):
            clock.seconds += 1
            display.update(UPDATE._replace(finished_items=finished_items, status="x\n" * 99))
    *_, last_bar, erased_line, remainder = terminal.getvalue().split("\r")
    assert "30/60 items | ETA" in last_bar
    assert len(last_bar) < 60
    assert last_bar.isprintable()
    assert erased_line == " " * len(last_bar)
    assert remainder == ""


def test_cancellation_is_shown_immediately(attach_terminal):
    terminal = attach_terminal("stderr")
    with ProgressDisplay("tariff") as display:
        display.update(UPDATE._replace(stopping=True, status="waiting for 3 calls"))
    assert "waiting for 3 calls" in terminal.getvalue()


def test_warning_replaces_the_bar_and_is_escaped(clock, attach_terminal):
    terminal = attach_terminal("stderr")
    with ProgressDisplay("tariff") as display:
        clock.seconds = 1
        display.update(UPDATE)
        display.print_warning("\x1b[2J[red]")
    assert terminal.getvalue().endswith(" \rwarning: \\x1b[2J[red]\n")

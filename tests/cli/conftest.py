import io
import sys

import pytest


class FakeTerminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def attach_terminal(monkeypatch):
    """Return a function that replaces "stdout" or "stderr" with a 60-column colour terminal."""
    for name in ("NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "60")

    def attach_stream(stream_name):
        terminal = FakeTerminal()
        monkeypatch.setattr(sys, stream_name, terminal)
        return terminal

    return attach_stream

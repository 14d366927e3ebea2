"""The exit codes of the `harness` command."""

from enum import IntEnum


class ExitCode(IntEnum):
    """The outcome of a command, as documented in docs/command-line.md."""

    SUCCESS = 0
    GATE_FAILED = 1
    INPUT_ERROR = 2
    INCOMPLETE = 3
    INTERRUPTED = 130

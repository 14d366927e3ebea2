"""The arguments of `compare`, and the commands that its error messages suggest."""

import shlex
from typing import NamedTuple

from harness.errors import InputError


class ComparisonOptions(NamedTuple):
    """The arguments of `compare_runs`."""

    base: str
    new: str
    fail_if_worse: float | None
    max_missing: float
    scorer: str | None

    def format_command(self) -> str:
        """Return the `harness compare` command that has these arguments."""
        arguments = ["harness", "compare", self.base, self.new]
        if self.fail_if_worse is not None:
            arguments += ["--fail-if-worse", f"{self.fail_if_worse:g}"]
        if self.max_missing:
            arguments += ["--max-missing", f"{self.max_missing:g}"]
        if self.scorer is not None:
            arguments += ["--scorer", self.scorer]
        return shlex.join(arguments)


class ComparisonError(InputError):
    """A refused comparison. The last line of its message is a command to run next."""

    def __init__(self, message: str, command: str = "") -> None:
        super().__init__(f"{message}\n{command}" if command else message)

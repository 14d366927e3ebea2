"""The contract that each kind of sandbox implements."""

from typing import NamedTuple, Protocol

from harness.sandbox.options import SandboxOptions

# `guest.py` truncates what a program prints. This limit stops a program that bypasses it.
MAX_RAW_OUTPUT_BYTES = 1_000_000
MAX_TEMPORARY_FILE_BYTES = 64 * 1024**2


class SandboxError(Exception):
    """The sandbox itself failed, so whether the program is correct is unknown."""


class ScriptResult(NamedTuple):
    """The script's interleaved stdout and stderr, and whether the time limit ended it."""

    output: str
    timed_out: bool


class Sandbox(Protocol):
    def execute_script(self, script: str, options: SandboxOptions) -> ScriptResult:
        """Run the Python source `script` in a new interpreter. Blocking and thread-safe.

        The script has no access to the user's files, environment variables or network.

        Raises:
            InputError: The extra that the sandbox needs is not installed.
            SandboxError: The sandbox is unavailable or crashed.
        """

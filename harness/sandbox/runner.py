"""Runs a program in the chosen sandbox, without blocking the event loop."""

import asyncio
import os
import secrets
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from harness.errors import InputError
from harness.sandbox.bubblewrap import BubblewrapSandbox
from harness.sandbox.options import SandboxOptions
from harness.sandbox.protocol import Sandbox, SandboxError
from harness.sandbox.wasm import WasmSandbox

_GUEST_SOURCE = Path(__file__).with_name("guest.py").read_text(encoding="utf-8")
_SANDBOXES: dict[str, Sandbox] = {"wasm": WasmSandbox(), "bubblewrap": BubblewrapSandbox()}
# One program per core, over all runs: more would compete for the CPU and then time out.
_EXECUTOR = ThreadPoolExecutor(os.process_cpu_count(), thread_name_prefix="sandbox")
_PROBE_TIMEOUT_SECONDS = 60
_MAX_CAUSE_LENGTH = 500


class ExecutionStatus(StrEnum):
    PASSED = "passed"
    ASSERTION = "assertion"
    EXCEPTION = "exception"
    TIMEOUT = "timeout"
    MEMORY = "memory"


class Execution(NamedTuple):
    """How a program ended, what it printed, and the traceback or exceeded limit if it failed."""

    status: ExecutionStatus
    output: str
    error_message: str


class ProgramRunner:
    """Runs programs with fixed options.

    Raises:
        InputError: The chosen kind of sandbox does not work on this machine.
    """

    def __init__(self, options: SandboxOptions) -> None:
        self._sandbox = _SANDBOXES[options.kind]
        self._options = options
        probe_options = options.model_copy(update={"timeout": _PROBE_TIMEOUT_SECONDS})
        try:
            self._execute_sources({}, is_script=True, options=probe_options)
        except SandboxError as error:
            raise InputError(
                f"generated code runs only in a sandbox, and sandbox.kind={options.kind} "
                f"is unavailable: {error}"
            ) from None

    async def run_sources(self, sources: Mapping[str, str], *, is_script: bool) -> Execution:
        """Execute `sources` in order, in one namespace of a new interpreter.

        Args:
            sources: Python source code, by the file name that tracebacks show.
            is_script: Whether `__name__` is "__main__" and `sys.exit(0)` counts as success.

        Raises:
            SandboxError: The sandbox failed, so the program's result is unknown.
        """
        return await asyncio.get_running_loop().run_in_executor(
            _EXECUTOR, self._execute_sources, sources, is_script, self._options
        )

    def _execute_sources(
        self, sources: Mapping[str, str], is_script: bool, options: SandboxOptions
    ) -> Execution:
        token = secrets.token_hex()
        script = f"{_GUEST_SOURCE}\nrun_and_report({dict(sources)!a}, {is_script}, {token!r})"
        result = self._sandbox.execute_script(script, options)

        startup_output, has_started, remainder = result.output.partition(token)
        if not has_started:
            cause = startup_output.strip()[-_MAX_CAUSE_LENGTH:] or "a limit is too low"
            raise SandboxError(f"the interpreter did not start: {cause}")
        output, _, report = remainder.partition(token)
        status, _, error_message = report.partition("\n")
        if status == ExecutionStatus.MEMORY:
            error_message = f"the program exceeded sandbox.memory_mb={options.memory_mb}"
        if status in ExecutionStatus:
            return Execution(ExecutionStatus(status), output, error_message.strip())
        if result.timed_out:
            error_message = f"the program exceeded sandbox.timeout={options.timeout:g} seconds"
            return Execution(ExecutionStatus.TIMEOUT, output, error_message)
        return Execution(ExecutionStatus.EXCEPTION, output, "the interpreter exited early")

"""The built-in `python` tool, which lets an agent run code in the sandbox."""

import math
from dataclasses import replace

from harness.sandbox.options import SandboxOptions
from harness.sandbox.runner import ExecutionStatus, ProgramRunner
from harness.tools import Tool, ToolError

_EMPTY_OUTPUT_MESSAGE = "The code printed nothing. Use print() to see a value."


def create_python_tool(options: SandboxOptions | None = None) -> Tool:
    """Create a tool named `python` that runs the model's code and returns what it prints.

    Args:
        options: The kind of sandbox and its limits. By default, those of `SandboxOptions`.

    Returns:
        A tool for `run_agent`.

    Raises:
        InputError: The chosen kind of sandbox does not work on this machine.
    """
    runner = ProgramRunner(options or SandboxOptions())

    # The function's name and docstring are what the model is told.
    async def python(code: str) -> str:
        """Run a Python script and return what it prints. Each call starts a new interpreter,
        with no network access and no variables or files from earlier calls."""
        execution = await runner.run_sources({"script.py": code}, is_script=True)
        if execution.status is not ExecutionStatus.PASSED:
            raise ToolError(f"{execution.error_message}\n{execution.output}".strip())
        return execution.output or _EMPTY_OUTPUT_MESSAGE

    # The sandbox enforces the time limit, which excludes the wait for a free core.
    return replace(Tool.from_function(python), timeout=math.inf)

"""Load the tools that the `tools` key names."""

import inspect
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from harness.agents import ToolSource
from harness.errors import InputError, truncate_text
from harness.taskfile.python_files import PythonFileLoader
from harness.taskfile.spec import PYTHON_TOOL_NAME, TaskFile, is_tool_column
from harness.tools import Tool


def load_tools(spec: TaskFile, loader: PythonFileLoader, task_name: str) -> list[ToolSource]:
    """Return a `Tool` for each function that `spec.tools` names, and the class if it names one."""
    sources: list[Any] = []
    for entry in spec.tools:
        if entry == PYTHON_TOOL_NAME:
            from harness.sandbox.tool import create_python_tool  # slow to import

            sources.append(create_python_tool(spec.get_sandbox_options()))
        elif isinstance(entry, str) and not is_tool_column(entry):
            sources.extend(_load_reference(entry, loader, task_name))
        elif spec.answer != "tool_call" or not isinstance(entry, str | dict):
            sources.append(entry)
    if sum(map(inspect.isclass, sources)) > 1:
        raise InputError(f"{task_name}: tools may name only one class")
    return [_convert_source(source, task_name) for source in sources]


def _load_reference(entry: str, loader: PythonFileLoader, task_name: str) -> list[Any]:
    if not entry.endswith(".py"):
        return [loader.load_object(entry)]
    functions = list(_iterate_public_functions(loader.load_module(entry)))
    if not functions:
        raise InputError(
            f"{task_name}: {entry} defines no public function. For a class, write {entry}:NAME"
        )
    return functions


def _iterate_public_functions(module: ModuleType) -> Iterator[Any]:
    """Yield the functions that `module` defines. A function that it imports is not a tool."""
    for name, value in vars(module).items():
        is_function = callable(value) and inspect.isfunction(inspect.unwrap(value))
        if is_function and value.__module__ == module.__name__ and not name.startswith("_"):
            yield value


def _convert_source(source: Any, task_name: str) -> ToolSource:
    if isinstance(source, Tool) or inspect.isclass(source):
        return source
    if callable(source) and hasattr(source, "__name__"):
        return Tool.from_function(source)
    raise InputError(
        f"{task_name}: tools must be FILE.py, FILE.py:NAME or python, not "
        f"{truncate_text(repr(source))}. A column or a JSON Schema needs `answer: tool_call`"
    )

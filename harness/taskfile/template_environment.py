"""The Jinja environment of task files, with limits on output size and CPU time."""

import inspect
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from string import ascii_uppercase
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from harness.tables.row import format_cell
from harness.taskfile.conversations import read_final_reply, read_final_tool_calls

MAX_OUTPUT_LENGTH = 10_000_000
MAX_RENDER_SECONDS = 2
# Neither name is an identifier, so a template cannot refer to it or assign it.
TIMER_VARIABLE = "render timer"
_LOOP_FILTER = "enforce deadline"
_MAX_EXPONENT = 100
_MAX_BASE = 1e100
# One call to any of these can allocate unbounded memory, or is not deterministic.
_BLOCKED_METHODS = ("center", "ljust", "rjust", "zfill", "expandtabs", "format", "format_map")
_BLOCKED_FILTERS = ("center", "indent", "format", "batch", "slice", "random", "wordwrap", "pprint")


class RenderTimer:
    """Limits the CPU time of one rendering, counted from its first loop or call.

    Reading the clock is a system call, which a template without loops and calls never makes.
    """

    _deadline: float | None = None

    def check_deadline(self) -> None:
        current_time = time.thread_time()
        self._deadline = self._deadline or current_time + MAX_RENDER_SECONDS
        if current_time > self._deadline:
            raise SecurityError(
                f"rendering exceeded the limit of {MAX_RENDER_SECONDS} s of CPU time"
            )


class _BoundedEnvironment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(["*", "**", "%"])

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if not _is_bounded_operation(operator, left, right):
            raise SecurityError(f"this use of {operator} is not allowed")
        return super().call_binop(context, operator, left, right)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        context[TIMER_VARIABLE].check_deadline()  # macros and loops can recurse
        return super().call(context, function, *args, **kwargs)

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        return attr not in _BLOCKED_METHODS and super().is_safe_attribute(obj, attr, value)

    def getattr(self, obj: Any, attribute: str) -> Any:
        # `{{ order.items }}` refers to the key "items", not to the dict's method.
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)


def compile_template(syntax_tree: nodes.Template) -> jinja2.Template:
    """Compile `syntax_tree` so that every loop iteration checks the deadline."""
    for loop in list(syntax_tree.find_all(nodes.For)):
        loop.iter = nodes.Filter(loop.iter, _LOOP_FILTER, [], [], None, None, lineno=loop.lineno)
    return ENVIRONMENT.from_string(syntax_tree.set_environment(ENVIRONMENT))  # type: ignore[arg-type]


def format_value(value: Any) -> str:
    """Return the text that `{{ value }}` inserts, which never contains a memory address."""
    if isinstance(value, str):
        return value
    if inspect.isroutine(value):
        raise ValueError(f"the value has no field {value.__name__!r}, only a method of that name")
    return format_cell(list(value) if isinstance(value, Iterator) else value)


@jinja2.pass_context
def _enforce_deadline(context: Context, values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        context[TIMER_VARIABLE].check_deadline()
        yield value


def _is_bounded_operation(operator: str, left: Any, right: Any) -> bool:
    magnitudes = [abs(operand) for operand in (left, right) if isinstance(operand, int | float)]
    if len(magnitudes) == 2:
        return operator != "**" or (abs(left) <= _MAX_BASE and abs(right) <= _MAX_EXPONENT)
    lengths = [len(operand) for operand in (left, right) if hasattr(operand, "__len__")]
    result_length = max(lengths, default=0) * max(magnitudes, default=0)
    return operator == "*" and result_length <= MAX_OUTPUT_LENGTH


def _convert_to_letter(number: Any, first: int = 0) -> str:
    """The `letter` filter: convert an option's number, counted from `first`, to its letter."""
    if isinstance(number, str) and re.fullmatch("[A-Z]", number):
        return number
    with suppress(TypeError, ValueError):
        index = float(number) - first  # pandas writes 1 as "1.0" in a column with empty cells
        if index in range(len(ascii_uppercase)):
            return ascii_uppercase[int(index)]
    raise ValueError(f"{format_cell(number)!r} is not the number of an option")


def _create_environment() -> _BoundedEnvironment:
    environment = _BoundedEnvironment(undefined=jinja2.StrictUndefined, finalize=format_value)
    environment.globals.clear()
    environment.filters["letter"] = _convert_to_letter
    environment.filters["final_reply"] = read_final_reply
    environment.filters["final_tool_calls"] = read_final_tool_calls
    environment.filters[_LOOP_FILTER] = _enforce_deadline
    for name in _BLOCKED_FILTERS:
        del environment.filters[name]
    return environment


ENVIRONMENT = _create_environment()

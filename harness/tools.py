"""Tools: Python functions that a model can call, described by their type hints and docstrings."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from pydantic import ConfigDict, Field, ValidationError, create_model
from pydantic_core import to_json

from harness.errors import InputError, wrap_plugin_errors
from harness.messages import Message, ToolCall, ToolSpec
from harness.redaction import Redactor
from harness.signatures import get_parameters, resolve_parameter_type
from harness.threads import run_in_daemon_thread
from harness.validation import format_validation_error

DEFAULT_TOOL_TIMEOUT_SECONDS = 60.0
MAX_TOOL_OUTPUT_LENGTH = 20_000


class ToolError(Exception):
    """A failure whose message goes back to the model as it is."""


@dataclass(frozen=True)
class Tool:
    """A tool that a model can call.

    Attributes:
        spec: What the model is told about it.
        invoke: Runs it with the model's arguments, and returns its result.
        timeout: The seconds that one call may take.
        is_stateful: Whether its calls change a sample's own state. Such calls run in order, and
            run again when the sample is replayed, in order to rebuild the state.
    """

    spec: ToolSpec
    invoke: Callable[[dict[str, Any]], Awaitable[Any]]
    timeout: float = DEFAULT_TOOL_TIMEOUT_SECONDS
    is_stateful: bool = False

    @classmethod
    def from_function(cls, function: Callable[..., Any]) -> Self:
        """Create a tool from a function, blocking or async, with type hints and a docstring."""
        signature = FunctionSignature(function)
        return cls(signature.spec, partial(signature.call, function))


class FunctionSignature:
    """The JSON Schema of a function's parameters, and the validation of a call's arguments."""

    def __init__(self, function: Callable[..., Any], skipped_parameter_count: int = 0) -> None:
        name = function.__name__
        with wrap_plugin_errors(f"describing the tool {name}"):
            # Aliases let a parameter have any name, even one that `BaseModel` reserves.
            fields: dict[str, Any] = {
                f"argument_{index}": (
                    resolve_parameter_type(function, parameter),
                    Field(
                        ... if parameter.default is parameter.empty else parameter.default,
                        alias=parameter.name,
                    ),
                )
                for index, parameter in enumerate(get_parameters(function).values())
                if index >= skipped_parameter_count
                and parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
            }
            self._model = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
            parameters = self._model.model_json_schema()
        for schema in (parameters, *parameters["properties"].values()):
            schema.pop("title", None)  # it repeats the name, at the cost of input tokens
        description = inspect.getdoc(function) or ""
        self.spec = ToolSpec(name=name, description=description, parameters=parameters)

    async def call(self, function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
        """Validate `arguments`, and call `function` with them, in a thread if it blocks."""
        try:
            values = self._model.model_validate(arguments)
        except ValidationError as error:
            raise ToolError(f"invalid arguments: {format_validation_error(error)}") from None
        fields = self._model.model_fields
        call = partial(function, **{str(fields[key].alias): value for key, value in values})
        return await (
            call() if inspect.iscoroutinefunction(function) else run_in_daemon_thread(call)
        )


async def execute_tool_call(
    tool: Tool | None, call: ToolCall, redactor: Redactor | None = None
) -> Message:
    """Run one call. A failure becomes a result that tells the model its cause.

    An `InputError`, such as a lost server, is not the model's failure, and stops the run.
    """
    message = Message(role="tool", content="", tool_call_id=call["id"])
    try:
        output = await _invoke_tool(tool, call)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        prefix = "" if isinstance(error, ToolError) else f"{type(error).__name__}: "
        output = f"Error: {prefix}{error}"
        message["is_error"] = True
    if redactor:  # before the truncation, which could split a credential
        output = redactor.redact_reply(output)
    if len(output) > MAX_TOOL_OUTPUT_LENGTH:
        notice = (
            f"[truncated to the first {MAX_TOOL_OUTPUT_LENGTH:,} of {len(output):,} characters]"
        )
        output = f"{output[:MAX_TOOL_OUTPUT_LENGTH]}\n{notice}"
    message["content"] = output
    return message


async def _invoke_tool(tool: Tool | None, call: ToolCall) -> str:
    if "parse_error" in call:
        raise ToolError(f"malformed arguments: {call['parse_error']}")
    if tool is None:
        raise ToolError(f"unknown tool {call['name']!r}")
    try:
        async with asyncio.timeout(tool.timeout) as timeout:
            result = await tool.invoke(call["arguments"])
    except TimeoutError:
        if timeout.expired():
            raise ToolError(f"the tool timed out after {tool.timeout:g} s") from None
        raise
    return result if isinstance(result, str) else to_json(result, fallback=str).decode()

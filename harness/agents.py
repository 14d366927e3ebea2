"""The tool loop: the model calls tools, and gets their results, until it gives an answer."""

import asyncio
import inspect
from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial
from typing import Any

from harness.ask import Ask, StepLimitReached
from harness.backend import Reply
from harness.errors import InputError, wrap_plugin_errors
from harness.messages import Message, Prompt, ToolCall, to_messages
from harness.tools import FunctionSignature, Tool

DEFAULT_MAX_STEPS = 10
type ToolSource = Tool | Callable[..., Any] | type


async def run_agent(
    ask: Ask,
    prompt: Prompt,
    tools: Iterable[ToolSource] = (),
    *,
    max_steps: int = DEFAULT_MAX_STEPS,
    output_schema: Any = None,
) -> Reply:
    """Let the model call tools until it replies without calling one.

    Args:
        ask: The sample's `ask`.
        prompt: The start of the conversation.
        tools: Functions, `Tool` objects and classes. A class is instantiated for this sample, its
            public methods are the tools, and scorers get the instance as `environment`.
        max_steps: The maximum number of model calls.
        output_schema: A JSON Schema or a pydantic model for the final reply.

    Returns:
        The model's final reply.

    Raises:
        StepLimitReached: The model still called tools in its last step. The sample casts no vote.
    """
    tools_by_name = _collect_tools(ask, tools)
    specs = [tool.spec for tool in tools_by_name.values()]
    messages = list(to_messages(prompt))
    for step in range(1, max_steps + 1):
        reply = await ask.generate_reply(messages, tools=specs, output_schema=output_schema)
        if not reply.tool_calls:
            return reply
        if step < max_steps:
            results = await _run_tool_calls(ask, tools_by_name, reply.tool_calls)
            messages = [*messages, reply.to_message(), *results]
    raise StepLimitReached(f"the model was still calling tools after {max_steps} steps")


async def _run_tool_calls(ask: Ask, tools: dict[str, Tool], calls: list[ToolCall]) -> list[Message]:
    """Run the calls concurrently, except that those which change the sample's state keep order."""
    state_lock = asyncio.Lock()

    async def run_call(call: ToolCall) -> Message:
        tool = tools.get(call["name"])
        if tool is None or not tool.is_stateful:
            return await ask.call_tool(tool, call)
        async with state_lock:
            return await ask.call_tool(tool, call)

    if len(calls) == 1:
        return [await run_call(calls[0])]
    async with asyncio.TaskGroup() as task_group:
        tasks = [task_group.create_task(run_call(call)) for call in calls]
    return [task.result() for task in tasks]


def _collect_tools(ask: Ask, sources: Iterable[ToolSource]) -> dict[str, Tool]:
    tools = list(ask.run_tools)
    for source in sources:
        if isinstance(source, Tool):
            tools.append(source)
        elif inspect.isclass(source):
            with wrap_plugin_errors(f"creating the environment {source.__name__}"):
                ask.environment = source()
            tools += _bind_methods(ask.environment)
        else:
            tools.append(_create_function_tool(source))
    tools_by_name: dict[str, Tool] = {}
    for tool in tools:
        if tools_by_name.setdefault(tool.spec["name"], tool) is not tool:
            raise InputError(f"two tools have the name {tool.spec['name']!r}")
    return tools_by_name


def _bind_methods(environment: object) -> list[Tool]:
    environment_class: type = type(environment)
    return [
        Tool(signature.spec, partial(signature.call, getattr(environment, name)), is_stateful=True)
        for name, signature in _describe_methods(environment_class).items()
    ]


@cache
def _describe_methods(environment_class: type) -> dict[str, FunctionSignature]:
    methods = inspect.getmembers_static(environment_class, inspect.isfunction)
    return {
        name: FunctionSignature(method, skipped_parameter_count=1)
        for name, method in methods
        if not name.startswith("_")
    }


# Building a schema takes about a millisecond, so it is not repeated for each sample.
_create_function_tool = lru_cache(maxsize=1024)(Tool.from_function)

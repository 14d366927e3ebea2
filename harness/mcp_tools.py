"""`--mcp`: the tools of Model Context Protocol servers, through the official SDK."""

import asyncio
import shlex
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from harness.errors import InputError, import_extra, truncate_text
from harness.messages import ToolSpec
from harness.redaction import redact_embedded_credentials
from harness.tools import Tool, ToolError

_URL_PREFIXES = ("http://", "https://")
_CONNECT_TIMEOUT_SECONDS = 120  # a command such as `npx` may first download the server
_MAX_CAUSE_LENGTH = 300


@asynccontextmanager
async def connect_mcp_servers(targets: Sequence[str]) -> AsyncIterator[list[Tool]]:
    """Connect to MCP servers, yield their tools, and disconnect on exit.

    Args:
        targets: For each server, its URL or the command that starts it. A command runs without a
            shell, and inherits only basic environment variables such as PATH and HOME.

    Raises:
        InputError: A server cannot be reached or has no tools, or two tools have the same name.
    """
    connections = [_Connection(target) for target in targets]
    # The SDK's task groups would wrap the caller's exceptions, so each connection has its own task.
    tasks = [asyncio.create_task(connection.run_until_closed()) for connection in connections]
    try:
        tools = [tool for each in connections for tool in await each.wait_for_tools()]
        _check_unique_names(tools)
        yield tools
    finally:
        for connection, task in zip(connections, tasks, strict=True):
            connection.close(task)
        await asyncio.gather(*tasks, return_exceptions=True)


class _Connection:
    """The connection to one server."""

    def __init__(self, target: str) -> None:
        self._mcp = import_extra("mcp", "mcp")
        if target.startswith(_URL_PREFIXES):
            self._name = redact_embedded_credentials(target)
            self._client = self._mcp.Client(target, keep_open_on_network_error=True)
        else:
            program, *arguments = _split_command(target)
            self._name = program  # the arguments may contain a credential
            parameters = self._mcp.StdioServerParameters(command=program, args=arguments)
            self._client = self._mcp.Client(parameters)
        self._tools: list[Tool] = []
        self._failure_cause: str | None = None
        self._ready_event = asyncio.Event()
        self._close_event = asyncio.Event()

    async def run_until_closed(self) -> None:
        try:
            async with self._client:
                self._tools = await self._list_tools()
                self._ready_event.set()
                await self._close_event.wait()
        except Exception as error:
            self._failure_cause = _describe_failure(error)
        finally:
            self._ready_event.set()

    def close(self, task: asyncio.Task[None]) -> None:
        """End `task`, which executes `run_until_closed`."""
        self._close_event.set()
        if not self._ready_event.is_set():
            task.cancel()

    async def wait_for_tools(self) -> list[Tool]:
        try:
            await asyncio.wait_for(self._ready_event.wait(), _CONNECT_TIMEOUT_SECONDS)
        except TimeoutError:
            raise self._build_error(f"no response within {_CONNECT_TIMEOUT_SECONDS} s") from None
        if not self._tools:
            raise self._build_error(self._failure_cause or "it has no tools")
        return self._tools

    async def _list_tools(self) -> list[Tool]:
        tools = []
        cursor = None
        while True:
            page = await self._client.list_tools(cursor=cursor)
            for each in page.tools:
                description = each.description or ""
                spec = ToolSpec(
                    name=each.name, description=description, parameters=each.input_schema
                )
                tools.append(Tool(spec, partial(self._call_tool, each.name)))
            cursor = page.next_cursor
            if not cursor:
                return tools

    async def _call_tool(self, name: str, arguments: dict[str, Any]) -> Any:
        """Return the tool's output. A lost connection is an `InputError`, not the tool's result."""
        if self._failure_cause:
            raise self._build_error(self._failure_cause)
        try:
            result = await self._client.call_tool(name, arguments)
        except self._mcp.ConnectionClosedError as error:
            raise self._build_error(_describe_failure(error)) from None
        text = "\n".join(map(_format_content_block, result.content))
        if result.is_error:
            raise ToolError(text)
        return text or result.structured_content or ""

    def _build_error(self, cause: str) -> InputError:
        return InputError(f"the MCP server {self._name!r} failed: {cause}")


def _split_command(command: str) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise InputError(f"--mcp has an invalid command: {error}") from None
    if not words:
        raise InputError("--mcp needs a command or a URL, but its value is empty")
    return words


def _check_unique_names(tools: Sequence[Tool]) -> None:
    for name, count in Counter(tool.spec["name"] for tool in tools).items():
        if count > 1:
            raise InputError(f"the servers of --mcp have {count} tools named {name!r}")


def _format_content_block(block: Any) -> str:
    content = block.resource if block.type == "resource" else block
    if block.type == "resource_link":
        return str(block.uri)
    return str(getattr(content, "text", f"[{block.type} content omitted]"))


def _describe_failure(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    message = redact_embedded_credentials(f"{type(error).__name__}: {error}")
    return truncate_text(message, _MAX_CAUSE_LENGTH)

import asyncio
import shlex
import socket
import subprocess
import sys
import time

import pytest
from helpers import write_file

import harness
from harness.mcp_tools import connect_mcp_servers
from harness.tools import execute_tool_call

SERVER_SOURCE = '''
import os
import sys

from mcp.server import MCPServer

server = MCPServer("test")

@server.tool()
def add(a: int, b: int) -> int:
    """Add two integers."""
    return a + b

@server.tool()
def read_variable(name: str) -> str:
    return os.environ.get(name, "unset")

@server.tool()
def exit_process() -> str:
    os._exit(1)

if len(sys.argv) > 1:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()
'''
SERVER_COMMAND = shlex.join([sys.executable, "server.py"])


async def list_tools(*targets):
    async with connect_mcp_servers(targets) as tools:
        return tools


async def check_tools(target):
    async with connect_mcp_servers([target]) as tools:
        add, read_variable, exit_process = tools
        assert add.spec["description"] == "Add two integers."
        assert add.spec["parameters"]["required"] == ["a", "b"]
        assert await add.invoke({"a": 2, "b": 3}) == "5"
        invalid_call = {"id": "1", "name": "add", "arguments": {"a": "x"}}
        assert (await execute_tool_call(add, invalid_call))["is_error"]
        assert await read_variable.invoke({"name": "OPENAI_API_KEY"}) == "unset"
        for tool in (exit_process, add):
            with pytest.raises(harness.InputError, match=r"the MCP server .* failed"):
                await tool.invoke({})


def wait_for_port(port):
    for _ in range(600):
        with socket.socket() as connection:
            if connection.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    pytest.fail(f"the server did not listen on port {port}")


@pytest.mark.integration
def test_command_provides_tools_without_receiving_keys(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-0123456789")
    write_file("server.py", SERVER_SOURCE)
    asyncio.run(check_tools(SERVER_COMMAND))


@pytest.mark.integration
def test_url_provides_tools():
    write_file("server.py", SERVER_SOURCE)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with subprocess.Popen([sys.executable, "server.py", str(port)]) as process:
        try:
            wait_for_port(port)
            asyncio.run(check_tools(f"http://127.0.0.1:{port}/mcp"))
        finally:
            process.kill()


@pytest.mark.integration
@pytest.mark.parametrize(
    ("targets", "expected_message"),
    [
        ([SERVER_COMMAND, SERVER_COMMAND], "2 tools named 'add'"),
        (["./missing-program --token abc"], "'./missing-program' failed: FileNotFoundError"),
        ([shlex.join([sys.executable, "-c", "pass"])], "failed"),
        (["server 'unclosed"], "invalid command"),
        ([""], "its value is empty"),
    ],
)
def test_unusable_server_is_an_input_error(targets, expected_message):
    write_file("server.py", SERVER_SOURCE)
    with pytest.raises(harness.InputError, match=expected_message):
        asyncio.run(list_tools(*targets))

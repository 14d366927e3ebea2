"""Reads and writes the `tool_results` table."""

import json
from typing import NamedTuple

from harness.messages import Message, ToolCall
from harness.storage.contents import store_content
from harness.storage.records import replace_surrogates
from harness.storage.requests import compute_request_hash
from harness.storage.run_file import RunFile

_SELECT_RESULTS = """
SELECT sample, name, content, seconds FROM tool_results JOIN contents ON hash = content_hash
WHERE item = ?
"""


class ToolResultKey(NamedTuple):
    """Identifies a tool call. `occurrence` counts the sample's earlier calls with `call_hash`."""

    item: int
    sample: int
    call_hash: bytes
    occurrence: int


class StoredToolResult(NamedTuple):
    """The result of one tool call."""

    sample: int
    name: str
    message: Message
    seconds: float


def compute_tool_call_hash(call: ToolCall) -> bytes:
    """Return the hash by which replay finds the result of `call`."""
    return compute_request_hash(json.dumps(call, sort_keys=True))


def write_tool_result(
    run: RunFile, key: ToolResultKey, name: str, message: Message, seconds: float
) -> None:
    """Store a result. The conversation that quotes it later shares the stored text."""
    content_hash = store_content(run.connection, json.dumps(message))
    row = (*key, replace_surrogates(name), content_hash, message.get("is_error", False), seconds)
    run.connection.execute("INSERT INTO tool_results VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)


def find_tool_result(run: RunFile, key: ToolResultKey) -> Message | None:
    """Return the stored result of a call, or None."""
    query = f"{_SELECT_RESULTS} AND sample = ? AND call_hash = ? AND occurrence = ?"
    row = run.connection.execute(query, key).fetchone()
    return None if row is None else json.loads(row[2])


def read_tool_results(run: RunFile, item_index: int) -> list[StoredToolResult]:
    """Return an item's tool results, by sample and then in the order in which they ended."""
    rows = run.connection.execute(
        f"{_SELECT_RESULTS} ORDER BY sample, tool_results.rowid", (item_index,)
    )
    return [
        StoredToolResult(sample, name, json.loads(text), seconds)
        for sample, name, text, seconds in rows
    ]

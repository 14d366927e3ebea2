"""How a call's request is identified and stored.

A request is a JSON object with the `prompt`, the `judge` that it was sent to, and a digest of
any `options` such as tools. The item's own prompt is not stored again: it is null, and if the
model gets it without options, the whole request is NULL. A prompt that is a list of messages is
stored in the `messages` table, where each message links to the one before it.
"""

import json
import sqlite3
from collections.abc import Mapping
from hashlib import blake2b
from typing import Any

from harness.messages import Message, Prompt
from harness.storage.contents import store_content

_HASH_SIZE = 16
_OPTION_FIELDS = ("tools", "tool_choice", "output_schema", "continuations")
_CONVERSATION_QUERY = """
WITH RECURSIVE chain AS (
    SELECT parent, content_hash, 0 AS depth FROM messages WHERE hash = ?
    UNION ALL
    SELECT messages.parent, messages.content_hash, depth + 1
    FROM messages JOIN chain ON messages.hash = chain.parent
    LIMIT 1000000
)
SELECT content FROM chain JOIN contents ON contents.hash = chain.content_hash ORDER BY depth DESC
"""


def compute_request_hash(request: str) -> bytes:
    """Return the hash by which replay finds a stored request."""
    return blake2b(request.encode(), digest_size=_HASH_SIZE).digest()


def compute_options_digest(request_fields: Mapping[str, Any]) -> str | None:
    """Digest the tools, schema and continuations of a request. Return None if it has none."""
    options = [request_fields.get(name) for name in _OPTION_FIELDS]
    if not any(options):
        return None
    return compute_request_hash(json.dumps(options, sort_keys=True)).hex()


def store_request(connection: sqlite3.Connection, request: str) -> str:
    """Store any messages of `request`, and return the value for `calls.request`."""
    values = json.loads(request)
    if isinstance(values["prompt"], str) or not values["prompt"]:
        return request
    last_hash = _store_conversation(connection, values.pop("prompt"))
    return json.dumps({**values, "conversation": last_hash.hex()})


def _store_conversation(connection: sqlite3.Connection, messages: list[Message]) -> bytes:
    texts = [json.dumps(message) for message in messages]
    hashes = [b""]  # each covers a message and all before it
    for text in texts:
        hashes.append(blake2b(hashes[-1] + text.encode(), digest_size=_HASH_SIZE).digest())
    for index in reversed(range(len(texts))):
        message_hash = hashes[index + 1]
        if connection.execute("SELECT 1 FROM messages WHERE hash = ?", (message_hash,)).fetchone():
            break
        row = (message_hash, hashes[index] or None, store_content(connection, texts[index]))
        connection.execute("INSERT INTO messages VALUES (?, ?, ?)", row)
    return hashes[-1]


def read_request_prompt(
    connection: sqlite3.Connection, stored_request: str | None
) -> Prompt | None:
    """Return the prompt of a value of `calls.request`, or None for the item's own prompt."""
    values = json.loads(stored_request or "{}")
    if "conversation" not in values:
        prompt: Prompt | None = values.get("prompt")
        return prompt
    rows = connection.execute(_CONVERSATION_QUERY, (bytes.fromhex(values["conversation"]),))
    return [json.loads(message) for (message,) in rows]

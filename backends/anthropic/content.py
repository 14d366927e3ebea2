"""Converts between the harness's messages and Anthropic's content blocks."""

from collections.abc import Container
from typing import Any

from harness import ImagePart, Message, Reply, TextPart, ToolCall, get_message_text

from ..http.images import parse_data_uri
from ..http.json_body import get_string, join_parts
from ..tool_calls import build_tool_call

type Block = dict[str, Any]

_PROVIDER_DATA_KEY = "anthropic"
_DERIVABLE_BLOCK_TYPES = ("text", "tool_use")  # a reply's text and calls determine these blocks


def format_conversation(
    messages: list[Message], cached_indices: Container[int]
) -> tuple[list[Block], list[dict[str, Any]]]:
    """Return the system blocks and the turns. A cache breakpoint follows `cached_indices`."""
    system_blocks: list[Block] = []
    turns: list[dict[str, Any]] = []
    previous_role = None
    for index, message in enumerate(messages):
        role = message["role"]
        blocks = _format_blocks(message)
        if index in cached_indices and blocks and not message.get("tool_calls"):
            blocks[-1] = blocks[-1] | {"cache_control": {"type": "ephemeral"}}
        if role == "system":
            system_blocks += blocks
        elif previous_role == "tool" and role != "assistant":
            turns[-1]["content"] += blocks  # all results of a turn must be in one message
        else:
            turns.append({"role": "user" if role == "tool" else role, "content": blocks})
        previous_role = role
    return system_blocks, turns


def _format_blocks(message: Message) -> list[Block]:
    if message["role"] == "tool":
        return [_format_tool_result(message)]
    if raw_blocks := message.get("provider_data", {}).get(_PROVIDER_DATA_KEY):
        return list(raw_blocks)
    content = message["content"]
    parts = [TextPart(type="text", text=content)] if isinstance(content, str) else content
    blocks = [_format_part(part) for part in parts]
    blocks += map(_format_tool_use, message.get("tool_calls", ()))
    return _remove_blank_text(blocks) or blocks


def _format_part(part: TextPart | ImagePart) -> Block:
    if part["type"] == "text":
        return dict(part)
    source = {"type": "url", "url": part["url"]}
    if image := parse_data_uri(part["url"]):
        source = {"type": "base64", "media_type": image.media_type, "data": image.data}
    return {"type": "image", "source": source}


def _format_tool_use(call: ToolCall) -> Block:
    return {"type": "tool_use", "id": call["id"], "name": call["name"], "input": call["arguments"]}


def _format_tool_result(message: Message) -> Block:
    block: Block = {
        "type": "tool_result",
        "tool_use_id": message["tool_call_id"],
        "content": get_message_text(message),
    }
    if message.get("is_error"):
        block["is_error"] = True
    return block


def _remove_blank_text(blocks: list[Block]) -> list[Block]:
    """Remove the text blocks that the API refuses, although the model can produce them."""
    return [block for block in blocks if block["type"] != "text" or block["text"].strip()]


def parse_content(blocks: list[Block], stop_reason: str | None) -> Reply:
    """Return the reply that consists of `blocks`."""
    reply = Reply(
        text=join_parts(blocks, "text"),
        reasoning=join_parts(blocks, "thinking") or None,
        finish_reason=stop_reason,
    )
    calls: list[ToolCall] = []
    replayed_blocks = []
    for block in blocks:
        if block["type"] == "tool_use":
            call = build_tool_call(
                len(calls), get_string(block, "id"), block["name"], block["input"]
            )
            calls.append(call)
            block = block | _format_tool_use(call)  # replaces malformed input
        replayed_blocks.append(block)
    if calls:
        reply.tool_calls = calls
        if any(block["type"] not in _DERIVABLE_BLOCK_TYPES for block in blocks):
            reply.provider_data = {_PROVIDER_DATA_KEY: _remove_blank_text(replayed_blocks)}
    return reply

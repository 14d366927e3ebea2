"""Parse a cell that contains a conversation in OpenAI's chat format."""

import json
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from harness.errors import truncate_text
from harness.item import Item
from harness.messages import (
    ImagePart,
    Message,
    TextPart,
    ToolCall,
    get_message_text,
    list_images,
    to_messages,
)
from harness.plugins import parse_json_or_text
from harness.taskfile.cells import parse_literal
from harness.validation import format_validation_error

_TEXT_PART_TYPES = ("text", "input_text", "output_text")
_IMAGE_PART_TYPES = ("image_url", "input_image", "image")


class Conversation(NamedTuple):
    """A parsed conversation.

    Attributes:
        system: The text of a leading system message.
        messages: The turns to send, of which the last is the user's or a tool's.
        final_turn: The assistant's turn that followed them in the data. It is never sent.
    """

    system: str | None
    messages: list[Message]
    final_turn: Message | None


class _ChatModel(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


class _Function(_ChatModel):
    name: str
    arguments: Any = None


class _ChatToolCall(_ChatModel):
    id: str | None = None
    function: _Function


class _ChatMessage(_ChatModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[dict[str, Any]] | None = None
    tool_calls: list[_ChatToolCall] | None = None
    tool_call_id: str | None = None


class _Chat(_ChatModel):
    messages: list[_ChatMessage] = Field(min_length=1)


def parse_conversation(cell: Any) -> Conversation:
    """Parse a list of messages, or its JSON or Python literal.

    Raises:
        ValueError: `cell` is not a conversation that a model can continue.
    """
    try:
        chat = _Chat(messages=parse_literal(cell))
    except ValidationError as error:
        raise ValueError(format_validation_error(error)) from None
    messages = [_convert_message(message, index) for index, message in enumerate(chat.messages)]
    final_turn = messages.pop() if messages[-1]["role"] == "assistant" else None
    if not messages or messages[-1]["role"] not in ("user", "tool"):
        raise ValueError("it must end with a user or tool message, and at most one assistant turn")
    _link_tool_results(messages)
    system = get_message_text(messages.pop(0)) if messages[0]["role"] == "system" else None
    return Conversation(system, messages, final_turn)


def read_final_reply(cell: Any) -> str:
    """Return the text of a conversation's final assistant turn, or "" if it has none."""
    final_turn = parse_conversation(cell).final_turn
    return get_message_text(final_turn) if final_turn else ""


def read_final_tool_calls(cell: Any) -> str:
    """Return the calls of a conversation's final assistant turn as JSON, or "" if it has none."""
    final_turn = parse_conversation(cell).final_turn
    if final_turn is None:
        return ""
    calls = final_turn.get("tool_calls", [])
    return json.dumps([{"name": call["name"], "arguments": call["arguments"]} for call in calls])


def flatten_conversation(item: Item) -> Item:
    """Return `item` with a transcript as its prompt, because a judge sees only the last message."""
    messages = to_messages(item.prompt)
    if len(messages) == 1:
        return item
    lines = []
    for message in messages:
        if text := get_message_text(message):
            lines.append(f"{message['role']}: {text}")
        for call in message.get("tool_calls", ()):
            arguments = json.dumps(call["arguments"], ensure_ascii=False)
            lines.append(f"{message['role']} calls {call['name']}: {arguments}")
    transcript = TextPart(type="text", text="\n".join(lines))
    return replace(
        item, prompt=[Message(role="user", content=[*list_images(messages), transcript])]
    )


def _convert_message(source: _ChatMessage, message_index: int) -> Message:
    role = "system" if source.role == "developer" else source.role
    message = Message(role=role, content=_convert_content(source.content or ""))
    if role == "user" and not message["content"]:
        raise ValueError(f"messages.{message_index} is a user message without content")
    if source.tool_calls:
        message["tool_calls"] = [
            _convert_tool_call(call, f"call_{message_index}_{call_index}")
            for call_index, call in enumerate(source.tool_calls)
        ]
    if source.tool_call_id:
        message["tool_call_id"] = source.tool_call_id
    return message


def _convert_content(content: str | list[dict[str, Any]]) -> str | list[TextPart | ImagePart]:
    if isinstance(content, str):
        return content
    parts = [_convert_part(part) for part in content]
    has_image = any(part["type"] == "image" for part in parts)
    return parts if has_image else get_message_text(Message(role="user", content=parts))


def _convert_part(part: dict[str, Any]) -> TextPart | ImagePart:
    part_type = part.get("type")
    if part_type in _TEXT_PART_TYPES and isinstance(part.get("text"), str):
        return TextPart(type="text", text=part["text"])
    image = part.get("image_url") or part
    url = image.get("url") if isinstance(image, dict) else image
    if part_type in _IMAGE_PART_TYPES and isinstance(url, str):
        return ImagePart(type="image", url=url)
    raise ValueError(f"expected a text or image_url part, not {truncate_text(repr(part))}")


def _convert_tool_call(call: _ChatToolCall, default_id: str) -> ToolCall:
    arguments = call.function.arguments or {}
    if isinstance(arguments, str):
        arguments = parse_json_or_text(arguments)
    if not isinstance(arguments, dict):
        raise ValueError(f"the arguments of the call to {call.function.name} are not a JSON object")
    return ToolCall(id=call.id or default_id, name=call.function.name, arguments=arguments)


def _link_tool_results(messages: list[Message]) -> None:
    """Check that each tool call has one result. Results without ids are matched in order."""
    pending_ids: list[str] = []
    for index, message in enumerate(messages):
        if message["role"] == "tool":
            call_id = message.setdefault("tool_call_id", next(iter(pending_ids), ""))
            if call_id not in pending_ids:
                raise ValueError(f"messages.{index} is a tool result without a matching tool call")
            pending_ids.remove(call_id)
        elif pending_ids:
            break
        else:
            pending_ids = [call["id"] for call in message.get("tool_calls", ())]
    if pending_ids:
        raise ValueError(f"the tool call {pending_ids[0]!r} has no result")

"""Converts between the harness's messages and Gemini's contents and parts."""

from typing import Any
from urllib.parse import urlsplit

from harness import ImagePart, Message, Reply, TextPart, ToolCall, get_message_text

from ..http.images import parse_data_uri
from ..http.json_body import get_string, remove_unset_fields
from ..tool_calls import build_tool_call

type Part = dict[str, Any]

_PROVIDER_DATA_KEY = "gemini"
# Gemini 3 requires a signature on each turn's first call. It accepts this for one it did not make.
_PLACEHOLDER_SIGNATURE = "skip_thought_signature_validator"
_MALFORMED_CALL_NAME = "malformed_function_call"


def format_conversation(messages: list[Message]) -> tuple[list[Part], list[dict[str, Any]]]:
    """Return the parts of the system instruction, and the contents."""
    system_parts: list[Part] = []
    contents: list[dict[str, Any]] = []
    function_calls: dict[str, Any] = {}  # as sent, by the id of the `ToolCall`
    previous_role = None
    for message in messages:
        role = message["role"]
        if role == "tool":
            parts = [_format_function_response(message, function_calls)]
        else:
            parts = _format_parts(message)
            call_ids = [call["id"] for call in message.get("tool_calls", ())]
            function_calls.update(zip(call_ids, _list_function_calls(parts), strict=False))
        if role == "system":
            system_parts += parts
        elif role == previous_role == "tool":
            contents[-1]["parts"] += parts  # all results of a turn must be in one content
        else:
            contents.append({"role": "model" if role == "assistant" else "user", "parts": parts})
        previous_role = role
    return system_parts, contents


def _format_parts(message: Message) -> list[Part]:
    if raw_parts := message.get("provider_data", {}).get(_PROVIDER_DATA_KEY):
        return list(raw_parts)
    content = message["content"]
    parts = [{"text": content}] if isinstance(content, str) else list(map(_format_part, content))
    call_parts: list[Part] = [
        {"functionCall": {"name": call["name"], "args": call["arguments"]}}
        for call in message.get("tool_calls", ())
    ]
    if call_parts:
        call_parts[0]["thoughtSignature"] = _PLACEHOLDER_SIGNATURE
    return _remove_empty_text(parts + call_parts) or parts


def _format_part(part: TextPart | ImagePart) -> Part:
    if part["type"] == "text":
        return {"text": part["text"]}
    if image := parse_data_uri(part["url"]):
        return {"inlineData": {"mimeType": image.media_type, "data": image.data}}
    import mimetypes

    media_type, _ = mimetypes.guess_file_type(urlsplit(part["url"]).path)
    return {"fileData": remove_unset_fields({"mimeType": media_type, "fileUri": part["url"]})}


def _format_function_response(message: Message, function_calls: dict[str, Any]) -> Part:
    function_call = function_calls[message["tool_call_id"]]
    result_key = "error" if message.get("is_error") else "output"
    response = {
        "id": function_call.get("id"),  # only an id that Gemini gave is sent back
        "name": function_call["name"],
        "response": {result_key: get_message_text(message)},
    }
    return {"functionResponse": remove_unset_fields(response)}


def _list_function_calls(parts: list[Part]) -> list[Any]:
    return [part["functionCall"] for part in parts if part.get("functionCall")]


def _remove_empty_text(parts: list[Part]) -> list[Part]:
    return [part for part in parts if part != {"text": ""}]


def parse_parts(parts: list[Part], finish_reason: str | None) -> Reply:
    """Return the reply that consists of `parts`."""
    text = "".join(part.get("text") or "" for part in parts if not part.get("thought"))
    reasoning = "".join(part.get("text") or "" for part in parts if part.get("thought"))
    calls = [
        build_tool_call(index, get_string(call, "id"), call["name"], call.get("args"))
        for index, call in enumerate(_list_function_calls(parts))
    ]
    return Reply(
        text=text,
        reasoning=reasoning or None,
        finish_reason=finish_reason,
        tool_calls=calls or None,
        provider_data={_PROVIDER_DATA_KEY: _remove_empty_text(parts)} if calls else None,
    )


def build_malformed_call_reply(finish_reason: str, cause: str) -> Reply:
    """Represent a call that Gemini could not parse, so that the model is told the cause."""
    call = ToolCall(id="call_0", name=_MALFORMED_CALL_NAME, arguments={}, parse_error=cause)
    return Reply(text="", finish_reason=finish_reason, tool_calls=[call])

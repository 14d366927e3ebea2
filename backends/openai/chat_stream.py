"""Assembles a chat completion from its streamed chunks."""

from typing import Any

from ..http.json_body import remove_unset_fields
from ..http.streaming import StreamAssembler, append_fragment

_TEXT_FIELDS = ("content", "refusal", "reasoning", "reasoning_content")
_REASONING_TEXT_FIELDS = ("text", "summary")


class ChatStreamAssembler(StreamAssembler):
    ends_with_marker = True

    def __init__(self) -> None:
        super().__init__()
        self._body: dict[str, Any] = {}
        self._choices: dict[int, dict[str, Any]] = {}

    def add_event(self, event: Any) -> bool:
        self._body |= remove_unset_fields(event)
        has_output = False
        for chunk in event.get("choices") or ():
            choice = self._choices.setdefault(chunk.get("index") or 0, {"message": {}})
            delta = chunk.pop("delta", None) or {}
            choice |= remove_unset_fields(chunk)
            _merge_delta(choice["message"], delta)
            has_output |= any(map(delta.get, (*_TEXT_FIELDS, "tool_calls")))
        return has_output

    def build_body(self) -> Any:
        return self._body | {"choices": list(self._choices.values())}


def _merge_delta(message: dict[str, Any], delta: dict[str, Any]) -> None:
    for name, value in remove_unset_fields(delta).items():
        if name in _TEXT_FIELDS:
            _merge_text(message, name, value)
        elif name == "tool_calls":
            for fragment in value:
                _merge_tool_call(message.setdefault(name, []), fragment)
        elif name == "reasoning_details":
            for fragment in value:
                _merge_reasoning_detail(message.setdefault(name, []), fragment)
        else:
            message[name] = value


def _merge_text(message: dict[str, Any], name: str, fragment: str | list[Any]) -> None:
    if isinstance(fragment, list):
        # Mistral mixes strings with lists of parts.
        fragment = "".join(part["text"] for part in fragment if part["type"] == "text")
    append_fragment(message, name, fragment)


def _merge_tool_call(calls: list[dict[str, Any]], fragment: dict[str, Any]) -> None:
    call = next((call for call in reversed(calls) if _is_same_call(call, fragment)), None)
    if call is None:
        call = {"index": fragment.get("index"), "function": {}}
        calls.append(call)
    function = fragment.pop("function", None) or {}
    call |= {name: value for name, value in fragment.items() if value}
    if function.get("name"):
        call["function"]["name"] = function["name"]
    if isinstance(function.get("arguments"), str):
        append_fragment(call["function"], "arguments", function["arguments"])
    elif function.get("arguments"):
        call["function"]["arguments"] = function["arguments"]


def _is_same_call(call: dict[str, Any], fragment: dict[str, Any]) -> bool:
    # Some servers give all calls the same index or none, and distinguish them only by id.
    has_other_id = fragment.get("id") and call.get("id") and fragment["id"] != call["id"]
    return call["index"] == fragment.get("index") and not has_other_id


def _merge_reasoning_detail(details: list[dict[str, Any]], fragment: dict[str, Any]) -> None:
    """Rebuild OpenRouter's reasoning blocks, because a signature covers a block's whole text."""
    previous = details[-1] if details else {}
    is_same_block = all(previous.get(name) == fragment.get(name) for name in ("type", "index"))
    if not (details and is_same_block) or "data" in fragment:
        details.append(fragment)
        return
    for name, value in fragment.items():
        if value and name in _REASONING_TEXT_FIELDS:
            append_fragment(previous, name, value)
        elif value:
            previous[name] = value

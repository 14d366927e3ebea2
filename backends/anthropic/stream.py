"""Assembles a message from the events of Anthropic's stream."""

from typing import Any

from ..http.json_body import parse_json_body, remove_unset_fields
from ..http.streaming import StreamAssembler, append_fragment

_FRAGMENT_FIELDS = ("text", "thinking", "signature", "partial_json")


class MessageStreamAssembler(StreamAssembler):
    def __init__(self) -> None:
        super().__init__()
        self._message: dict[str, Any] = {}
        self._usage: dict[str, Any] = {}
        self._blocks: dict[int, dict[str, Any]] = {}

    def add_event(self, event: Any) -> bool:
        match event["type"]:
            case "message_start":
                self._message |= event["message"]
                self._usage |= event["message"].get("usage") or {}
            case "content_block_start":
                self._blocks[event["index"]] = dict(event["content_block"])
                return "name" in event["content_block"]  # a tool's name is output
            case "content_block_delta":
                _merge_delta(self._blocks[event["index"]], event["delta"])
                return True
            case "message_delta":
                self._message |= remove_unset_fields(event["delta"])
                self._usage |= remove_unset_fields(event.get("usage") or {})  # cumulative
            case "message_stop":
                self.is_complete = True
        return False

    def build_body(self) -> Any:
        blocks = list(self._blocks.values())
        for block in blocks:
            if input_json := block.pop("partial_json", None):
                block["input"] = parse_json_body(input_json.encode(errors="replace"))
        return self._message | {"content": blocks, "usage": self._usage}


def _merge_delta(block: dict[str, Any], delta: dict[str, Any]) -> None:
    for name in _FRAGMENT_FIELDS:
        if name in delta:
            append_fragment(block, name, delta[name])
    if "citation" in delta:
        append_fragment(block, "citations", [delta["citation"]])

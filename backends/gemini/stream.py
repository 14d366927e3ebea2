"""Assembles a response from Gemini's stream, whose events are partial responses."""

from typing import Any

from ..http.json_body import get_string, remove_unset_fields
from ..http.streaming import StreamAssembler, append_fragment


class ContentStreamAssembler(StreamAssembler):
    def __init__(self) -> None:
        super().__init__()
        self._body: dict[str, Any] = {}
        self._candidate: dict[str, Any] = {}
        self._parts: list[dict[str, Any]] = []

    def add_event(self, event: Any) -> bool:
        candidate = (event.get("candidates") or [{}])[0]
        parts = (candidate.get("content") or {}).get("parts") or []
        self._body |= remove_unset_fields(event)
        self._candidate |= remove_unset_fields(candidate)
        for part in parts:
            self._add_part(part)
        if candidate.get("finishReason") or get_block_reason(event):
            self.is_complete = True
        return any(part.get("text") or part.get("functionCall") for part in parts)

    def build_body(self) -> Any:
        return self._body | {"candidates": [self._candidate | {"content": {"parts": self._parts}}]}

    def _add_part(self, part: dict[str, Any]) -> None:
        # Only plain text is merged, because a signature must stay on the part that carried it.
        previous = self._parts[-1] if self._parts else {}
        if part.keys() == previous.keys() == {"text"}:
            append_fragment(previous, "text", part["text"])
        else:
            self._parts.append(part)


def get_block_reason(body: Any) -> str | None:
    """Return why the provider blocked the prompt, or None if it did not."""
    return get_string(body.get("promptFeedback") or {}, "blockReason")

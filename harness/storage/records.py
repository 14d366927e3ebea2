"""The rows of a run file, as typed values."""

import json
from typing import Any, NamedTuple, Self

from harness.item import Item
from harness.messages import Prompt, ToolCall

_ITEM_EXTRAS = ("other_golds", "choices", "cells")
encode_json = json.JSONEncoder(separators=(",", ":"), default=str).encode
decode_json = json.JSONDecoder().decode


def replace_surrogates(text: str) -> str:
    """Replace unpaired surrogates, which JSON can carry but SQLite cannot store."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def list_item_values(item: Item) -> tuple[str, str, str | None, Any, Any, Any]:
    """Return the columns of an `ItemRow` after its index, before any is encoded as JSON."""
    extras = None
    if item.other_golds or item.choices or item.cells or item.system:
        names = (*_ITEM_EXTRAS, "system") if item.system else _ITEM_EXTRAS
        extras = {name: getattr(item, name) for name in names}
    group = None if item.group is None else str(item.group)
    return str(item.id), str(item.gold), group, item.prompt, item.fields, extras


class ItemRow(NamedTuple):
    """A row of the `items` table. `prompt`, `fields` and `extras` are JSON."""

    item_index: int
    id: str
    gold: str
    group: str | None
    prompt: str
    fields: str
    extras: str | None

    @classmethod
    def from_item(cls, item_index: int, item: Item) -> Self:
        """Encode `item` for storage."""
        item_id, gold, group, prompt, fields, extras = list_item_values(item)
        prompt_json = encode_json(prompt)
        fields_json = encode_json(fields)
        extras_json = extras and encode_json(extras)
        return cls(item_index, item_id, gold, group, prompt_json, fields_json, extras_json)

    def to_item(self) -> Item:
        """Return a new `Item` that shares no mutable value with any other."""
        extras = decode_json(self.extras) if self.extras else {}
        prompt = decode_json(self.prompt)
        return Item(self.id, prompt, self.gold, decode_json(self.fields), self.group, **extras)


class CallKey(NamedTuple):
    """Identifies a call that is about to be sent.

    Attributes:
        item: The item's index.
        sample: The sample's index.
        step: The call's index within the sample.
        attempt: How many earlier attempts at this step are stored.
        role: The endpoint's role.
        request: The request as JSON, or None for the item's own prompt sent to the model.
        occurrence: How many times the sample has sent the same request before.
        max_tokens: The output limit that the user set.
    """

    item: int
    sample: int
    step: int
    attempt: int
    role: str
    request: str | None
    occurrence: int
    max_tokens: int | None


class StoredCall(NamedTuple):
    """One attempt at a call. The field names are keys of `export --full`."""

    sample: int
    step: int
    attempt: int
    role: str
    status: str  # a `CallStatus` value
    request: Prompt | None  # None for the item's own prompt
    text: str | None
    reasoning: str | None
    input: int | None
    output: int | None
    cost: float | None
    finish_reason: str | None
    seconds: float | None
    reused: bool
    first_token_seconds: float | None
    metadata: dict[str, Any] | None
    tool_calls: list[ToolCall] | None
    log_likelihoods: list[float] | None

"""The reader for `answer: tool_call`."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from harness.answers.call_syntax import WrittenCall, find_calls, parse_calls
from harness.answers.gold_calls import CallMatcher, convert_gold_arguments
from harness.answers.json_values import serialize_value
from harness.answers.reader import Reader, get_accepted_golds
from harness.answers.tool_specs import normalize_tool_name
from harness.backend import Reply
from harness.errors import InputError, format_unknown_name
from harness.item import Item
from harness.messages import ToolSpec
from harness.tables.row import to_json_value


class ToolCallReader(Reader):
    """Reads a reply's tool calls as one vote, whatever the order of the calls and of their keys.

    A reply that has text and no call is the vote `[]`.

    Args:
        normalize_string: Applied to both sides before string values are compared. By default,
            strings must be identical.
    """

    def __init__(self, normalize_string: Callable[[str], str] = str) -> None:
        self._matcher = CallMatcher(normalize_string)

    def read_reply(self, reply: Reply) -> str | None:
        """Return the vote for `reply`, or None if it is empty or has malformed arguments."""
        if not reply.tool_calls:
            return _read_text(reply.text)
        if any("parse_error" in call for call in reply.tool_calls):
            return None
        try:
            return _serialize_calls(
                WrittenCall(call["name"], to_json_value(call["arguments"], ""))
                for call in reply.tool_calls
            )
        except InputError:  # the arguments exceed the nesting limit
            return None

    def read(self, text: str, item: Item) -> str | None:
        """Return the vote for the calls that `text` contains as JSON or in Python syntax."""
        return _read_text(text)

    def parse_gold(self, text: str, choices: Sequence[str] = ()) -> str:
        """Like `parse_gold_calls`, for an item whose tools are unknown."""
        return self.parse_gold_calls(text)

    def parse_gold_calls(self, text: str, tools: Sequence[ToolSpec] = ()) -> str:
        """Return the gold calls in `text` in canonical form.

        Args:
            text: The calls, as JSON or in Python syntax. `[]` means that no call is correct.
            tools: The item's tools. Their schemas distinguish an array from a list of allowed
                values.

        Raises:
            ValueError: `text` is malformed, or calls a tool that is not one of `tools`.
        """
        if not text.strip():
            raise ValueError("it is empty. Write [] where no call is expected")
        schemas = {tool["name"]: tool["parameters"] for tool in tools}
        calls = []
        for call in parse_calls(text):
            name = normalize_tool_name(call.name)
            if schemas and name not in schemas:
                raise ValueError(format_unknown_name("tool", name, schemas))
            calls.append(WrittenCall(name, convert_gold_arguments(call, schemas.get(name, {}))))
        return _serialize_calls(calls)

    def score(self, vote: str, item: Item) -> float:
        """Return 1 if the calls of `vote` match those of a gold one to one, and otherwise 0."""
        calls = json.loads(vote)
        golds = map(json.loads, get_accepted_golds(item))
        return float(any(self._matcher.match_calls(calls, gold) for gold in golds))


def _read_text(text: str) -> str | None:
    return _serialize_calls(find_calls(text)) if text.strip() else None


def _serialize_calls(calls: Iterable[WrittenCall]) -> str:
    serialized_calls = sorted(_serialize_call(call.name, call.arguments) for call in calls)
    return f"[{','.join(serialized_calls)}]"


def _serialize_call(name: str, arguments: dict[str, Any]) -> str:
    # The name comes first, so that it remains visible where a table truncates the vote.
    serialized_name = serialize_value(normalize_tool_name(name))
    return f'{{"name":{serialized_name},"arguments":{serialize_value(arguments)}}}'

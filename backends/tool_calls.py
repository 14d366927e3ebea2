"""Converts tool calls between the providers' representations and `ToolCall`."""

import json
import re
from typing import Any, NoReturn

from harness import InputError, Request, ToolCall

TOOL_CHOICE_MODES = ("auto", "none", "required")  # any other `tool_choice` is a tool's name

_TOOL_NAME_PATTERN = re.compile(r"[A-Za-z0-9_-]+")
_MAX_QUOTED_LENGTH = 500  # characters of malformed arguments


def build_tool_call(index: int, call_id: str | None, name: str, arguments: Any) -> ToolCall:
    """Return a reply's call number `index`. `arguments` is an object or its JSON text."""
    # A generated id is deterministic, so that a replayed conversation has the same requests.
    call = ToolCall(id=call_id or f"call_{index}", name=name, arguments={})
    try:
        call["arguments"] = _parse_arguments(arguments)
    except (ValueError, RecursionError) as error:
        call["parse_error"] = f"{error}, in: {str(arguments)[:_MAX_QUOTED_LENGTH]}"
    return call


def _parse_arguments(arguments: Any) -> dict[str, Any]:
    if isinstance(arguments, str):
        # Some servers send an empty string for a tool without parameters.
        arguments = json.loads(arguments.strip() or "{}", parse_constant=_reject_constant)
    if arguments is None:
        return {}
    if not isinstance(arguments, dict):
        raise ValueError("the arguments are not a JSON object")
    return arguments


def _reject_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not valid JSON")


def format_arguments(call: ToolCall) -> str:
    """Return the arguments of `call` as compact JSON, which is how models write them."""
    return json.dumps(call["arguments"], ensure_ascii=False, separators=(",", ":"))


def check_tool_names(request: Request, max_length: int) -> None:
    """Raise `InputError` if a tool of `request` has a name that the provider refuses."""
    for tool in request.tools or ():
        name = tool["name"]
        if len(name) > max_length or not _TOOL_NAME_PATTERN.fullmatch(name):
            raise InputError(
                f"the provider refuses the tool name {name!r}. A name has at most {max_length} "
                "characters: ASCII letters, digits, '_' and '-'"
            )


def check_tool_results(request: Request) -> None:
    """Raise `InputError` if a tool message of `request` does not answer an earlier call."""
    call_ids = set()
    for number, message in enumerate(request.messages, start=1):
        for call in message.get("tool_calls", ()):
            call_ids.add(call["id"])
        if message["role"] == "tool" and message.get("tool_call_id") not in call_ids:
            raise InputError(
                f"message {number} has the role 'tool', but its tool_call_id "
                f"({message.get('tool_call_id')!r}) is not the id of an earlier tool call"
            )

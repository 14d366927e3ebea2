"""Display blocks for prompts, and for the transcript of one item."""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

from harness.blocks import Block, VerbatimText
from harness.errors import truncate_text
from harness.messages import Message, Prompt, ToolCall, to_messages
from harness.rendering.formatting import format_score

_MAX_IMAGE_URL_LENGTH = 60


def format_prompt(prompt: Prompt) -> str:
    """Format a prompt as text, with the role above each message of a conversation."""
    return prompt if isinstance(prompt, str) else "\n".join(map(_format_message, prompt))


def describe_prompt(prompt: Prompt) -> Iterator[Block]:
    """Yield one block for each message of `prompt`."""
    for message in to_messages(prompt):
        yield VerbatimText(_format_message(message))


def _format_message(message: Message) -> str:
    heading: str = message["role"]
    if "tool_call_id" in message:
        outcome = "error" if message.get("is_error") else "result"
        heading = f"tool {outcome} {message['tool_call_id']}"
    content = message["content"]
    if isinstance(content, str):
        parts = [content]
    else:
        parts = [
            part["text"]
            if part["type"] == "text"
            else f"<image {truncate_text(part['url'], _MAX_IMAGE_URL_LENGTH)}>"
            for part in content
        ]
    tool_calls = map(_format_tool_call, message.get("tool_calls", ()))
    return _join_lines([f"[{heading}]", *parts, *tool_calls])


def _format_tool_call(call: ToolCall) -> str:
    arguments = call.get("parse_error") or json.dumps(call["arguments"], ensure_ascii=False)
    return f"<tool call {call['id']}> {call['name']}({arguments})"


def _join_lines(lines: Iterable[str | None]) -> str:
    return "\n".join(filter(None, lines))


def count_common_messages(first: list[Message], second: list[Message]) -> int:
    """Return the length of the common prefix of two conversations."""
    for index, (first_message, second_message) in enumerate(zip(first, second, strict=False)):
        if first_message != second_message:
            return index
    return min(len(first), len(second))


def describe_item(item: dict[str, Any]) -> Iterator[Block]:
    """Yield the result, prompt and calls of an item that `harness.show_item` returned."""
    answers = f"answer {item['answer'] or '-'}, gold {item['gold'] or '-'}"
    result = "unused" if item.get("unused") else format_score(item["score"])
    yield f"Item {item['id']} is {result}: {answers}"
    if item["system"]:
        yield VerbatimText(f"[system]\n{item['system']}")
    yield from describe_prompt(item["prompt"])
    for cell, predictions in item.get("cells", {}).items():
        yield f"{cell}: {', '.join(predictions)}"
    samples = {sample["sample"]: sample for sample in item["samples"]}
    for sample_index, calls in groupby(item["calls"], itemgetter("sample")):
        sample = samples.get(sample_index, {})
        title = f"sample {sample_index} ({_format_outcome(sample)})"
        yield from _describe_calls(calls, to_messages(item["prompt"]), title)
        if sample.get("scores"):
            lines = [_format_named_score(*entry) for entry in sample["scores"].items()]
            yield VerbatimText(_join_lines([f"[sample {sample_index}: scorers]", *lines]))


def _describe_calls(
    calls: Iterable[dict[str, Any]], item_messages: list[Message], title: str
) -> Iterator[Block]:
    """Yield one sample's replies, each after the messages that have not been shown before it."""
    previous_calls: dict[str, tuple[list[Message], dict[str, Any]]] = {}
    for call in calls:
        previous_messages, previous_call = previous_calls.get(call["role"], (item_messages, {}))
        messages = item_messages
        if call["request"] is not None:
            omitted_messages = previous_messages[: call.get("request_offset", 0)]
            messages = [*omitted_messages, *to_messages(call["request"])]
        new_messages = messages[count_common_messages(previous_messages, messages) :]
        if new_messages and _is_reply_of(new_messages[0], previous_call):
            new_messages = new_messages[1:]
        if call["request"] is not None:
            yield from describe_prompt(new_messages)
        yield VerbatimText(_format_reply(call, title))
        previous_calls[call["role"]] = (messages, call)


def _is_reply_of(message: Message, call: dict[str, Any]) -> bool:
    if message["role"] != "assistant" or not call:
        return False
    if message.get("tool_calls"):
        return bool(message["tool_calls"] == call["tool_calls"])
    return bool(message["content"] == call["text"])


def _format_reply(call: dict[str, Any], title: str) -> str:
    heading = f"[{title}, step {call['step']}, {call['role']}: {call['status']}]"
    reasoning = call["reasoning"] and f"<reasoning>{call['reasoning']}</reasoning>"
    tool_calls = map(_format_tool_call, call["tool_calls"] or ())
    values = ", ".join(f"{value:.3f}" for value in call["log_likelihoods"] or ())
    log_likelihoods = values and f"log-likelihoods: {values}"
    return _join_lines([heading, reasoning, call["text"], log_likelihoods, *tool_calls])


def _format_outcome(sample: dict[str, Any]) -> str:
    if sample.get("vote") is not None:
        return f"vote {sample['vote']}"
    if sample.get("score") is not None:
        return format_score(sample["score"])
    return str(sample.get("status", "unfinished"))


def _format_named_score(name: str, score: dict[str, Any]) -> str:
    value = "no value" if score["value"] is None else format_score(score["value"])
    category = f" ({score['category']})" if score["category"] else ""
    explanation = f": {score['explanation']}" if score["explanation"] else ""
    return f"{name} is {value}{category}{explanation}"

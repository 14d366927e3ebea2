"""Arranges an item's stored calls as one conversation per sample."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from textwrap import indent
from typing import Any, NamedTuple

from harness.backend import CallStatus
from harness.messages import Message, Prompt, ToolCall, get_message_text, list_images, to_messages
from harness.rendering.formatting import format_cost, format_duration, format_quantity
from harness.results.transcript import count_common_messages
from harness.samples import Sample
from harness.settings import MODEL_ROLE
from harness.storage.contents import resolve_image_references
from harness.storage.queries import StoredScore, read_scores
from harness.storage.records import StoredCall
from harness.storage.run_file import RunFile
from harness.storage.tool_results import StoredToolResult, read_tool_results
from harness.voting import count_votes

_REPLY_STATUSES = (CallStatus.OK, CallStatus.TRUNCATED)
_EMBEDDED_IMAGE_PREFIX = re.compile(r"data:image/(png|jpeg|gif|webp);base64,")
_MAX_SHOWN_URL_LENGTH = 300


class Turn(NamedTuple):
    """One message or reply, as the templates show it.

    Attributes:
        role: The author.
        text: The text.
        note: The status, tokens and duration of the call.
        images: The data URIs of the images to display.
        image_links: The addresses of other images, which are shown as text and never fetched.
        tool_calls: Each tool call, formatted.
        collapsed_texts: Texts that are hidden until opened, by heading, such as the reasoning.
        is_error: Whether the call or the tool failed.
    """

    role: str
    text: str
    note: str = ""
    images: Sequence[str] = ()
    image_links: Sequence[str] = ()
    tool_calls: Sequence[str] = ()
    collapsed_texts: Sequence[tuple[str, str]] = ()
    is_error: bool = False


@dataclass
class SampleTranscript:
    """One sample's turns after the item's prompt. `outcome` is None while it is unfinished."""

    sample_index: int
    outcome: Sample | None = None
    calls: list[StoredCall] = field(default_factory=list)
    tool_results: list[StoredToolResult] = field(default_factory=list)
    scores: list[StoredScore] = field(default_factory=list)

    def format_usage(self) -> str:
        """Format the totals of a sample that has several calls, and otherwise return ""."""
        if len(self.calls) < 2:
            return ""
        token_count = sum((call.input or 0) + (call.output or 0) for call in self.calls)
        steps: list[StoredCall | StoredToolResult] = [*self.calls, *self.tool_results]
        seconds = sum(step.seconds or 0 for step in steps)
        parts = [format_quantity(len(self.calls), "call")]
        if token_count:
            parts.append(format_quantity(token_count, "token"))
        if seconds:
            parts.append(format_duration(seconds))
        return ", ".join(parts)


class ItemTranscript:
    """An item's prompt and samples, read from an open run file."""

    def __init__(self, run_file: RunFile, item_index: int) -> None:
        self._run_file = run_file
        self.item = run_file.read_item(item_index)
        system_prompt = run_file.read_metadata("resolved")["system"] or self.item.system
        self.prompt_turns = self._build_turns(to_messages(self.item.prompt, system_prompt))
        self.samples = _read_samples(run_file, item_index)

    def count_votes(self) -> list[tuple[str, int]]:
        """Return each vote with its count, the most frequent first."""
        outcomes = [sample.outcome for sample in self.samples if sample.outcome]
        return Counter(count_votes(outcomes)).most_common()

    def build_sample_turns(self, sample: SampleTranscript, model_only: bool = False) -> list[Turn]:
        """Return the sample's turns, omitting each message that an earlier turn already shows."""
        turns = []
        conversation = to_messages(self.item.prompt)
        unseen_results = list(sample.tool_results)
        for call in sample.calls:
            if call.role != MODEL_ROLE:
                if not model_only:
                    turns.append(_build_reply_turn(call, _format_request(call.request)))
                continue
            request = to_messages(self.item.prompt if call.request is None else call.request)
            shown_count = count_common_messages(
                _strip_messages(conversation), _strip_messages(request)
            )
            for message in request[shown_count:]:
                result = _pop_tool_result(unseen_results, message)
                turns += [_build_result_turn(result)] if result else self._build_turns([message])
            turns.append(_build_reply_turn(call, request_text=""))
            conversation = request
            if call.status in _REPLY_STATUSES:
                conversation = [*request, Message(role="assistant", content=call.text or "")]
        return turns + [_build_result_turn(result) for result in unseen_results]

    def _build_turns(self, messages: list[Message]) -> list[Turn]:
        resolved_messages = resolve_image_references(messages, self._run_file.connection)
        return [_build_message_turn(message) for message in to_messages(resolved_messages)]


def _read_samples(run_file: RunFile, item_index: int) -> list[SampleTranscript]:
    outcomes = {sample.sample: sample for sample in run_file.read_samples(item_index)}
    calls = _group_by_sample(run_file.read_calls(item_index))
    tool_results = _group_by_sample(read_tool_results(run_file, item_index))
    scores = _group_by_sample(read_scores(run_file, item_index))
    return [
        SampleTranscript(
            index, outcomes.get(index), calls[index], tool_results[index], scores[index]
        )
        for index in sorted({*outcomes, *calls})
    ]


def _group_by_sample[Record: (StoredCall, StoredToolResult, StoredScore)](
    records: Iterable[Record],
) -> defaultdict[int, list[Record]]:
    records_by_sample = defaultdict(list)
    for record in records:
        records_by_sample[record.sample].append(record)
    return records_by_sample


def _pop_tool_result(results: list[StoredToolResult], message: Message) -> StoredToolResult | None:
    """Remove and return the result that `message` holds. Ids may repeat between steps."""
    for index, result in enumerate(results):
        has_same_id = result.message["tool_call_id"] == message.get("tool_call_id")
        if has_same_id and get_message_text(result.message) == get_message_text(message):
            return results.pop(index)
    return None


def _strip_messages(messages: list[Message]) -> list[Message]:
    """Keep only the role and content, because a stored reply lacks the provider's own data."""
    return [Message(role=message["role"], content=message["content"]) for message in messages]


def _build_message_turn(message: Message) -> Turn:
    urls = [image["url"] for image in list_images([message])]
    return Turn(
        role=message["role"],
        text=get_message_text(message),
        images=[url for url in urls if _EMBEDDED_IMAGE_PREFIX.match(url)],
        image_links=[
            url[:_MAX_SHOWN_URL_LENGTH] for url in urls if not _EMBEDDED_IMAGE_PREFIX.match(url)
        ],
        tool_calls=[_format_tool_call(call) for call in message.get("tool_calls", ())],
        is_error=message.get("is_error", False),
    )


def _build_result_turn(result: StoredToolResult) -> Turn:
    turn = _build_message_turn(result.message)
    outcome = "error, " if turn.is_error else ""
    return turn._replace(note=f"{result.name}, {outcome}{format_duration(result.seconds)}")


def _build_reply_turn(call: StoredCall, request_text: str) -> Turn:
    collapsed_texts = {
        "request": request_text,
        "reasoning": call.reasoning,
        "metadata": call.metadata and _format_json(call.metadata),
        "log-likelihoods": call.log_likelihoods and _format_json(call.log_likelihoods),
    }
    return Turn(
        role=call.role,
        text=call.text or "",
        note=_format_call_note(call),
        tool_calls=[_format_tool_call(tool_call) for tool_call in call.tool_calls or ()],
        collapsed_texts=[(heading, str(text)) for heading, text in collapsed_texts.items() if text],
        is_error=call.status != CallStatus.OK,
    )


def _format_call_note(call: StoredCall) -> str:
    parts = []
    if call.status != CallStatus.OK:
        parts.append(call.status.replace("_", " "))
    if call.input is not None and call.output is not None:
        parts.append(f"{call.input:,} input and {call.output:,} output tokens")
    if call.cost:
        parts.append(format_cost(call.cost))
    if call.seconds is not None:
        parts.append(format_duration(call.seconds))
    if call.reused:
        parts.append("reused")
    return ", ".join(parts)


def _format_request(request: Prompt | None) -> str:
    return "\n\n".join(map(get_message_text, to_messages(request or "")))


def _format_tool_call(call: ToolCall) -> str:
    """Format each argument as JSON, except that a multi-line string keeps its line breaks."""
    lines = [call["name"]]
    for name, value in call["arguments"].items():
        is_multiline_string = isinstance(value, str) and "\n" in value
        text = "\n" + indent(value, "  ") if is_multiline_string else _format_json(value)
        lines.append(indent(f"{name}: {text}", "  "))
    if "parse_error" in call:
        lines.append(call["parse_error"])
    return "\n".join(lines)


def _format_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)

"""Finds the calls of another run whose requests are identical to this run's."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from hashlib import blake2b
from itertools import groupby
from typing import Any, NamedTuple

from harness.backend import CallStatus
from harness.execution.context import compute_seed, select_fields
from harness.item import Item
from harness.messages import Message, to_messages
from harness.settings import JUDGE_ROLE, MODEL_ROLE
from harness.storage.contents import replace_images_by_references
from harness.storage.requests import read_request_prompt
from harness.storage.reuse import ReusableReply, SourceCall, iter_source_calls
from harness.storage.run_file import RunFile

_IDENTITY_SETTINGS = (
    "backend",
    "model",
    "temperature",
    "reasoning_effort",
    "extra_body",
    "options",
)

_FINGERPRINTED_SETTINGS = ("options.", "extra_body.", "headers.", "base_url")


class EndpointRecord(NamedTuple):
    """What a run file says about one of its endpoints."""

    role: str
    settings: Mapping[str, Any]
    backend: Mapping[str, Any]
    fingerprints: Mapping[str, str]

    def has_same_code(self, other: EndpointRecord) -> bool:
        """Whether the code of a user's own backend is not known to differ between the two."""
        hashes = {self.backend.get("source_hash"), other.backend.get("source_hash")}
        return len(hashes - {None}) < 2

    def is_same_model(self, other: EndpointRecord) -> bool:
        """Whether both endpoints answer the same messages and seed in the same way."""
        if any(self.settings[name] != other.settings[name] for name in _IDENTITY_SETTINGS):
            return False
        if any(
            self.backend.get(key) != other.backend.get(key) for key in ("revision", "configuration")
        ):
            return False
        if self.backend.get("name") == "<lambda>" and not self.has_same_code(other):
            return False  # it has no name that could identify it
        if self.fingerprints != other.fingerprints:
            return False
        if self.backend.get("address") and other.backend.get("address"):
            return bool(self.backend["address"] == other.backend["address"])
        return bool(self.settings["base_url"] == other.settings["base_url"])


def describe_endpoints(metadata: Mapping[str, Any]) -> list[EndpointRecord]:
    """Return the endpoints that a run's metadata records."""
    resolved = metadata["resolved"]
    fingerprints = metadata.get("fingerprints") or {}
    records = []
    for role, settings, prefix in [
        (MODEL_ROLE, resolved, ""),
        (JUDGE_ROLE, resolved[JUDGE_ROLE], "judge."),
    ]:
        if settings:
            own_fingerprints = {
                path.removeprefix(prefix): fingerprint
                for path, fingerprint in fingerprints.items()
                if path.startswith(tuple(prefix + name for name in _FINGERPRINTED_SETTINGS))
            }
            backend = metadata.get("backend" if role == MODEL_ROLE else f"{role}_backend") or {}
            records.append(EndpointRecord(role, settings, backend, own_fingerprints))
    return records


def compute_request_digest(
    target: EndpointRecord,
    messages: Sequence[Message],
    fields: Mapping[str, Any] | None,
    item_id: str,
    options_digest: str | None = None,
) -> bytes:
    """Digest everything but the seed that the backend of `target` receives in one call."""
    item_key = item_id if target.backend.get("depends_on_item_id") else None
    prompt = replace_images_by_references(list(messages), None)
    text = json.dumps([target.role, prompt, fields, item_key, options_digest], sort_keys=True)
    return blake2b(text.encode(), digest_size=16).digest()


def iter_reusable_replies(
    run: RunFile, target: EndpointRecord
) -> Iterator[tuple[bytes, int, ReusableReply]]:
    """Yield the request digest, seed and reply of each call in `run` that `target` can reuse."""
    for source in describe_endpoints(run.metadata):
        if source.is_same_model(target):
            calls = iter_source_calls(run, source.role)
            for item_index, item_calls in groupby(calls, key=lambda call: call.item):
                yield from _iter_item_replies(
                    run, run.read_item(item_index), item_calls, source, target
                )


def _iter_item_replies(
    run: RunFile,
    item: Item,
    calls: Iterator[SourceCall],
    source: EndpointRecord,
    target: EndpointRecord,
) -> Iterator[tuple[bytes, int, ReusableReply]]:
    run_seed = run.read_metadata("resolved")["seed"]
    system = source.settings["system"] or (item.system if source.role == MODEL_ROLE else None)
    fields = select_fields(item, source.backend.get("fields") or ())
    digests: dict[str | None, bytes] = {}
    for call, occurrence in _iter_calls_with_occurrences(calls):
        if not _is_reusable(call, source, target):
            continue
        request = json.loads(call.request) if call.request else {}
        if call.request not in digests:
            prompt = read_request_prompt(run.connection, call.request) or item.prompt
            messages = to_messages(prompt, system)
            digests[call.request] = compute_request_digest(
                target, messages, fields, item.id, request.get("options")
            )
        judge_round = request.get("round", 0)
        yield (
            digests[call.request],
            compute_seed(run_seed, call.sample, occurrence, judge_round),
            call.reply,
        )


def _iter_calls_with_occurrences(calls: Iterator[SourceCall]) -> Iterator[tuple[SourceCall, int]]:
    """Pair each call with how often its sample sent the same request in earlier steps."""
    step_counts: Counter[tuple[int, str | None]] = Counter()
    previous_step = None
    for call in calls:
        if (call.sample, call.step) != previous_step:
            previous_step = (call.sample, call.step)
            step_counts[call.sample, call.request] += 1
        yield call, step_counts[call.sample, call.request] - 1


def _is_reusable(call: SourceCall, source: EndpointRecord, target: EndpointRecord) -> bool:
    """Errors are never reused. A truncated reply is valid only under the limit that cut it."""
    max_tokens = target.settings["max_tokens"]
    if call.reply.status == CallStatus.TRUNCATED and call.max_tokens is not None:
        return bool(call.max_tokens == max_tokens)
    if call.reply.status not in (CallStatus.OK, CallStatus.TRUNCATED):
        return False
    return bool(max_tokens == source.settings["max_tokens"])

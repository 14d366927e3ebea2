"""Refuses to mix, in one run, replies or scores that come from different settings."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from harness.client.cancellation import SampleSuspended
from harness.errors import InputError, truncate_text
from harness.execution.replay import RequestMismatch
from harness.execution.sampler import Sampler
from harness.plugins import get_python_file
from harness.redaction import REDACTED
from harness.runs.setup import RunSetup
from harness.samples import SampleStatus
from harness.storage.calls import read_max_output_tokens, read_replay_records
from harness.storage.run_file import RunFile

_REQUEST_SETTINGS = (
    "model",
    "seed",
    "system",
    "temperature",
    "reasoning_effort",
    "extra_body",
    "options",
)
_REPLAYED_SAMPLE_COUNT = 20


class ScoringMismatch(InputError):
    """The task would now score a stored reply differently."""


def check_requests(run: RunFile, metadata: Mapping[str, Any], is_signed: bool) -> None:
    """Raise `RequestMismatch` if the new `metadata` would change what the model receives."""
    stored = run.read_metadata("resolved")
    current = metadata["resolved"]
    if change := _describe_change(stored, current, _REQUEST_SETTINGS):
        raise RequestMismatch(change)
    if is_signed:  # another user's fingerprints were made with another key
        for path, fingerprint in (run.read_metadata("fingerprints") or {}).items():
            is_fixed = path.startswith(("options.", "extra_body."))  # an address may change
            if is_fixed and metadata["fingerprints"].get(path, fingerprint) != fingerprint:
                raise RequestMismatch(f"{path} had another value in this run")
    if "backend" in metadata:
        _check_backend(run, metadata)
    if current["max_tokens"] != stored["max_tokens"]:
        _check_max_tokens(run, stored["max_tokens"], current["max_tokens"], "backend" in metadata)
    if current["n"] < stored["n"]:
        raise RequestMismatch(f"-n can only grow: this run has {stored['n']} samples per item")
    if current["limit"] and current["limit"] < run.count_items():
        raise RequestMismatch(f"--limit can only grow: this run has {run.count_items()} items")


def _check_backend(run: RunFile, metadata: Mapping[str, Any]) -> None:
    stored = run.read_metadata("backend")
    current = metadata["backend"]
    # --base-url may move the address, but an environment variable must not do so unnoticed.
    names = ["name", "revision"] + ([] if metadata["resolved"]["base_url"] else ["address"])
    if change := _describe_change(stored, current, names):
        raise RequestMismatch(f"the backend's {change}")

    # A backend's file may be edited in place, or be moved unchanged.
    stored_file = get_python_file(run.read_metadata("resolved")["backend"])
    current_file = get_python_file(metadata["resolved"]["backend"])
    if stored_file is None or current_file is None or stored_file == current_file:
        return
    if "source_hash" in stored:
        is_same_source = stored["source_hash"] == current["source_hash"]
    else:
        is_same_source = not stored_file.is_file() or (
            stored_file.read_bytes() == current_file.read_bytes()
        )
    if not is_same_source:
        raise RequestMismatch(
            f"the backend was {stored_file} in this run, and is now {current_file}"
        )


def _check_max_tokens(
    run: RunFile, stored: int | None, current: int | None, calls_model: bool
) -> None:
    """The limit may be raised, which changes only the replies that it truncated."""
    minimum = stored or read_max_output_tokens(run)
    if current is None or current < minimum or not calls_model:
        raise RequestMismatch(
            f"max_tokens was {stored} in this run, and is now {current}. Only `resume` can change "
            f"it, to a value above {minimum}"
        )


def check_definition(run: RunFile, metadata: Mapping[str, Any]) -> None:
    """Raise `ScoringMismatch` if the task's scoring settings have changed."""
    stored = run.read_metadata("task")["definition"]
    current = metadata["task"]["definition"]
    if change := _describe_change(stored, current, stored | current):
        raise ScoringMismatch(change)


def _describe_change(
    stored: Mapping[str, Any], current: Mapping[str, Any], names: Iterable[str]
) -> str | None:
    for name in names:
        if not _is_same_value(stored.get(name), current.get(name)):
            old_value = truncate_text(repr(stored.get(name)))
            new_value = truncate_text(repr(current.get(name)))
            return f"{name} was {old_value} in this run, and is now {new_value}"
    return None


def _is_same_value(stored: Any, current: Any) -> bool:
    """Compare two settings. An entry of a dict that was stored redacted matches any value."""
    if isinstance(stored, dict) and isinstance(current, dict) and stored.keys() == current.keys():
        return all(
            value == REDACTED or _is_same_value(value, current[key])
            for key, value in stored.items()
        )
    return bool(stored == current)


async def check_stored_samples(setup: RunSetup, run: RunFile) -> None:
    """Replay some finished samples, which detects a change in a Python task's code."""
    sampler = Sampler(
        setup.task, setup.build_ask_context({}), run, lambda *_: True, setup.task.primary_scorers
    )
    first_samples = (
        (item_index, samples[0])
        for item_index, _, _, _, samples in run.iter_items_with_samples()
        if samples and samples[0].status in (SampleStatus.VOTED, SampleStatus.UNREADABLE)
    )
    for item_index, stored in islice(first_samples, _REPLAYED_SAMPLE_COUNT):
        row = run.read_item_row(item_index)
        records = read_replay_records(run, item_index).get(stored.sample, ())
        with suppress(SampleSuspended):
            replayed = await sampler.take_sample(row, stored.sample, records)
            if (replayed.vote, replayed.score) == (stored.vote, stored.score):
                continue
        raise ScoringMismatch(f"the task now reads or judges item {row.id} differently")

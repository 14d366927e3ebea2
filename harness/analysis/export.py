"""A run's items as plain records, for `export`, `show --item` and the report."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zlib import crc32

from harness.analysis.item_results import ItemResult, find_item_result, iter_item_results
from harness.analysis.named_scores import (
    compute_scorer_values,
    get_scorer_names,
    read_sample_scores,
)
from harness.analysis.replies import get_reply_text, read_item_replies
from harness.analysis.sequential_state import read_used_item_indices
from harness.errors import InputError, format_unknown_name
from harness.messages import Message, to_messages
from harness.results.transcript import count_common_messages
from harness.samples import Sample
from harness.storage import queries
from harness.storage.records import StoredCall
from harness.storage.run_file import RunFile, open_reader

_MAX_ID_SUGGESTION_CANDIDATES = 2000
_REPLY_END_LENGTH = 200
_REPLY_FIELDS_BY_KEY = {"metadata": "metadata", "loglikelihoods": "log_likelihoods"}


def compute_gold_checksum(gold: str) -> str:
    """Return a checksum by which two exports can be matched without containing the gold."""
    return f"{crc32(gold.encode()):08x}"


def iter_records(
    run: RunFile, detail: str, sample_limit: int | None = None, cell: str | None = None
) -> Iterator[dict[str, Any]]:
    """Yield the record of each item; see `build_record`.

    If any reply has `metadata` or log-likelihoods, each record except a brief one has those of its
    answer's reply.
    """
    reply_fields = {} if detail == "brief" else _find_reply_fields(run)
    used_indices = read_used_item_indices(run)
    scorer_names = get_scorer_names(run)
    n = queries.load_stop_rule(run, sample_limit).n
    has_extra_keys = detail == "full" or reply_fields or used_indices or scorer_names
    if n == 1 and not (cell or has_extra_keys) and queries.has_all_samples(run, n):
        for item_id, gold, group, vote, score in queries.iter_first_samples(run):
            yield _build_primary_record(detail, item_id, gold, group, vote, score, [vote])
        return
    for result in iter_item_results(run, sample_limit, cell):
        record = _build_result_record(run, result, detail)
        if used_indices is not None:
            record["unused"] = result.item_index not in used_indices
        if scorer_names:
            _add_named_scores(record, run, result, n)
        if reply_fields:
            call = read_item_replies(run, result.item_index, result.samples).model_call
            for key, field_name in reply_fields.items():
                record[key] = getattr(call, field_name) if call else None
        yield record


def _find_reply_fields(run: RunFile) -> dict[str, str]:
    stored_names = queries.read_reply_detail_names(run)
    return {key: name for key, name in _REPLY_FIELDS_BY_KEY.items() if name in stored_names}


@dataclass(frozen=True)
class ItemRecords:
    """The records of a run file with the items' fields. Each iteration reads the file again."""

    path: Path
    sample_limit: int | None

    def __iter__(self) -> Iterator[dict[str, Any]]:
        with open_reader(self.path) as run:
            for record in iter_records(run, "votes", self.sample_limit):
                fields = run.read_fields(queries.read_item_index(run, record["id"]))
                yield record | {name: fields[name] for name in fields if name not in record}


def iter_wrong_items(run: RunFile, sample_limit: int | None) -> Iterator[dict[str, Any]]:
    """Yield the finished items whose score is below 1, with the end of their answer's reply."""
    for result in iter_item_results(run, sample_limit):
        if not result.is_finished or result.score == 1:
            continue
        replies = read_item_replies(run, result.item_index, result.samples)
        text = get_reply_text(replies.model_call)
        yield {
            "id": result.id,
            "gold": result.gold,
            "answer": result.answer,
            "score": result.score,
            "status": replies.sample.status if replies.sample else None,
            "reply_end": text and text.rstrip()[-_REPLY_END_LENGTH:],
        }


def build_record(run: RunFile, result: ItemResult, detail: str) -> dict[str, Any]:
    """Build an item's record at `detail` "brief", "votes" or "full".

    The score of an unfinished item is None.
    """
    record = _build_result_record(run, result, detail)
    if get_scorer_names(run):
        _add_named_scores(record, run, result, queries.load_stop_rule(run).n)
    return record


def _add_named_scores(record: dict[str, Any], run: RunFile, result: ItemResult, n: int) -> None:
    scores = read_sample_scores(run, result)
    record["scorers"] = compute_scorer_values(scores, result, get_scorer_names(run), n)
    for sample in record.get("samples", ()):
        sample["scores"] = {
            name: {"value": value, "explanation": explanation, "category": category}
            for sample_index, name, value, explanation, category in scores
            if sample_index == sample["sample"]
        }


def _build_result_record(run: RunFile, result: ItemResult, detail: str) -> dict[str, Any]:
    score = result.score if result.is_finished else None
    votes = _list_votes(result.samples)
    record = _build_primary_record(
        detail, result.id, result.gold, result.group, result.answer, score, votes
    )
    if detail == "full":
        record |= _read_full_details(run, result)
    return record


def _build_primary_record(
    detail: str,
    item_id: str,
    gold: str,
    group: str | None,
    answer: str | None,
    score: float | None,
    votes: list[str | None],
) -> dict[str, Any]:
    record: dict[str, Any]
    if detail == "brief":
        record = {"id": item_id, "gold_check": compute_gold_checksum(gold), "score": score}
    else:
        record = {
            "id": item_id,
            "gold": gold,
            "answer": answer,
            "correct": None if score is None else score == 1,
            "score": score,
            "votes": votes,
        }
    if group is not None:
        record["group"] = group
    return record


def _list_votes(samples: list[Sample]) -> list[str | None]:
    """List the votes by sample index, with None for a sample that is not stored."""
    if not samples:
        return []
    votes: list[str | None] = [None] * (samples[-1].sample + 1)
    for sample in samples:
        votes[sample.sample] = sample.vote
    return votes


def _read_full_details(run: RunFile, result: ItemResult) -> dict[str, Any]:
    item = run.read_item(result.item_index)
    details: dict[str, Any] = {
        "fields": item.fields,
        "prompt": item.prompt,
        "samples": [sample._asdict() for sample in result.samples],
        "calls": list(_iter_call_records(run.read_calls(result.item_index))),
    }
    if item.system is not None:
        details["system"] = run.read_metadata("resolved")["system"] or item.system
    if item.cells:
        details["cells"] = item.cells
    return details


def _iter_call_records(calls: list[StoredCall]) -> Iterator[dict[str, Any]]:
    """Yield the calls. In a tool loop, a request omits the prefix that the previous one had."""
    previous_requests: dict[tuple[int, str], list[Message]] = {}
    for call in calls:
        record = call._asdict()
        messages = to_messages(call.request or [])
        if any(message["role"] == "tool" for message in messages):
            previous_messages = previous_requests.get((call.sample, call.role), [])
            offset = count_common_messages(previous_messages, messages)
            record |= {"request": messages[offset:], "request_offset": offset}
        previous_requests[call.sample, call.role] = messages
        yield record


def build_item_detail(run: RunFile, item_id: str) -> dict[str, Any]:
    """Build the full record of one item, with its system prompt.

    Raises:
        InputError: The run has no item with `item_id`.
    """
    result = find_item_result(run, item_id)
    if result is None:
        known_ids = queries.read_item_ids(run, _MAX_ID_SUGGESTION_CANDIDATES)
        raise InputError(f"{run.path}: {format_unknown_name('item', item_id, known_ids)}")
    record = build_record(run, result, "full")
    if (used_indices := read_used_item_indices(run)) is not None:
        record["unused"] = result.item_index not in used_indices
    record.setdefault("system", run.read_metadata("resolved")["system"])
    return record

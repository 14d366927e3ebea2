"""Writes to the `calls` table, and the reads that replay and budgets need."""

from collections.abc import Callable
from typing import Any, NamedTuple

from harness.backend import BackendError, CallStatus, Reply, Usage
from harness.storage.records import CallKey, decode_json, encode_json, replace_surrogates
from harness.storage.requests import compute_request_hash, store_request
from harness.storage.run_file import RunFile

_INSERT_CALL = """
INSERT INTO calls (
    item, sample, step, attempt, role, request, occurrence, max_tokens,
    request_hash, reserved_tokens, reserved_cost, batch, status)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'sent')
"""
_COMPLETE_CALL = """
UPDATE calls SET
    status = ?, text = ?, reasoning = ?, finish_reason = ?, details = ?, first_token_seconds = ?,
    input = ?, output = ?, cached = ?, cache_write = ?, reasoning_tokens = ?, cost = ?, seconds = ?
WHERE rowid = ?
"""
_SPEND_QUERY = """
SELECT count(*) FILTER (WHERE NOT shared),
       total(coalesce(input + output, reserved_tokens)),
       total(coalesce(cost, reserved_cost)),
       total(input) FILTER (WHERE is_unpriced),
       total(coalesce(output, reserved_tokens)) FILTER (WHERE is_unpriced)
FROM (SELECT *, cost IS NULL AND reserved_cost = 0 AS is_unpriced FROM calls)
WHERE role = ? AND NOT reused
"""
_DETAIL_FIELDS = ("metadata", "tool_calls", "provider_data", "log_likelihoods")
_UNKNOWN_TOKEN_COUNTS = (None,) * 5
_DISCARDED_OCCURRENCE = -1


class ReplayRecord(NamedTuple):
    """The columns of one attempt that replay needs."""

    sample: int
    step: int
    attempt: int
    role: str
    status: str
    request_hash: bytes | None
    occurrence: int
    max_tokens: int | None
    text: str | None
    input: int | None
    output: int | None
    details: str | None

    @property
    def is_discarded(self) -> bool:
        """Whether the call is kept only for its cost."""
        return self.occurrence == _DISCARDED_OCCURRENCE

    def to_reply(self) -> Reply:
        """Return the stored reply."""
        usage = None if self.output is None else Usage(input=self.input or 0, output=self.output)
        truncated = self.status == CallStatus.TRUNCATED
        details = decode_json(self.details) if self.details else {}
        return Reply(text=self.text or "", truncated=truncated, usage=usage, **details)


class StoredSpend(NamedTuple):
    """What one role's calls have spent. A call without usage counts as its reservation."""

    call_count: int
    tokens: float
    cost: float
    unpriced_input_tokens: float
    unpriced_output_tokens: float


def insert_call(
    run: RunFile, key: CallKey, reserved_tokens: int, reserved_cost: float, batch: int | None = None
) -> int:
    """Record a call before it is sent, so that it counts even after a crash. Return its row id."""
    values = (*encode_request_columns(run, key), reserved_tokens, reserved_cost, batch)
    return run.connection.execute(_INSERT_CALL, values).lastrowid or 0


def insert_shared_call(run: RunFile, key: CallKey, reply: Reply, cost: float | None) -> None:
    """Record a reply that came with another call's request, and so is not a call of its own."""
    row_id = insert_call(run, key, 0, 0.0)
    run.connection.execute("UPDATE calls SET shared = 1 WHERE rowid = ?", (row_id,))
    complete_call(run, row_id, reply, cost, None)


def encode_request_columns(run: RunFile, key: CallKey) -> tuple[Any, ...]:
    """Store the messages of a call's request. Return the columns of `key` and the request hash."""
    if key.request is None:
        return (*key, None)
    stored_key = key._replace(request=store_request(run.connection, key.request))
    return (*stored_key, compute_request_hash(key.request))


def complete_call(
    run: RunFile,
    row_id: int,
    result: Reply | BackendError,
    cost: float | None,
    seconds: float | None,
) -> None:
    """Record the reply or the error of the call in `row_id`."""
    outcome: tuple[str | float | None, ...]
    if isinstance(result, Reply):
        outcome = (
            "truncated" if result.truncated else "ok",
            replace_surrogates(result.text),
            result.reasoning and replace_surrogates(result.reasoning),
            result.finish_reason and replace_surrogates(result.finish_reason),
            _encode_details(result),
            result.first_token_seconds,
        )
    else:
        outcome = (str(result.status), replace_surrogates(str(result)), None, None, None, None)
    usage = result.usage
    token_counts = (
        (usage.input, usage.output, usage.cached, usage.cache_write, usage.reasoning)
        if usage
        else _UNKNOWN_TOKEN_COUNTS
    )
    run.connection.execute(_COMPLETE_CALL, (*outcome, *token_counts, cost, seconds, row_id))


def _encode_details(reply: Reply) -> str | None:
    """Return the optional fields of `reply` that replay needs, as JSON."""
    if not (reply.metadata or reply.tool_calls or reply.provider_data or reply.log_likelihoods):
        return None
    return encode_json({name: value for name in _DETAIL_FIELDS if (value := getattr(reply, name))})


def discard_calls(run: RunFile, item_index: int, sample_index: int, first_step: int) -> None:
    """Exclude a sample's calls from `first_step` on from replay. They still count as spent."""
    run.connection.execute(
        "UPDATE calls SET occurrence = ? WHERE item = ? AND sample = ? AND step >= ?",
        (_DISCARDED_OCCURRENCE, item_index, sample_index, first_step),
    )


def read_replay_records(run: RunFile, item_index: int) -> dict[int, list[ReplayRecord]]:
    """Return an item's stored attempts in order, by sample index."""
    columns = ", ".join(ReplayRecord._fields)
    query = f"SELECT {columns} FROM calls WHERE item = ? ORDER BY sample, step, attempt"
    records: dict[int, list[ReplayRecord]] = {}
    for record in map(ReplayRecord._make, run.connection.execute(query, (item_index,))):
        records.setdefault(record.sample, []).append(record)
    return records


def has_calls(run: RunFile) -> bool:
    """Whether the run has any call."""
    return run.connection.execute("SELECT 1 FROM calls LIMIT 1").fetchone() is not None


def has_reply(run: RunFile, role: str) -> bool:
    """Whether any call of `role` has a complete reply."""
    query = "SELECT 1 FROM calls WHERE role = ? AND status = 'ok' LIMIT 1"
    return run.connection.execute(query, (role,)).fetchone() is not None


def count_calls(run: RunFile, role: str | None = None, status: CallStatus | None = None) -> int:
    """Count the calls, optionally only those of one `role` or with one `status`."""
    query = "SELECT count(*) FROM calls WHERE (:role IS NULL OR role = :role)"
    query += " AND (:status IS NULL OR status = :status)"
    return int(run.connection.execute(query, {"role": role, "status": status}).fetchone()[0])


def read_max_output_tokens(run: RunFile) -> int:
    """Return the length of the model's longest reply, or 0 if none is known."""
    query = "SELECT max(output) FROM calls WHERE role = 'model'"
    return int(run.connection.execute(query).fetchone()[0] or 0)


def read_stored_spend(run: RunFile, role: str) -> StoredSpend:
    """Sum what this run has paid for the calls of `role`."""
    return StoredSpend(*run.connection.execute(_SPEND_QUERY, (role,)).fetchone())


def fill_missing_costs(
    run: RunFile, role: str, compute_cost: Callable[[Usage], float | None]
) -> None:
    """Fill in the cost of the calls of `role` that have usage and no cost."""

    def compute_row_cost(input: int, output: int, cached: int, cache_write: int) -> float | None:
        return compute_cost(
            Usage(input=input, output=output, cached=cached, cache_write=cache_write)
        )

    run.connection.create_function("price", 4, compute_row_cost)
    run.connection.execute(
        "UPDATE calls SET cost = price(input, output, cached, cache_write)"
        " WHERE role = ? AND cost IS NULL AND input IS NOT NULL",
        (role,),
    )

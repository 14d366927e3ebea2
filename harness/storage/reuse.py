"""Reads the replies of one run for reuse, indexes them by request, and copies them to another."""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from harness.backend import CallStatus, Reply, Usage
from harness.storage.calls import encode_request_columns
from harness.storage.records import CallKey, decode_json
from harness.storage.run_file import RunFile


class ReusableReply(NamedTuple):
    """The columns of a call that are copied when it is reused."""

    status: str
    text: str
    reasoning: str | None
    finish_reason: str | None
    details: str | None
    input: int | None
    output: int | None
    cached: int | None
    cache_write: int | None
    reasoning_tokens: int | None
    cost: float | None
    seconds: float | None
    shared: int

    def to_usage(self) -> Usage | None:
        """Return the call's usage, or None if it is unknown."""
        if self.input is None or self.output is None:
            return None
        return Usage(
            input=self.input,
            output=self.output,
            cached=self.cached or 0,
            cache_write=self.cache_write or 0,
        )

    def to_reply(self) -> Reply:
        """Return the stored reply."""
        details = decode_json(self.details) if self.details else {}
        truncated = self.status == CallStatus.TRUNCATED
        return Reply(text=self.text, truncated=truncated, usage=self.to_usage(), **details)


class SourceCall(NamedTuple):
    """One attempt in a run that replies are taken from."""

    item: int
    sample: int
    step: int
    request: str | None
    max_tokens: int | None
    reply: ReusableReply


_REPLY_COLUMNS = ", ".join(ReusableReply._fields)
_REPLY_PLACEHOLDERS = ", ".join("?" * len(ReusableReply._fields))
_INSERT_REUSED_CALL = f"""
INSERT INTO calls (
    item, sample, step, attempt, role, request, occurrence, max_tokens, request_hash,
    reserved_tokens, reserved_cost, reused, {_REPLY_COLUMNS})
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 0, 0, 1, {_REPLY_PLACEHOLDERS})
"""


def iter_source_calls(run: RunFile, role: str) -> Iterator[SourceCall]:
    """Yield every attempt of `role`, ordered by item, sample and step."""
    query = (
        f"SELECT item, sample, step, request, max_tokens, {_REPLY_COLUMNS} FROM calls"
        " WHERE role = ? AND occurrence >= 0 ORDER BY item, sample, step, attempt"
    )
    for row in run.connection.execute(query, (role,)):
        yield SourceCall(*row[:5], ReusableReply._make(row[5:]))  # type: ignore[call-arg]


def insert_reused_call(run: RunFile, key: CallKey, reply: ReusableReply) -> None:
    """Store a copy of another run's call, marked as not paid for by this run."""
    run.connection.execute(_INSERT_REUSED_CALL, (*encode_request_columns(run, key), *reply))


class ReplyIndex:
    """Replies by request digest and seed, in a temporary database so that memory stays flat."""

    def __init__(self) -> None:
        self._connection = sqlite3.connect("", check_same_thread=False)
        self._connection.execute("PRAGMA journal_mode = OFF")
        self._connection.execute(f"CREATE TABLE replies (digest, seed, {_REPLY_COLUMNS})")
        self._connection.execute("CREATE UNIQUE INDEX request ON replies (digest, seed)")

    def add_replies(self, entries: Iterable[tuple[bytes, int, ReusableReply]]) -> None:
        """Add (digest, seed, reply) entries. The first reply to a request is kept."""
        rows: Iterable[tuple[Any, ...]] = (
            (digest, seed, *reply) for digest, seed, reply in entries
        )
        query = f"INSERT OR IGNORE INTO replies VALUES (?, ?, {_REPLY_PLACEHOLDERS})"
        self._connection.executemany(query, rows)

    def find_reply(self, digest: bytes, seed: int) -> ReusableReply | None:
        """Return the reply to a request, or None."""
        query = f"SELECT {_REPLY_COLUMNS} FROM replies WHERE digest = ? AND seed = ?"
        row = self._connection.execute(query, (digest, seed)).fetchone()
        return None if row is None else ReusableReply._make(row)

    def close(self) -> None:
        """Delete the temporary database."""
        self._connection.close()

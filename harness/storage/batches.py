"""Reads and writes the `batches` table, and the calls that are lines of a batch."""

import time
from typing import NamedTuple

from harness.storage.run_file import RunFile


class OpenBatch(NamedTuple):
    """A batch whose results are not stored yet. `remote_id` is None if it never arrived."""

    batch_id: int
    created: float
    remote_id: str | None


class BatchLine(NamedTuple):
    """One call of a batch."""

    row_id: int
    reserved_tokens: int
    reserved_cost: float
    item: int
    sample: int
    step: int


def insert_batch(run: RunFile) -> int:
    """Record a batch before it is submitted, and return its id."""
    query = "INSERT INTO batches VALUES (NULL, ?, NULL, 0)"
    return run.connection.execute(query, (time.time(),)).lastrowid or 0


def write_remote_id(run: RunFile, batch_id: int, remote_id: str) -> None:
    """Record the provider's id of a batch."""
    run.connection.execute("UPDATE batches SET remote = ? WHERE batch = ?", (remote_id, batch_id))


def mark_batch_collected(run: RunFile, batch_id: int) -> None:
    """Record that all results of a batch are stored."""
    run.connection.execute("UPDATE batches SET collected = 1 WHERE batch = ?", (batch_id,))


def delete_batch(run: RunFile, batch_id: int) -> None:
    """Delete a batch that the provider never accepted, with its calls."""
    run.connection.execute("DELETE FROM calls WHERE batch = ?", (batch_id,))
    run.connection.execute("DELETE FROM batches WHERE batch = ?", (batch_id,))


def read_open_batches(run: RunFile) -> list[OpenBatch]:
    """Return the batches whose results are not stored yet."""
    query = "SELECT batch, created, remote FROM batches WHERE NOT collected"
    return [OpenBatch(*row) for row in run.connection.execute(query)]


def read_batch_lines(run: RunFile, batch_id: int) -> list[BatchLine]:
    """Return the calls of a batch."""
    query = "SELECT rowid, reserved_tokens, reserved_cost, item, sample, step FROM calls"
    rows = run.connection.execute(f"{query} WHERE batch = ?", (batch_id,))
    return [BatchLine(*row) for row in rows]

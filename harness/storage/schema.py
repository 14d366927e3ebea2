"""The tables of a run file, and the migrations between formats (docs/run-file.md)."""

import sqlite3
from collections.abc import Callable

from harness.storage.requests import compute_request_hash

APPLICATION_ID = 0x48524E53  # "HRNS"

_FORMAT_1_SCHEMA = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE items (
    item INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, gold TEXT NOT NULL, "group" TEXT,
    prompt TEXT NOT NULL, fields TEXT NOT NULL, extras TEXT);
CREATE TABLE samples (
    item INTEGER, sample INTEGER, status TEXT NOT NULL, vote TEXT, score REAL, length INTEGER,
    reason TEXT, PRIMARY KEY (item, sample)) WITHOUT ROWID;
CREATE TABLE calls (
    item INTEGER, sample INTEGER, step INTEGER, attempt INTEGER, role TEXT, status TEXT,
    input INTEGER, output INTEGER, cached INTEGER, cache_write INTEGER, reasoning_tokens INTEGER,
    cost REAL, reserved_tokens INTEGER, reserved_cost REAL, seconds REAL, batch INTEGER,
    request TEXT, text TEXT, reasoning TEXT);
CREATE UNIQUE INDEX call_key ON calls (item, sample, step, attempt);
CREATE INDEX call_batch ON calls (batch) WHERE batch IS NOT NULL;
CREATE INDEX adjustments ON calls (status) WHERE status = 'adjusted';
CREATE TABLE batches (batch INTEGER PRIMARY KEY, created REAL, remote TEXT, collected INTEGER);
"""

# Each column's name, type and the value that it has in a call of format 1.
_FORMAT_2_CALL_COLUMNS = (
    ("request_hash", "BLOB", "NULL"),
    ("occurrence", "INTEGER", "0"),
    ("max_tokens", "INTEGER", "NULL"),
    ("finish_reason", "TEXT", "NULL"),
    ("reused", "INTEGER", "0"),
    ("shared", "INTEGER", "0"),
    ("first_token_seconds", "REAL", "NULL"),
    ("details", "TEXT", "NULL"),
)
_FORMAT_2_TABLES = (
    "contents (hash BLOB PRIMARY KEY, content TEXT NOT NULL)",
    "messages (hash BLOB PRIMARY KEY, parent BLOB, content_hash BLOB NOT NULL) WITHOUT ROWID",
    """tool_results (
        item INTEGER, sample INTEGER, call_hash BLOB, occurrence INTEGER, name TEXT,
        content_hash BLOB, is_error INTEGER, seconds REAL,
        PRIMARY KEY (item, sample, call_hash, occurrence))""",
    """scores (
        item INTEGER, sample INTEGER, name TEXT, value REAL, explanation TEXT, category TEXT,
        PRIMARY KEY (item, sample, name)) WITHOUT ROWID""",
)
_FILL_FORMAT_2_COLUMNS = """
UPDATE calls SET request_hash = hash_request(request) WHERE request IS NOT NULL;
UPDATE calls SET occurrence = (
    SELECT count(DISTINCT step) FROM calls AS earlier
    WHERE earlier.item = calls.item AND earlier.sample = calls.sample
        AND earlier.step < calls.step AND earlier.request_hash IS calls.request_hash)
WHERE step > 0;
UPDATE calls SET max_tokens = (SELECT value ->> 'max_tokens' FROM meta WHERE key = 'resolved')
WHERE role = 'model' AND status IN ('truncated', 'sent');
"""


def _execute_statements(connection: sqlite3.Connection, script: str) -> None:
    """Unlike `executescript`, this does not commit the open transaction."""
    for statement in script.split(";"):
        connection.execute(statement)


def _create_format_1(connection: sqlite3.Connection) -> None:
    _execute_statements(connection, _FORMAT_1_SCHEMA)


def _migrate_to_format_2(connection: sqlite3.Connection) -> None:
    # Adding columns keeps `calls.rowid`, from which the ids of an open batch's lines derive.
    for name, column_type, default in _FORMAT_2_CALL_COLUMNS:
        connection.execute(f"ALTER TABLE calls ADD COLUMN {name} {column_type} DEFAULT {default}")
    for table in _FORMAT_2_TABLES:
        connection.execute(f"CREATE TABLE {table}")
    connection.create_function("hash_request", 1, compute_request_hash, deterministic=True)
    _execute_statements(connection, _FILL_FORMAT_2_COLUMNS)


# The function at index N converts format N to format N + 1. Format 0 is an empty database.
_MIGRATIONS: tuple[Callable[[sqlite3.Connection], None], ...] = (
    _create_format_1,
    _migrate_to_format_2,
)
FORMAT_VERSION = len(_MIGRATIONS)


def read_format_version(connection: sqlite3.Connection) -> int:
    """Return the format of the open database."""
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def migrate_schema(connection: sqlite3.Connection) -> None:
    """Apply the pending migrations inside the caller's transaction."""
    for migration in _MIGRATIONS[read_format_version(connection) :]:
        migration(connection)
    connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def create_format_1_views(connection: sqlite3.Connection) -> None:
    """Make a format-1 file readable as the current format, without writing to it."""
    columns = ", ".join(f"{default} AS {name}" for name, _, default in _FORMAT_2_CALL_COLUMNS)
    connection.execute(f"CREATE TEMP VIEW calls AS SELECT rowid, *, {columns} FROM main.calls")
    for table in _FORMAT_2_TABLES:
        connection.execute(f"CREATE TEMP TABLE {table}")

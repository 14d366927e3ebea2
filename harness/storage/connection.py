"""Opens a run file's SQLite database for reading, or for one writer."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from harness.errors import InputError
from harness.storage.schema import (
    APPLICATION_ID,
    FORMAT_VERSION,
    migrate_schema,
    read_format_version,
)

_PAGE_SIZE = 2048
_READER_TIMEOUT_SECONDS = 1.0
_READER_POLL_SECONDS = 0.002
_CHECKPOINT_PAGE_COUNT = 4000


def create_database(path: Path) -> None:
    """Write the empty tables of the current format to `path`."""
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA synchronous = OFF")
        connection.execute(f"PRAGMA page_size = {_PAGE_SIZE}")
        connection.execute("BEGIN")
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        migrate_schema(connection)
        connection.commit()


@contextmanager
def connect_read_only(path: Path) -> Iterator[sqlite3.Connection]:
    """Connect without ever changing the file or its write-ahead log."""
    with _open_connection(path, "ro") as connection:
        yield connection


@contextmanager
def connect_exclusively(path: Path) -> Iterator[sqlite3.Connection]:
    """Connect as the only writer. Uncommitted changes are rolled back on exit."""
    with _open_connection(path, "rw") as connection, _acquire_lock(path):
        yield connection


def _merge_write_ahead_log(connection: sqlite3.Connection) -> None:
    """Return to a single file. A long reader or a full disk may prevent it."""
    connection.rollback()
    # If it is prevented, the log must stay, or the file would look like a copy without its log.
    connection.setconfig(sqlite3.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, True)
    connection.execute("PRAGMA busy_timeout = 0")
    connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
    deadline = time.monotonic() + _READER_TIMEOUT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = DELETE")  # it ignores the busy timeout
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(_READER_POLL_SECONDS)


@contextmanager
def use_write_ahead_log(connection: sqlite3.Connection) -> Iterator[None]:
    """Make each commit cheap, and durable against the death of the process."""
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.execute(f"PRAGMA wal_autocheckpoint = {_CHECKPOINT_PAGE_COUNT}")
    try:
        yield
    finally:
        with suppress(sqlite3.OperationalError):
            _merge_write_ahead_log(connection)


def is_log_missing(connection: sqlite3.Connection, path: Path) -> bool:
    """Whether the file's writer did not close it, and its write-ahead log is not beside it."""
    if connection.execute("PRAGMA journal_mode").fetchone()[0] != "wal":
        return False
    log_path = Path(f"{path.resolve()}-wal")
    return not log_path.exists() or log_path.stat().st_size == 0


def build_database_uri(path: Path, mode: str) -> str:
    """Return the SQLite URI of `path`. `Path.as_uri` would import all of `urllib.request`."""
    return f"file:{quote(bytes(path.resolve()))}?mode={mode}"


@contextmanager
def _open_connection(path: Path, mode: str) -> Iterator[sqlite3.Connection]:
    if path.is_dir():
        raise InputError(f"{path} is a directory. Name one of its run files")
    if not path.is_file():
        raise InputError(f"there is no run file {path}")
    uri = build_database_uri(path, mode)
    with closing(sqlite3.connect(uri, uri=True, check_same_thread=False)) as connection:
        connection.execute("PRAGMA trusted_schema = OFF")
        if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise InputError(f"{path} is not a run file")
        version = read_format_version(connection)
        if version > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, and this harness reads up to "
                f"{FORMAT_VERSION}. Upgrade the harness to open it"
            )
        yield connection


@contextmanager
def _acquire_lock(path: Path) -> Iterator[None]:
    """Lock an empty database beside the run. The lock is portable, and any exit releases it."""
    lock_path = Path(f"{path.resolve()}-lock")
    with closing(sqlite3.connect(lock_path, timeout=0, check_same_thread=False)) as lock:
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise InputError(
                f"another process is writing {path}. Wait for it to finish, or stop it"
            ) from None
        try:
            yield
        finally:
            with suppress(OSError):
                lock_path.unlink()

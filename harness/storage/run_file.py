"""The run file, which is the only state of a run (docs/run-file.md)."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness.command_text import format_command
from harness.errors import InputError
from harness.item import Item
from harness.samples import Sample
from harness.settings import MAX_SAMPLE_COUNT
from harness.storage.connection import (
    connect_exclusively,
    connect_read_only,
    create_database,
    is_log_missing,
    use_write_ahead_log,
)
from harness.storage.metadata import upgrade_format_1_metadata
from harness.storage.records import ItemRow, StoredCall, decode_json, encode_json
from harness.storage.requests import read_request_prompt
from harness.storage.schema import (
    FORMAT_VERSION,
    create_format_1_views,
    migrate_schema,
    read_format_version,
)
from harness.stored_settings import flatten_settings, is_python_object, select_settings

MISSING_LOG = "missing_log"  # the `stop_reason` of a copy that lacks its write-ahead log
_ITEMS_PER_PAGE = 200
_CALL_DETAILS = ("metadata", "tool_calls", "log_likelihoods")
_CALL_COLUMNS = [name for name in StoredCall._fields if name not in _CALL_DETAILS]
_SAMPLE_COLUMNS = ", ".join(Sample._fields)


class RunFile:
    """An open run file: its metadata, and typed reads of its items, samples and calls."""

    def __init__(
        self, path: Path, connection: sqlite3.Connection, metadata: dict[str, Any]
    ) -> None:
        self.path = path
        self.connection = connection
        self.metadata = metadata

    @property
    def resume_command(self) -> str:
        """The shell command that continues this run, with a variable for each withheld secret."""
        settings = self.read_metadata("settings")
        paths = [
            path
            for path, value in flatten_settings(settings)
            if path in self.read_metadata("withheld") and not is_python_object(value)
        ]
        return format_command("resume", self.path, select_settings(settings, paths), paths)

    def commit(self) -> None:
        """Make all changes so far durable."""
        self.connection.commit()

    def read_metadata(self, key: str) -> Any:
        """Return the value of a metadata key, or None if the run does not have it."""
        return self.metadata.get(key)

    def write_metadata(self, **values: Any) -> None:
        """Set metadata keys to JSON values."""
        rows = [(key, encode_json(value)) for key, value in values.items()]
        self.connection.executemany("REPLACE INTO meta VALUES (?, ?)", rows)
        self.metadata.update((key, json.loads(value)) for key, value in rows)

    def count_items(self) -> int:
        """Return the number of items in the run."""
        return int(self.connection.execute("SELECT count(*) FROM items").fetchone()[0])

    def read_item_row(self, item_index: int) -> ItemRow:
        """Return an item as it is stored."""
        query = "SELECT * FROM items WHERE item = ?"
        return ItemRow(*self.connection.execute(query, (item_index,)).fetchone())

    def read_item(self, item_index: int) -> Item:
        """Return a decoded item."""
        return self.read_item_row(item_index).to_item()

    def read_fields(self, item_index: int) -> dict[str, Any]:
        """Return an item's fields."""
        query = "SELECT fields FROM items WHERE item = ?"
        (text,) = self.connection.execute(query, (item_index,)).fetchone()
        fields: dict[str, Any] = decode_json(text)
        return fields

    def iter_item_pages(self, columns: str) -> Iterator[list[tuple[Any, ...]]]:
        """Yield the items in pages, because an open cursor keeps a writer's log from shrinking."""
        query = f"SELECT {columns} FROM items WHERE item > ? ORDER BY item LIMIT {_ITEMS_PER_PAGE}"
        last_index = -1
        while page := self.connection.execute(query, (last_index,)).fetchall():
            last_index = page[-1][0]
            yield page

    def iter_items_with_samples(
        self, below: int = MAX_SAMPLE_COUNT
    ) -> Iterator[tuple[int, str, str, str | None, list[Sample]]]:
        """Yield each item's index, id, gold, group, and its samples with an index `below`."""
        for page in self.iter_item_pages('item, id, gold, "group"'):
            samples = self._read_page_samples(page, below)
            for item_index, item_id, gold, group in page:
                yield item_index, item_id, gold, group, samples[item_index]

    def iter_samples_by_item(self) -> Iterator[tuple[int, list[Sample]]]:
        """Yield each item's index and samples."""
        for page in self.iter_item_pages("item"):
            yield from self._read_page_samples(page, MAX_SAMPLE_COUNT).items()

    def _read_page_samples(
        self, page: list[tuple[Any, ...]], below: int
    ) -> dict[int, list[Sample]]:
        query = (
            f"SELECT item, {_SAMPLE_COLUMNS} FROM samples"
            " WHERE item BETWEEN ? AND ? AND sample < ? ORDER BY item, sample"
        )
        create_tuple = tuple.__new__  # three times as fast as calling Sample(...)
        samples: dict[int, list[Sample]] = {item[0]: [] for item in page}
        for row in self.connection.execute(query, (page[0][0], page[-1][0], below)):
            samples[row[0]].append(create_tuple(Sample, row[1:]))
        return samples

    def read_samples(self, item_index: int) -> list[Sample]:
        """Return an item's samples in order."""
        query = f"SELECT {_SAMPLE_COLUMNS} FROM samples WHERE item = ? ORDER BY sample"
        return [Sample(*row) for row in self.connection.execute(query, (item_index,))]

    def read_calls(self, item_index: int) -> list[StoredCall]:
        """Return every attempt at an item's calls in order, with the prompts decoded."""
        query = (
            f"SELECT {', '.join(_CALL_COLUMNS)}, details FROM calls"
            " WHERE item = ? ORDER BY sample, step, attempt"
        )
        calls = []
        for *row, encoded_details in self.connection.execute(query, (item_index,)).fetchall():
            details = decode_json(encoded_details or "{}")
            values = dict(zip(_CALL_COLUMNS, row, strict=True))
            values |= {name: details.get(name) for name in _CALL_DETAILS}
            values["request"] = read_request_prompt(self.connection, values["request"])
            values["reused"] = bool(values["reused"])
            calls.append(StoredCall(**values))
        return calls


@contextmanager
def open_reader(path: str | Path) -> Iterator[RunFile]:
    """Open one consistent snapshot of a run, even while it is being written."""
    path = Path(path)
    try:
        with connect_read_only(path) as connection:
            if read_format_version(connection) == 1:
                create_format_1_views(connection)
            connection.execute("BEGIN")
            yield RunFile(path, connection, _load_metadata(connection, path))
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path} can't be read as a run file: {error}") from error


@contextmanager
def open_writer(path: Path, *, create: bool = False) -> Iterator[RunFile]:
    """Open a run for this process alone. Uncommitted changes are rolled back on exit."""
    try:
        if create:
            create_database(path)
        with connect_exclusively(path) as connection:
            metadata = {} if create else _load_metadata(connection, path)
            with use_write_ahead_log(connection):
                run = RunFile(path, connection, metadata)
                if read_format_version(connection) < FORMAT_VERSION:
                    # The transaction stays open, so a command that is refused migrates nothing.
                    connection.execute("BEGIN")
                    migrate_schema(connection)
                    run.write_metadata(**metadata)
                yield run
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path} can't be written as a run file: {error}") from error


def _load_metadata(connection: sqlite3.Connection, path: Path) -> dict[str, Any]:
    """Read the `meta` table, in the keys of the current format."""
    rows = connection.execute("SELECT key, value FROM meta")
    metadata = {key: json.loads(value) for key, value in rows}
    if metadata and read_format_version(connection) == 1:
        metadata = upgrade_format_1_metadata(connection, metadata)
    if is_log_missing(connection, path):
        message = (
            f"{path} was not closed by its writer, and its latest calls are in {path.name}-wal, "
            "which is not beside it. Copy both files from the original location"
        )
        if not metadata:
            raise InputError(message)
        metadata |= {"stopped": message, "stop_reason": MISSING_LOG}
    if not metadata:
        raise InputError(f"{path} is still being set up, or was stopped before its first call")
    return metadata

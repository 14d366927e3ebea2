"""Writes to the `items` table, and the reads that compare it with a task."""

import sqlite3
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from harness.errors import InputError
from harness.item import Item
from harness.storage.records import ItemRow, encode_json, list_item_values
from harness.storage.run_file import RunFile

_VALUES = "VALUES (?, ?, ?, ?, ?, ?, ?)"
_COMPARED_COLUMNS = """item, id, gold, "group", prompt, fields, coalesce(extras, 'null')"""
_TEXT_COLUMN_COUNT = 3  # the id, gold and group; the columns after them are JSON


def insert_items(run: RunFile, rows: Iterable[ItemRow]) -> None:
    """Store the items of a new run. A repeated id raises `InputError`."""
    last_id = ""

    def track_rows() -> Iterator[ItemRow]:
        nonlocal last_id
        for row in rows:
            last_id = row.id
            yield row

    try:
        run.connection.executemany(f"INSERT INTO items {_VALUES}", track_rows())
    except sqlite3.IntegrityError:
        raise InputError(f"the task has two items with the id {last_id!r}") from None


def add_item(run: RunFile, row: ItemRow) -> None:
    """Add an item to an existing run, at its own index or else after the last item."""
    query = "SELECT 1 FROM items WHERE item = ?"
    is_index_used = run.connection.execute(query, (row.item_index,)).fetchone()
    values = (None, *row[1:]) if is_index_used else row
    run.connection.execute(f"INSERT INTO items {_VALUES}", values)


def replace_item(run: RunFile, row: ItemRow) -> None:
    """Overwrite the item at `row.item_index`."""
    run.connection.execute(f"REPLACE INTO items {_VALUES}", row)


def find_item_row(run: RunFile, item_id: str) -> ItemRow | None:
    """Return the item whose id is `item_id`, or None."""
    row = run.connection.execute("SELECT * FROM items WHERE id = ?", (item_id,)).fetchone()
    return None if row is None else ItemRow(*row)


def has_same_items(run: RunFile, items: Iterable[Item]) -> bool:
    """Whether the run has exactly `items`, in their order.

    It encodes a page at once, which takes half the time of encoding each item. It may therefore
    return False for equal items if the iterator later mutates an object that it has yielded.
    """
    values = map(list_item_values, items)
    for page in run.iter_item_pages(_COMPARED_COLUMNS):
        _, *stored_columns = zip(*page, strict=True)
        columns = list(zip(*islice(values, len(page)), strict=True))
        if columns[:_TEXT_COLUMN_COUNT] != stored_columns[:_TEXT_COLUMN_COUNT]:
            return False
        stored_arrays = [f"[{','.join(column)}]" for column in stored_columns[_TEXT_COLUMN_COUNT:]]
        if list(map(encode_json, columns[_TEXT_COLUMN_COUNT:])) != stored_arrays:
            return False
    return next(values, None) is None


def has_images(run: RunFile) -> bool:
    """Whether the prompt of any item has an image."""
    query = """SELECT 1 FROM items WHERE prompt LIKE '[%"type":"image"%' LIMIT 1"""
    return run.connection.execute(query).fetchone() is not None


def iter_item_rows(run: RunFile) -> Iterator[ItemRow]:
    """Yield all items in order."""
    return map(ItemRow._make, chain.from_iterable(run.iter_item_pages("*")))

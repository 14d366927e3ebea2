"""Selects a task's items, and reconciles them with those of an existing run."""

import heapq
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from hashlib import blake2b
from itertools import starmap, zip_longest
from operator import itemgetter

from harness.errors import InputError, truncate_text, wrap_plugin_errors
from harness.execution.context import select_fields
from harness.execution.replay import RequestMismatch
from harness.item import Item
from harness.runs.consistency import ScoringMismatch
from harness.storage.contents import replace_images_by_references
from harness.storage.items import (
    add_item,
    find_item_row,
    has_same_items,
    iter_item_rows,
    replace_item,
)
from harness.storage.records import ItemRow
from harness.storage.run_file import RunFile
from harness.task import Task

MAX_ITEM_COUNT = 10_000_000
_PLUGIN_NAME = "the task's items()"
_DIFFERENCE_CONTEXT_LENGTH = 20
_DIFFERENCE_LENGTH = 60


def iter_task_rows(
    task: Task, limit: int | None, item_ids: Collection[str] | None, run: RunFile | None = None
) -> Iterator[ItemRow]:
    """Yield the task's items in order.

    Args:
        task: The task.
        limit: How many items to keep, from a shuffle that depends only on their ids.
        item_ids: The ids to keep, or None for all.
        run: The run in which to store the items' images. Without it they stay in the prompts.
    """
    with wrap_plugin_errors(_PLUGIN_NAME):
        yield from starmap(ItemRow.from_item, _select_items(task, limit, item_ids, run))


def has_unchanged_items(run: RunFile, task: Task, limit: int | None) -> bool:
    """Return True only if `reconcile_items` would find no change. This is the faster check."""
    with wrap_plugin_errors(_PLUGIN_NAME):
        indexed_items = _select_items(task, limit, run.read_metadata("item_ids"), run)
        return has_same_items(run, map(itemgetter(1), indexed_items))


def _select_items(
    task: Task, limit: int | None, item_ids: Collection[str] | None, run: RunFile | None
) -> Iterator[tuple[int, Item]]:
    items = _iter_indexed_items(task)
    if item_ids is not None:
        selected_ids = set(item_ids)
        items = (pair for pair in items if str(pair[1].id) in selected_ids)
    if limit:
        selection = heapq.nsmallest(limit, items, key=lambda pair: compute_shuffle_key(pair[1].id))
        items = iter(sorted(selection))
    for item_index, item in items:
        if run and not isinstance(item.prompt, str):
            item = replace(item, prompt=replace_images_by_references(item.prompt, run.connection))
        yield item_index, item


def compute_shuffle_key(item_id: str) -> bytes:
    """Return an item's sort key in the fixed shuffle."""
    return blake2b(str(item_id).encode(errors="replace"), digest_size=8).digest()


def _iter_indexed_items(task: Task) -> Iterator[tuple[int, Item]]:
    item_index = -1
    for item_index, item in enumerate(task.items()):
        if not isinstance(item, Item):
            raise InputError(f"the task's items() gave a {type(item).__name__}, not a harness.Item")
        if item_index == MAX_ITEM_COUNT:
            raise InputError(f"the task has more than the limit of {MAX_ITEM_COUNT:,} items")
        yield item_index, item
    if item_index < 0:
        raise InputError("the task has no items")


def reconcile_items(
    run: RunFile, rows: Iterator[ItemRow], *, may_add: bool, may_rescore: bool
) -> None:
    """Check the task's current `rows` against the stored items.

    Args:
        run: The run.
        rows: The task's items.
        may_add: Whether to add new items, as a raised `--limit` does.
        may_rescore: Whether to store changes that affect only scoring, such as a new gold.

    Raises:
        RequestMismatch: An item was added or removed, or its prompt changed.
        ScoringMismatch: Only changes that `rescore` can apply were found.
    """
    stored_count = run.count_items()
    matched_count = 0
    scoring_change = None
    backend_fields = (run.read_metadata("backend") or {}).get("fields") or ()
    stored_rows = iter_item_rows(run)
    for row in rows:
        stored = next(stored_rows, None)
        if stored == row:
            matched_count += 1
            continue
        stored = find_item_row(run, row.id)
        if stored is None:
            if not may_add:
                raise _build_items_error(f"item {row.id} is new")
            add_item(run, row)
            continue
        matched_count += 1
        row = row._replace(item_index=stored.item_index)
        if row != stored:
            scoring_change = scoring_change or _find_scoring_change(stored, row)
            _check_same_request(stored, row, backend_fields)
            replace_item(run, row)
    if matched_count < stored_count:
        removed_count = stored_count - matched_count
        raise _build_items_error(f"{removed_count} of the run's {stored_count} items were removed")
    if scoring_change and not may_rescore:
        raise ScoringMismatch(f"the task's items have changed since this run: {scoring_change}")


def _build_items_error(change: str) -> RequestMismatch:
    return RequestMismatch(f"the task's items have changed since this run: {change}")


def _check_same_request(stored: ItemRow, current: ItemRow, backend_fields: Sequence[str]) -> None:
    items = [stored.to_item(), current.to_item()]
    for item in items:
        item.fields = select_fields(item, backend_fields) or {}
    change = _describe_change(items[0], items[1], ("prompt", "system", "fields"))
    if change:
        raise _build_items_error(change)


def _find_scoring_change(stored: ItemRow, current: ItemRow) -> str | None:
    """A new group is not reported, because it changes neither a request nor a score."""
    stored_item = stored.to_item()
    current_item = current.to_item()
    # An item gains cells when the task's preparation finishes, so only stored cells must match.
    current_item.cells = {
        name: (current_item.cells or {}).get(name, ()) for name in stored_item.cells or ()
    }
    names = ("gold", "other_golds", "choices", "fields", "cells")
    return _describe_change(stored_item, current_item, names)


def _describe_change(stored: Item, current: Item, attribute_names: tuple[str, ...]) -> str | None:
    for name in attribute_names:
        old_text = str(getattr(stored, name) or "")
        new_text = str(getattr(current, name) or "")
        if old_text != new_text:
            pairs = zip_longest(old_text, new_text)
            first_difference = next(index for index, (old, new) in enumerate(pairs) if old != new)
            start = max(first_difference - _DIFFERENCE_CONTEXT_LENGTH, 0)
            old_text = truncate_text(old_text[start:], _DIFFERENCE_LENGTH)
            new_text = truncate_text(new_text[start:], _DIFFERENCE_LENGTH)
            return f"the {name} of item {stored.id} was `{old_text}` and is now `{new_text}`"
    return None

"""Chooses which columns of an item's row a backend receives. It never receives the gold."""

from collections.abc import Iterable
from typing import Any

from harness.errors import InputError, format_unknown_name, wrap_plugin_errors
from harness.item import Item
from harness.task import Task


def select_backend_fields(backend: Any, backend_name: str, task: Task) -> list[str]:
    """Return the columns that `backend` names in its `field_names` and that the task has.

    Raises:
        InputError: The backend requires the gold's column, or a column that an item lacks.
    """
    requested_names = set(getattr(backend, "field_names", ()))
    required_names = set(getattr(backend, "required_field_names", ()))
    if not requested_names:
        return []
    with wrap_plugin_errors("the task's items()"):
        present_names, gold_copies = _scan_items(
            task.items(), requested_names, required_names, backend_name
        )
    # A task that declares no `gold_fields` may still have a field that repeats the gold.
    gold_names = set(task.gold_fields) or gold_copies
    if required_gold_names := required_names & gold_names:
        name = min(required_gold_names)
        raise InputError(
            f"the backend {backend_name} has the parameter {name!r}, but that column holds the "
            "gold answer, which a backend never receives"
        )
    return sorted(present_names - gold_names)


def _scan_items(
    items: Iterable[Item], requested_names: set[str], required_names: set[str], backend_name: str
) -> tuple[set[str], set[str]]:
    """Return the requested names that occur, and those whose value is always the gold."""
    present_names: set[str] = set()
    gold_copies = set(requested_names)
    for item in items:
        if missing_names := required_names - item.fields.keys():
            name = min(missing_names)
            raise InputError(
                f"the backend {backend_name} needs a value for {name}, from -b {name}=VALUE or "
                f"from item {item.id}: {format_unknown_name('column', name, item.fields)}"
            )
        present_names |= requested_names & item.fields.keys()
        gold_copies = {
            name
            for name in gold_copies
            if item.gold and str(item.fields.get(name)) == str(item.gold)
        }
    return present_names, gold_copies

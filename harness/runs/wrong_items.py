"""`--only-wrong`: finds the task's items that were wrong in another run, even if rows moved."""

from harness.analysis.item_results import iter_item_results, parse_run_reference
from harness.errors import InputError
from harness.runs.items import iter_task_rows
from harness.storage.items import find_item_row
from harness.storage.records import ItemRow
from harness.storage.run_file import open_reader
from harness.task import Task


def select_wrong_items(reference: str | None, task: Task) -> list[str] | None:
    """Return the ids of the items of `task` that are not correct in a run, if one is given."""
    if reference is None:
        return None
    path, sample_limit, cell = parse_run_reference(reference)
    with open_reader(path) as run:
        wrong_rows = [
            run.read_item_row(result.item_index)
            for result in iter_item_results(run, sample_limit, cell)
            if result.is_finished and result.score < 1
        ]
        wrong_ids = {row.id for row in wrong_rows}
        wrong_contents = {content for row in wrong_rows for content in _list_contents(row)}
        item_ids = []
        for row in iter_task_rows(task, None, None):
            stored = find_item_row(run, row.id)
            # An id that is a number may be a row's index, which an inserted row shifts.
            if stored and (not row.id.isdecimal() or _list_contents(row) & _list_contents(stored)):
                is_wrong = row.id in wrong_ids
            else:
                is_wrong = not wrong_contents.isdisjoint(_list_contents(row))
            if is_wrong:
                item_ids.append(row.id)
    if not item_ids:
        raise InputError(f"the task has no item that was wrong in {reference}")
    return item_ids


def _list_contents(row: ItemRow) -> set[str]:
    """An item is the same question if its prompt is unchanged, or else its fields are."""
    return {row.prompt, row.fields} - {"{}"}

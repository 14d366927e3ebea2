"""Draws a sheet of replies to label, and reads the completed sheet."""

from collections.abc import Iterator
from hashlib import blake2b
from heapq import nsmallest
from math import isfinite
from pathlib import Path
from typing import Any

from harness.analysis.item_results import ItemResult, iter_item_results
from harness.analysis.replies import get_reply_text, read_item_replies
from harness.errors import InputError, truncate_text
from harness.results.transcript import format_prompt
from harness.storage import queries
from harness.storage.run_file import RunFile
from harness.tables import Row, read_table

LABELLED_SAMPLE_COUNT = 1  # a label describes one reply: that of the item's first sample
_PASS_WORDS = frozenset({"pass", "passed", "yes", "y", "true", "correct"})
_FAIL_WORDS = frozenset({"fail", "failed", "no", "n", "false", "wrong", "incorrect"})


def draw_items_to_label(run: RunFile, row_count: int) -> list[ItemResult]:
    """Draw up to `row_count` finished items at random.

    The order depends only on the run's seed and the ids, so a longer draw extends a shorter one.
    """
    if row_count < 1:
        raise InputError(f"--sample must be at least 1, not {row_count}")
    seed = run.read_metadata("resolved")["seed"]

    def compute_sort_key(result: ItemResult) -> bytes:
        return blake2b(f"{seed} {result.id}".encode()).digest()

    results = iter_item_results(run, LABELLED_SAMPLE_COUNT)
    finished_results = (result for result in results if result.is_finished)
    return nsmallest(row_count, finished_results, key=compute_sort_key)


def iter_label_sheet(run: RunFile, row_count: int) -> Iterator[dict[str, Any]]:
    """Yield the prompt and reply of `row_count` randomly drawn items, without any score."""
    results = draw_items_to_label(run, row_count)
    if not results:
        raise InputError(f"{run.path} has no finished item to label:\n{run.resume_command}")
    for result in results:
        replies = read_item_replies(run, result.item_index, result.samples)
        yield {
            "id": result.id,
            "prompt": format_prompt(run.read_item(result.item_index).prompt),
            "reply": get_reply_text(replies.model_call),
            "gold": result.gold,
            "label": "",
        }


def read_labels(run: RunFile, path: Path, scale: int) -> dict[str, float]:
    """Read the labels from 0 to 1 by item id, skipping the rows whose label is empty.

    If any number exceeds 1, all numbers are on the judge's scale from 0 to `scale`.

    Raises:
        InputError: A label is invalid, or an id is repeated or is not in the run.
    """
    rows: dict[str, Row] = {}
    for row in read_table(path, expected_columns=("id", "label")):
        if row.get_text("label").strip():
            item_id = _resolve_item_id(run, row)
            if rows.setdefault(item_id, row) is not row:
                raise InputError(f"{row.source_location}: repeated id {truncate_text(item_id)!r}")
    numbers = [_parse_number(row.get_text("label")) for row in rows.values()]
    maximum = scale if any(number and number > 1 for number in numbers) else 1
    return {item_id: _parse_label(row, maximum) for item_id, row in rows.items()}


def _resolve_item_id(run: RunFile, row: Row) -> str:
    text = row.get_text("id")
    # A CSV export puts an apostrophe before an id that a spreadsheet would read as a formula.
    for item_id in (text, text.removeprefix("'")):
        if queries.find_item_header(run, item_id):
            return item_id
    raise InputError(f"{row.source_location}: {run.path} has no item {truncate_text(text)!r}")


def _parse_number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if isfinite(number) else None


def _parse_label(row: Row, maximum: int) -> float:
    text = row.get_text("label").strip().lower()
    if text in _PASS_WORDS:
        return 1.0
    if text in _FAIL_WORDS:
        return 0.0
    number = _parse_number(text)
    if number is None or not 0 <= number <= maximum:
        raise InputError(
            f"{row.source_location}: the label {truncate_text(text)!r} is not pass, fail, yes, "
            f"no, or a score from 0 to {maximum}"
        )
    return number / maximum

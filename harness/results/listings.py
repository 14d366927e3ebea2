"""Display blocks for the results that are plain dictionaries: wrong items, and `harness list`."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from harness.blocks import Block
from harness.errors import truncate_text
from harness.rendering.formatting import (
    build_table,
    format_cost,
    format_count,
    format_proportion,
    format_score,
    limit_rows,
)
from harness.results.base import build_sparse_table
from harness.samples import SampleStatus

_MAX_WRONG_ITEMS = 20
_MAX_ANSWER_LENGTH = 24
_MAX_REPLY_END_LENGTH = 60


def describe_available(available: dict[str, list[Any]]) -> Iterator[Block]:
    """Yield the tasks, backends and runs that `harness.available` returned."""
    yield f"Tasks: {', '.join(available['tasks'])}\nBackends: {', '.join(available['backends'])}"
    records = [_format_run_entry(entry) for entry in available["runs"]]
    yield build_sparse_table("", records) if records else "No runs yet."


def _format_run_entry(entry: dict[str, Any]) -> dict[str, str | None]:
    if "created" not in entry:  # the file is unreadable
        entry = defaultdict(lambda: None, entry)
    return {
        "run": entry["run"],
        "name": entry["name"],
        "created": entry["created"],
        "task": entry["task"],
        "backend": entry["backend"],
        "model": entry["model"],
        "n": entry["n"] and str(entry["n"]),
        "items": entry["items"] and format_count(entry["items"]),
        "accuracy": format_proportion(entry["accuracy"]),
        "cost": "-" if entry["cost_usd"] is None else format_cost(entry["cost_usd"]),
        "problem": entry["problem"],
    }


def describe_wrong_items(items: list[dict[str, Any]], full: bool = False) -> Iterator[Block]:
    """Yield a table of the items that `harness.show_wrong` returned; all of them if `full`."""
    if not items:
        yield "No finished item is wrong."
        return
    shown_items, title_suffix = limit_rows(items, _MAX_WRONG_ITEMS, len(items), full)
    rows = []
    for item in shown_items:
        answers = [item["gold"] or "-", _format_wrong_answer(item)]
        reply_end = " ".join((item["reply_end"] or "").split())
        if not full:
            answers = [truncate_text(answer, _MAX_ANSWER_LENGTH) for answer in answers]
            if len(reply_end) > _MAX_REPLY_END_LENGTH:
                reply_end = f"...{reply_end[-_MAX_REPLY_END_LENGTH:]}"
        rows.append([item["id"], *answers, reply_end])
    header = ["item", "gold", "answer", "end of the reply"]
    yield build_table(f"Wrong items{title_suffix}", header, rows)


def _format_wrong_answer(item: dict[str, Any]) -> str:
    if item["answer"] is not None:
        return str(item["answer"])
    if item["status"] == SampleStatus.VOTED:  # free text has a score and no answer
        return f"({format_score(item['score'])})"
    return f"({item['status']})"

"""Opens one input of a comparison: a run file, `RUN@K`, `RUN@CELL` or an export."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from harness.analysis.item_results import iter_item_results, parse_run_reference
from harness.analysis.named_scores import (
    check_scorer_name,
    compute_scorer_values,
    get_scorer_names,
    read_sample_scores,
)
from harness.analysis.sequential_state import (
    SequentialState,
    read_sequential_state,
    read_used_item_indices,
)
from harness.analysis.usage import read_latencies, read_usage_totals
from harness.errors import InputError, format_unknown_name, truncate_text
from harness.results.comparison import ComparedRun
from harness.samples import SampleStatus
from harness.settings import DEFAULT_MARGIN
from harness.storage import queries
from harness.storage.run_file import RunFile, open_reader

if TYPE_CHECKING:
    from harness.tables import Row

_SQLITE_MAGIC = b"SQLite"
_COMPARED_SETTINGS = (
    "model",
    "seed",
    "stop",
    "retries",
    "system",
    "temperature",
    "max_tokens",
    "reasoning_effort",
    "extra_body",
    "options",
    "params",
)


class GoldChecksum(NamedTuple):
    """Replaces the gold in a brief export."""

    value: str


type Gold = str | GoldChecksum | None
# The id, gold, group, answer and score, which is None if the item is unfinished. This is a plain
# tuple because a NamedTuple is several times slower to construct.
type ScoredItem = tuple[str, Gold, str | None, str | None, float | None]
type NamedScores = tuple[tuple[str, float | None], ...]


@dataclass
class ComparisonInput:
    """An open run or export.

    Attributes:
        name: The reference by which it was opened.
        items: Yields each item with its named scores, once.
        settings: The settings that can affect the result. An export has none.
        run: The run file, or None for an export.
        sequential: The state of the anytime-valid rule that monitored the run, if one did.
        unused_ids: The items that the run did not need because it stopped early.
    """

    name: str
    items: Iterator[tuple[ScoredItem, NamedScores]]
    settings: dict[str, Any] = field(default_factory=dict)
    run: RunFile | None = None
    sequential: SequentialState | None = None
    unused_ids: set[str] = field(default_factory=set)


@contextmanager
def open_comparison_input(
    reference: str | Path, scorer: str | None = None
) -> Iterator[ComparisonInput]:
    """Open the run file or export that `reference` names. `scorer` replaces the primary score."""
    path, sample_limit, cell = parse_run_reference(reference)
    if not path.is_file() or _is_sqlite(path):
        with open_reader(path) as run:
            yield _load_run(str(reference), run, sample_limit, cell, scorer)
    elif suffix := sample_limit or cell:
        raise InputError(f"{reference}: an export takes no @ suffix. Export RUN@{suffix} instead")
    else:
        yield _load_export(str(reference), path, scorer)


def _is_sqlite(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_SQLITE_MAGIC)) == _SQLITE_MAGIC


def _load_run(
    name: str, run: RunFile, sample_limit: int | None, cell: str | None, scorer: str | None
) -> ComparisonInput:
    if scorer is not None:
        check_scorer_name(run, scorer)
    sample_count = queries.load_stop_rule(run, sample_limit).n
    items = _iter_run_items(run, sample_count, cell, scorer)
    settings = _read_settings(run, sample_count, cell)
    state = read_sequential_state(run)
    return ComparisonInput(name, items, settings, run, state, _read_unused_ids(run))


def read_totals(side: ComparisonInput) -> ComparedRun:
    """Return the usage of `side`, without an accuracy. This opens its own connection."""
    if side.run is None:
        return ComparedRun(name=side.name)
    n = side.settings["n"]
    status_counts: Counter[str] = Counter()
    with open_reader(side.run.path) as run:
        usage = read_usage_totals(run, n)
        latency, _ = read_latencies(run, n, usage.calls)
        for status, _, sample_count in queries.count_samples_without_vote(run, n):
            status_counts[status] += sample_count
    backend = run.read_metadata("backend") or {}
    return ComparedRun(
        name=side.name,
        label=run.read_metadata("resolved").get("name"),
        tokens=usage.tokens.total,
        cost_usd=usage.cost_usd,
        simulated=backend.get("simulated", False),
        unreadable=status_counts[SampleStatus.UNREADABLE],
        truncated=status_counts[SampleStatus.TRUNCATED],
        latency=latency,
    )


def _read_unused_ids(run: RunFile) -> set[str]:
    used_indices = read_used_item_indices(run)
    if used_indices is None:
        return set()
    headers = queries.iter_item_headers(run)
    return {header.id for header in headers if header.item_index not in used_indices}


def _read_settings(run: RunFile, sample_count: int, cell: str | None) -> dict[str, Any]:
    backend = run.read_metadata("backend") or {}
    task = run.read_metadata("task")
    settings = run.read_metadata("resolved")
    judge = settings["judge"] or {}
    return {
        "task": task["name"],
        "backend": backend.get("name"),
        "address": backend.get("address"),
        "n": sample_count,
        "cell": cell,
        **{name: settings[name] for name in _COMPARED_SETTINGS},
        **task["definition"],
        "judge backend": judge.get("backend"),
        "judge model": judge.get("model"),
    }


def _iter_run_items(
    run: RunFile, n: int, cell: str | None, scorer: str | None
) -> Iterator[tuple[ScoredItem, NamedScores]]:
    names = get_scorer_names(run)
    named_scores: NamedScores = ()
    if n == 1 and not (cell or names):  # one sample needs no vote
        yield from zip(queries.iter_first_samples(run), repeat(named_scores))
        return
    for result in iter_item_results(run, n, cell):
        score = result.score if result.is_finished else None
        if names:
            values = compute_scorer_values(read_sample_scores(run, result), result, names, n)
            named_scores = tuple(values.items())
            score = score if scorer is None else values[scorer]
        yield (result.id, result.gold, result.group, result.answer, score), named_scores


def _load_export(name: str, path: Path, scorer: str | None) -> ComparisonInput:
    unused_ids: set[str] = set()
    items = list(_iter_exported_items(path, scorer, unused_ids))
    export = ComparisonInput(name, iter(items), unused_ids=unused_ids)
    if unused_ids:
        group_sizes = Counter(group for (_, _, group, _, _), _ in items if group)
        export.sequential = SequentialState(max(group_sizes.values(), default=1), DEFAULT_MARGIN)
    return export


def _iter_exported_items(
    path: Path, scorer: str | None, unused_ids: set[str]
) -> Iterator[tuple[ScoredItem, NamedScores]]:
    """Yield the items, and add those that a run did not use to `unused_ids`."""
    from harness.tables import read_table

    item_ids = set()
    for row in read_table(path, expected_columns=("id", "score")):
        item_id = row.get_text("id")
        if item_id in item_ids:
            raise InputError(f"{row.source_location}: repeated id {truncate_text(item_id)!r}")
        item_ids.add(item_id)
        if "unused" in row and row.get_text("unused").lower() == "true":
            unused_ids.add(item_id)
        gold_text, checksum, answer, group = [
            row.get_text(column) if column in row else None
            for column in ("gold", "gold_check", "answer", "group")
        ]
        gold = GoldChecksum(checksum) if gold_text is None and checksum is not None else gold_text
        values = _parse_named_scores(row) if "scorers" in row else {}
        if scorer is not None and scorer not in values:
            raise InputError(f"{path}: {format_unknown_name('scorer', scorer, values)}")
        score = _parse_score(row.get_text("score"), row) if scorer is None else values[scorer]
        yield (item_id, gold, group, answer, score), tuple(values.items())


def _parse_named_scores(row: Row) -> dict[str, float | None]:
    try:
        values = dict(json.loads(row.get_text("scorers") or "{}"))
    except TypeError, ValueError:
        raise InputError(f"{row.source_location}: `scorers` is not a JSON object") from None
    return {
        name: None if value is None else _parse_score(str(value), row)
        for name, value in values.items()
    }


def _parse_score(text: str, row: Row) -> float | None:
    if not text:
        return None
    try:
        score = float(text)
    except ValueError:
        score = None
    if score is None or not 0 <= score <= 1:
        raise InputError(
            f"{row.source_location}: score {truncate_text(text)!r} is not a number from 0 to 1"
        )
    return score

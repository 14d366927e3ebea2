"""The functions that read run files. They never run code that a run file names.

Wherever they take the path of a run, they also take "latest", "latest~1" or the run's summary.
A function imports what only it needs, to keep the start-up of `show` short.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args

from harness.analysis.export import build_item_detail, iter_records, iter_wrong_items
from harness.analysis.item_results import parse_run_reference
from harness.analysis.run_listing import list_runs
from harness.analysis.summary import summarize_run
from harness.errors import InputError, format_unknown_name
from harness.results.models import Calibration, Comparison, Summary, Sweep
from harness.settings import DEFAULT_MARGIN
from harness.storage.references import RunReference, resolve_run_path, resolve_run_view
from harness.storage.run_file import open_reader

_Detail = Literal["brief", "votes", "full"]


def show(run: RunReference, *, margin: float = DEFAULT_MARGIN) -> Summary | Sweep:
    """Summarize a run, or the newest sweep in a directory.

    Args:
        run: The path of a run file, or "RUN@K" for its first K samples per item, or a directory.
        margin: The loss of accuracy that the recommended sample count may cost.

    Returns:
        The run's summary, or for a directory the sweep's result.

    Raises:
        InputError: `run` is not a run file.
    """
    path, sample_limit = _parse_reference_without_cell(run)
    if path.is_dir():
        from harness.analysis.sweep_results import read_sweep  # imports NumPy

        return read_sweep(path, margin)
    with open_reader(path) as run_file:
        return summarize_run(run_file, sample_limit, margin)


def show_wrong(run: RunReference) -> list[dict[str, Any]]:
    """List the finished items of a run whose score is below 1.

    Args:
        run: The path of a run file, or "RUN@K" for its first K samples per item.

    Returns:
        Each item's `id`, `gold`, `answer` and `score`, with the `status` and the last 200
        characters (`reply_end`) of a sample that gave the answer.

    Raises:
        InputError: `run` is not a run file.
    """
    path, sample_limit = _parse_reference_without_cell(run)
    with open_reader(path) as run_file:
        return list(iter_wrong_items(run_file, sample_limit))


def _parse_reference_without_cell(run: RunReference) -> tuple[Path, int | None]:
    path, sample_limit, cell = parse_run_reference(resolve_run_view(run))
    if cell:
        raise InputError(f"{run}: only `compare` and `export` take a cell after the @")
    return path, sample_limit


def show_item(run: RunReference, item: str) -> dict[str, Any]:
    """Read one item of a run.

    Args:
        run: The path of a run file.
        item: The item's id.

    Returns:
        The item's record, as `export` gives it with `detail="full"`, and the `system` prompt.

    Raises:
        InputError: The run has no such item.
    """
    with open_reader(resolve_run_path(run)) as run_file:
        return build_item_detail(run_file, str(item))


def export(
    run: RunReference,
    *,
    detail: _Detail = "votes",
    sample: int | None = None,
) -> Iterator[dict[str, Any]]:
    """Read a run's items as plain records.

    Args:
        run: The path of a run file, "RUN@K" or "RUN@CELL".
        detail: "brief" gives ids and scores, "votes" adds answers and votes, and "full" adds
            fields, prompts and calls.
        sample: Draw this many items at random as a sheet to label for `calibrate`. Its records
            have `id`, `prompt`, `reply`, `gold` and an empty `label`, regardless of `detail`.

    Returns:
        An iterator with one record per item.

    Raises:
        InputError: `run` is not a run file, or `detail` is unknown.
    """
    if detail not in get_args(_Detail):
        raise InputError(format_unknown_name("detail", str(detail), get_args(_Detail)))
    path, sample_limit, cell = parse_run_reference(resolve_run_view(run))
    with open_reader(path) as run_file:
        if sample is None:
            yield from iter_records(run_file, detail, sample_limit, cell)
        else:
            from harness.analysis.labels import iter_label_sheet

            yield from iter_label_sheet(run_file, sample)


def compare(
    base: RunReference,
    new: RunReference,
    *,
    fail_if_worse: float | None = None,
    max_missing: float = 0.0,
    scorer: str | None = None,
) -> Comparison:
    """Compare two runs on the items that both have with the same gold.

    Args:
        base: The path of a run file or an export, "RUN@K" or "RUN@CELL".
        new: The same, for the run to compare with `base`.
        fail_if_worse: The margin of a gate, which fails if `new` is significantly worse by more.
        max_missing: The share of items that may lack a result.
        scorer: The named scorer to compare in place of the primary score.

    Returns:
        The difference with its interval and test, and the items whose score changed.

    Raises:
        InputError: The runs can't be paired, or too many items lack a result.
    """
    from harness.analysis.comparison import compare_runs

    return compare_runs(
        resolve_run_view(base), resolve_run_view(new), fail_if_worse, max_missing, scorer
    )


def calibrate(run: RunReference, labels: str | Path, *, scorer: str | None = None) -> Calibration:
    """Check a run's judge against labels, and correct its accuracy for the judge's bias.

    Args:
        run: The path of a run file.
        labels: A table with the columns `id` and `label`, for randomly drawn items. A label is
            pass or fail, yes or no, or a score. `export(run, sample=K)` draws such a table.
        scorer: The named scorer to check in place of the primary score.

    Returns:
        The agreement, the disagreements, and the corrected accuracy with its interval.

    Raises:
        InputError: The labels are invalid or too few, or too many items have no score.
    """
    from harness.analysis.calibration import calibrate_judge

    with open_reader(resolve_run_path(run)) as run_file:
        return calibrate_judge(run_file, Path(labels), scorer)


def report(*runs: RunReference, out: str | Path) -> Path:
    """Write one self-contained HTML page.

    Args:
        *runs: The paths of run files. Each is compared with the first.
        out: The path of the page.

    Returns:
        The path of the page.

    Raises:
        InputError: One of `runs` is not a run file.
    """
    from harness.viewer.report import write_report

    return write_report([resolve_run_view(run) for run in runs], Path(out))


def available(directory: str | Path = "runs") -> dict[str, list[Any]]:
    """List the registered tasks and backends, and the runs in a directory.

    Args:
        directory: The directory of the run files.

    Returns:
        The keys "tasks", "backends" and "runs".
    """
    from harness.plugins import list_plugins

    return {
        "tasks": list_plugins("task"),
        "backends": list_plugins("backend"),
        "runs": list_runs(Path(directory)),
    }

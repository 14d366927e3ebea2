"""Writes the HTML report of one or more runs."""

import json
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from harness.analysis.comparison import compare_runs
from harness.analysis.item_results import parse_run_reference
from harness.analysis.leaderboard import build_leaderboard
from harness.analysis.summary import summarize_run
from harness.analysis.sweep_results import read_sweep
from harness.blocks import Block
from harness.errors import InputError
from harness.results.leaderboard import describe_leaderboard
from harness.results.models import Comparison, Summary
from harness.storage.run_file import open_reader
from harness.viewer.charts import build_charts
from harness.viewer.item_listing import build_item_listing
from harness.viewer.run_section import build_run_section
from harness.viewer.templating import build_content_security_policy, render_template

_HTML_SUFFIXES = (".html", ".htm")


class _LoadedRun(NamedTuple):
    """A run's data for the report. `summary.variant` is its display name."""

    reference: str | Path
    summary: Summary
    item_listing: dict[str, Any]


def write_report(references: Sequence[str | Path], output_path: Path) -> Path:
    """Write a report of the runs and sweep directories in `references`.

    Raises:
        InputError: `references` is empty, a run cannot be read, or `output_path` does not
            have an HTML suffix. The last check prevents overwriting a run file by mistake.
    """
    if not references:
        raise InputError("a report needs at least one run")
    if output_path.suffix.lower() not in _HTML_SUFFIXES:
        raise InputError(f"--out must end in .html, not {str(output_path)!r}")
    page = _render_page(*_load_runs(references))
    output_path.parent.mkdir(parents=True, exist_ok=True)
    output_path.write_text(page, encoding="utf-8", errors="replace", newline="\n")
    return output_path


def _load_runs(references: Sequence[str | Path]) -> tuple[list[_LoadedRun], list[Block]]:
    """Return the runs, with each directory replaced by its sweep's runs, and their leaderboard."""
    runs: list[_LoadedRun] = []
    ranked_summaries = []
    for reference in references:
        if Path(reference).is_dir():
            summaries = read_sweep(Path(reference)).runs
            runs += map(_load_run, dict.fromkeys(summary.run for summary in summaries))
            ranked_summaries += summaries
        else:
            runs.append(_load_run(reference))
            ranked_summaries.append(runs[-1].summary)
    return runs, _describe_ranking([summary for summary in ranked_summaries if summary.calls])


def _describe_ranking(summaries: list[Summary]) -> list[Block]:
    """Return the leaderboard, if at least two of its entries have an accuracy."""
    if len(summaries) < 2:  # building it reads every score
        return []
    entries = build_leaderboard(summaries)
    has_ranking = sum(entry.accuracy is not None for entry in entries) > 1
    return describe_leaderboard(entries) if has_ranking else []


def _load_run(reference: str | Path) -> _LoadedRun:
    path, sample_count, cell = parse_run_reference(reference)
    with open_reader(path) as run_file:
        summary = summarize_run(run_file, sample_count)
        item_listing = build_item_listing(run_file, sample_count, summary.items)
    # A report is shared with other people, so it omits the run file's directory.
    selector = sample_count or cell
    summary.variant = f"{path.name}@{selector}" if selector else path.name
    if isinstance(summary.comparison, Comparison):
        summary.comparison.base.name = Path(summary.comparison.base.name).name
    if summary.resume:
        summary.resume = shlex.join(["harness", "resume", path.name])
    return _LoadedRun(reference, summary, item_listing)


def _render_page(runs: list[_LoadedRun], leaderboard: list[Block]) -> str:
    summaries = [run.summary for run in runs]
    has_one_task = len({summary.task for summary in summaries}) == 1
    listings_json = json.dumps([run.item_listing for run in runs], separators=(",", ":"))
    return render_template(
        "report.html",
        runs=[build_run_section(summary) for summary in summaries],
        comparisons=list(_describe_comparisons(runs)),
        leaderboard=leaderboard,
        charts=build_charts(summaries) if has_one_task else [],
        # An unescaped "</script>" or "<!--" in the data would change how the page is parsed.
        listings_json=listings_json.replace("<", "\\u003c"),
        content_security_policy=build_content_security_policy("report.js"),
    )


def _describe_comparisons(runs: list[_LoadedRun]) -> Iterator[Block]:
    """Compare each run with the first run of the same task."""
    first_runs: dict[str, _LoadedRun] = {}
    for run in runs:
        base_run = first_runs.setdefault(run.summary.task, run)
        if base_run is run:
            continue
        base_name = base_run.summary.variant
        try:
            comparison = compare_runs(base_run.reference, run.reference)
        except InputError:
            # The error's own message would disclose the directories of the run files.
            yield (
                f"{run.summary.variant} cannot be compared with {base_name}: their items "
                "differ, or one of the runs is incomplete."
            )
            continue
        comparison.base.name = base_name
        comparison.new.name = run.summary.variant
        yield from comparison.to_blocks()

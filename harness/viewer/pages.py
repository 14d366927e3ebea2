"""The viewer's read-only pages: the runs, a sweep, a run, an item and a comparison."""

from bisect import bisect_left, bisect_right
from functools import lru_cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel
from starlette.responses import PlainTextResponse, Response

from harness.analysis.comparison import compare_runs
from harness.analysis.sweep_results import build_sweep
from harness.results.comparison import Comparison
from harness.results.leaderboard import describe_leaderboard
from harness.results.models import Sweep
from harness.settings import DEFAULT_MARGIN
from harness.storage.run_file import RunFile, open_reader
from harness.validation import validate_input
from harness.viewer.catalog import UnknownResourceError
from harness.viewer.charts import build_charts
from harness.viewer.flipped_items import get_direction, read_flipped_items
from harness.viewer.item_filter import ItemFilter
from harness.viewer.item_rows import read_item_result, read_table_rows
from harness.viewer.pagination import select_page
from harness.viewer.request_context import RequestContext
from harness.viewer.run_list import (
    SortKey,
    build_run_rows,
    group_sweep_rows,
    select_runs_to_compare,
)
from harness.viewer.run_section import build_run_section
from harness.viewer.snapshot import read_file_version
from harness.viewer.transcript import ItemTranscript

_ITEMS_PER_PAGE = 50
_SAMPLES_PER_PAGE = 20
_FLIPPED_ITEMS_PER_PAGE = 10
_MAX_CACHED_RESULTS = 4


class _RunListOrder(BaseModel):
    sort: SortKey = "created"
    order: Literal["ascending", "descending"] = "descending"


class _FlippedItemFilter(BaseModel):
    direction: Literal["", "better", "worse"] = ""


def render_run_list(context: RequestContext) -> Response:
    """List the runs, or go to the only one if the viewer was given a run file."""
    catalog = context.catalog
    if catalog.single_run_name:
        return context.build_redirect("/run", run=catalog.single_run_name)
    order = validate_input(_RunListOrder, context.parameters)
    version = catalog.read_version()
    rows = build_run_rows(catalog.list_paths(), order.sort, order.order == "descending")
    return context.render_page(
        "run_list.html",
        rows=rows,
        sweeps=group_sweep_rows(rows),
        compared_names=select_runs_to_compare(rows, context.parameters.get("new")),
        order=order,
        version=version,
    )


def render_sweep(context: RequestContext) -> Response:
    """Show a sweep's leaderboard, with links to its runs."""
    version = context.catalog.read_version()
    paths = context.catalog.list_paths()
    sweeps = group_sweep_rows(build_run_rows(paths, "created", descending=True))
    rows = sweeps.get(context.get_parameter("id"))
    if rows is None:
        raise UnknownResourceError("there is no such sweep in this viewer")
    run_paths = tuple(paths[row.run_name] for row in rows)
    sweep = _build_sweep(run_paths, tuple(map(read_file_version, run_paths)))
    return context.render_page(
        "sweep.html",
        rows=rows,
        sweep=sweep,
        leaderboard=describe_leaderboard(sweep.leaderboard),
        version=version,
    )


@lru_cache(_MAX_CACHED_RESULTS)
def _build_sweep(run_paths: tuple[Path, ...], file_versions: tuple[str, ...]) -> Sweep:
    """`file_versions` is part of the cache key."""
    return build_sweep(run_paths, [None] * len(run_paths), DEFAULT_MARGIN)


def render_run(context: RequestContext) -> Response:
    """Show a run's summary, its charts, and one page of the items that match the filter."""
    run_name = context.get_parameter("run")
    snapshot = context.catalog.get_snapshot(run_name)
    item_filter = validate_input(ItemFilter, context.parameters)
    summary = snapshot.summary.model_copy(update={"variant": run_name})
    matching_indices = item_filter.select_items(snapshot)
    page = select_page(matching_indices, context.get_page_number(), _ITEMS_PER_PAGE)
    with open_reader(snapshot.path) as run_file:
        rows = read_table_rows(run_file, page.elements)
    return context.render_page(
        "run.html",
        run_name=run_name,
        section=build_run_section(summary),
        charts=build_charts([summary]),
        summary=summary,
        snapshot=snapshot,
        item_filter=item_filter,
        filter_parameters=item_filter.model_dump(exclude_defaults=True),
        page=page,
        rows=rows,
        version=snapshot.version,
    )


def render_item(context: RequestContext) -> Response:
    """Show an item's transcripts, with links to its neighbours under the table's filter."""
    run_name = context.get_parameter("run")
    snapshot = context.catalog.get_snapshot(run_name)
    item_filter = validate_input(ItemFilter, context.parameters)
    matching_indices = item_filter.select_items(snapshot)
    with open_reader(snapshot.path) as run_file:
        result = read_item_result(run_file, context.get_parameter("id"))
        [row] = read_table_rows(run_file, [result.item_index])
        transcript = ItemTranscript(run_file, result.item_index)
        page = select_page(transcript.samples, context.get_page_number(), _SAMPLES_PER_PAGE)
        samples = [(sample, transcript.build_sample_turns(sample)) for sample in page.elements]
        position = bisect_left(matching_indices, result.item_index)
        next_position = bisect_right(matching_indices, result.item_index)
        previous_id = _read_item_id(run_file, matching_indices, position - 1)
        next_id = _read_item_id(run_file, matching_indices, next_position)
    return context.render_page(
        "item.html",
        run_name=run_name,
        transcript=transcript,
        row=row,
        samples=samples,
        page=page,
        filter_parameters=item_filter.model_dump(exclude_defaults=True),
        position=position if next_position > position else None,
        match_count=len(matching_indices),
        table_page_number=position // _ITEMS_PER_PAGE + 1,
        previous_id=previous_id,
        next_id=next_id,
        version=snapshot.version,
    )


def _read_item_id(run_file: RunFile, item_indices: list[int], position: int) -> str | None:
    """Return the id of the item at `position` of `item_indices`, or None if it is out of range."""
    if not 0 <= position < len(item_indices):
        return None
    return run_file.read_item_row(item_indices[position]).id


def render_comparison(context: RequestContext) -> Response:
    """Show the verdict on two runs, and one page of the flipped items side by side."""
    base_name = context.get_parameter("base")
    new_name = context.get_parameter("new")
    direction = validate_input(_FlippedItemFilter, context.parameters).direction
    base_path = context.catalog.get_path(base_name)
    new_path = context.catalog.get_path(new_name)
    file_versions = (read_file_version(base_path), read_file_version(new_path))
    comparison = _compare_runs(base_path, new_path, file_versions)
    changes = [change for change in comparison.flipped if direction in ("", get_direction(change))]
    page = select_page(changes, context.get_page_number(), _FLIPPED_ITEMS_PER_PAGE)
    with open_reader(base_path) as base_run, open_reader(new_path) as new_run:
        flipped_items = read_flipped_items(page.elements, base_run, new_run)
    overview = comparison.model_copy(update={"flipped": []}).model_copy(deep=True)
    overview.base.name = base_name
    overview.new.name = new_name
    return context.render_page(
        "comparison.html",
        comparison=overview,
        direction=direction,
        listed_count=len(comparison.flipped),
        flipped_items=flipped_items,
        page=page,
    )


@lru_cache(_MAX_CACHED_RESULTS)
def _compare_runs(base_path: Path, new_path: Path, file_versions: tuple[str, str]) -> Comparison:
    """`file_versions` is part of the cache key."""
    return compare_runs(base_path, new_path)


def render_version(context: RequestContext) -> Response:
    """Return the version that an open page polls: that of one run, or of the whole list."""
    if "run" not in context.parameters:
        return PlainTextResponse(context.catalog.read_version())
    snapshot = context.catalog.get_snapshot(context.parameters["run"], is_poll=True)
    return PlainTextResponse(snapshot.version)

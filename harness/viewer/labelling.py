"""The pages on which a user labels randomly drawn replies, without seeing their scores."""

import shlex
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel
from starlette.responses import Response

from harness.analysis.calibration import calibrate_judge, read_judge_scores
from harness.analysis.labels import draw_items_to_label
from harness.analysis.named_scores import check_scorer_name
from harness.analysis.prediction_powered import MIN_LABEL_COUNT
from harness.analysis.statistics import Clusters
from harness.errors import InputError
from harness.rendering.escaping import quote_spreadsheet_formula
from harness.results.calibration import Calibration
from harness.storage.run_file import RunFile, open_reader
from harness.validation import validate_input
from harness.viewer.item_rows import read_item_result
from harness.viewer.label_file import LabelFile
from harness.viewer.request_context import RequestContext
from harness.viewer.transcript import ItemTranscript

_MAX_DRAWN_ITEMS = 10_000
_MAX_CACHED_RUNS = 4


class _LabelRequest(BaseModel):
    run: str
    id: str
    label: Literal["pass", "fail"]


class _Estimate(NamedTuple):
    """The calibration, or else the reason why there is none."""

    calibration: Calibration | None = None
    reason: str = ""


def render_labelling(context: RequestContext) -> Response:
    """Show the first unlabelled item of the draw, or the drawn item that `id` names."""
    run_name = context.get_parameter("run")
    scorer = context.parameters.get("scorer") or None
    snapshot = context.catalog.get_snapshot(run_name)
    drawn_ids = _draw_item_ids(snapshot.path, snapshot.version)
    with open_reader(snapshot.path) as run_file:
        label_file = _get_label_file(run_file, scorer)
        stored_labels = label_file.read_labels()
        labels = [stored_labels.get(quote_spreadsheet_formula(item_id)) for item_id in drawn_ids]
        position = _select_position(drawn_ids, labels, context.parameters.get("id"))
        transcript = None
        turns = []
        if position < len(drawn_ids):
            result = read_item_result(run_file, drawn_ids[position])
            transcript = ItemTranscript(run_file, result.item_index)
            turns = transcript.build_sample_turns(transcript.samples[0], model_only=True)
        rubric = None if scorer else _read_rubric(run_file)
        estimate = _estimate_accuracy(run_file, snapshot.version, scorer, len(stored_labels))
    command = ["harness", "calibrate", str(snapshot.path), "--labels", str(label_file.path)]
    return context.render_page(
        "labelling.html",
        run_name=run_name,
        scorer=scorer,
        scorer_names=snapshot.scorer_names,
        transcript=transcript,
        turns=turns,
        rubric=rubric,
        current_label=labels[position] if transcript else None,
        previous_id=drawn_ids[position - 1] if position else None,
        label_count=len(stored_labels),
        estimate=estimate,
        calibrate_command=shlex.join([*command, "--scorer", scorer] if scorer else command),
    )


def save_label(context: RequestContext) -> Response:
    """Store one label, and go to the next unlabelled item."""
    request = validate_input(_LabelRequest, context.parameters)
    scorer = context.parameters.get("scorer") or None
    with open_reader(context.catalog.get_path(request.run)) as run_file:
        read_item_result(run_file, request.id)  # rejects an unknown id
        _get_label_file(run_file, scorer).write_label(request.id, request.label)
    return context.build_redirect("/label", run=request.run, scorer=scorer)


def _read_rubric(run_file: RunFile) -> str | None:
    """Return the rubric of a task file's primary judge, if it has one."""
    judge = run_file.read_metadata("task")["definition"].get("judge")
    return judge.get("rubric") if isinstance(judge, dict) else None


def _get_label_file(run_file: RunFile, scorer: str | None) -> LabelFile:
    if scorer:
        check_scorer_name(run_file, scorer)
    return LabelFile(run_file.path, scorer)


@lru_cache(_MAX_CACHED_RUNS)
def _draw_item_ids(run_path: Path, file_version: str) -> list[str]:
    """`file_version` is part of the cache key."""
    with open_reader(run_path) as run_file:
        results = draw_items_to_label(run_file, _MAX_DRAWN_ITEMS)
    return [result.id for result in results if result.samples]


def _select_position(drawn_ids: list[str], labels: list[str | None], item_id: str | None) -> int:
    """Return a position in the draw, which is its length if every item has a label."""
    if item_id is not None and item_id in drawn_ids:
        return drawn_ids.index(item_id)
    return labels.index(None) if None in labels else len(labels)


def _estimate_accuracy(
    run_file: RunFile, file_version: str, scorer: str | None, label_count: int
) -> _Estimate:
    # Read before the first label, so that no later label waits for a pass over the run.
    all_scores = _read_all_scores(run_file.path, file_version, scorer)
    if isinstance(all_scores, str):
        return _Estimate(reason=all_scores)
    if label_count < MIN_LABEL_COUNT:
        return _Estimate(reason=f"It appears after {MIN_LABEL_COUNT} labels.")
    labels_path = LabelFile(run_file.path, scorer).path
    try:
        return _Estimate(calibrate_judge(run_file, labels_path, scorer, all_scores))
    except InputError as error:
        return _Estimate(reason=str(error))


@lru_cache(_MAX_CACHED_RUNS)
def _read_all_scores(run_path: Path, file_version: str, scorer: str | None) -> Clusters | str:
    """Return the scores of all items, or the error message. `file_version` is a cache key."""
    with open_reader(run_path) as run_file:
        try:
            return read_judge_scores(run_file, scorer)
        except InputError as error:
            return str(error)

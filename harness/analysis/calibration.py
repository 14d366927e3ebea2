"""Checks a run's judge against labels."""

from collections import Counter
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from harness.analysis import statistics
from harness.analysis.clusters import ClusteredScores
from harness.analysis.item_results import ItemResult, find_item_result, iter_item_results
from harness.analysis.labels import LABELLED_SAMPLE_COUNT, read_labels
from harness.analysis.missing_data import (
    format_max_missing_flag,
    get_max_missing,
    is_within_max_missing,
)
from harness.analysis.named_scores import check_scorer_name, read_sample_scores
from harness.analysis.prediction_powered import MIN_LABEL_COUNT, compute_corrected_accuracy
from harness.analysis.replies import get_reply_text, read_item_replies
from harness.analysis.sequential_state import read_used_item_indices
from harness.analysis.statistics import Clusters
from harness.errors import InputError
from harness.results.calibration import Calibration, Disagreement
from harness.storage.queries import StoredScore
from harness.storage.run_file import RunFile

_PASS_THRESHOLD = 0.5
_VERDICTS = ("pass", "fail")


class _LabelledItem(NamedTuple):
    result: ItemResult
    label: float
    score: float


def read_judge_scores(run: RunFile, scorer: str | None) -> Clusters:
    """Return the primary score, or that of `scorer`, of each item's first sample.

    Raises:
        InputError: Too many items have no score.
    """
    scores = ClusteredScores()
    for result in iter_item_results(run, LABELLED_SAMPLE_COUNT):
        score = _read_score(run, result, scorer)
        if score is not None:
            scores.add_items(score, result.group)
    clusters = scores.build_clusters()
    _check_missing_scores(run, statistics.count_items(clusters))
    return clusters


def calibrate_judge(
    run: RunFile, labels_path: Path, scorer: str | None, all_scores: Clusters | None = None
) -> Calibration:
    """Compare the primary score, or that of `scorer`, with the labels in `labels_path`.

    Args:
        run: The open run file.
        labels_path: A table with the columns `id` and `label`.
        scorer: The named scorer to check, or None for the primary score.
        all_scores: The result of `read_judge_scores`, if the caller has cached it.

    Raises:
        InputError: The labels are invalid or too few, or too many items have no score.
    """
    if scorer is not None:
        check_scorer_name(run, scorer)
    items = _read_labelled_items(run, labels_path, scorer)
    clusters = all_scores or read_judge_scores(run, scorer)
    if len(items) < MIN_LABEL_COUNT:
        raise InputError(
            f"{labels_path} has a label for {len(items)} scored items, and at least "
            f"{MIN_LABEL_COUNT} are required. Fill in its `label` column"
        )

    label_values = [item.label for item in items]
    corrected = compute_corrected_accuracy(label_values, [item.score for item in items], clusters)
    counts = Counter((_get_verdict(item.label), _get_verdict(item.score)) for item in items)
    disagreements = [
        _build_disagreement(run, item, scorer)
        for item in items
        if _get_verdict(item.label) != _get_verdict(item.score)
    ]
    label_clusters = ClusteredScores()
    for item in items:
        label_clusters.add_items(item.label, item.result.group)
    return Calibration(
        run=str(run.path),
        scorer=scorer,
        items=statistics.count_items(clusters),
        labelled=len(items),
        agreement=(len(items) - len(disagreements)) / len(items),
        kappa=statistics.compute_cohens_kappa(counts),
        confusion={
            label: {verdict: counts[label, verdict] for verdict in _VERDICTS} for label in _VERDICTS
        },
        disagreements=disagreements,
        judge_accuracy=statistics.compute_mean(clusters),
        label_accuracy=fmean(label_values),
        label_interval=statistics.compute_accuracy_interval(label_clusters.build_clusters()),
        corrected_accuracy=corrected.accuracy,
        interval=corrected.interval,
        labels_to_halve=corrected.labels_to_halve,
    )


def _get_verdict(score: float) -> str:
    return "pass" if score >= _PASS_THRESHOLD else "fail"


def _get_judge_scale(run: RunFile, scorer: str | None) -> int:
    """Return the `scale` of a task file's primary judge, and otherwise 1."""
    judge = run.read_metadata("task")["definition"].get("judge")
    return int(judge.get("scale", 1)) if scorer is None and isinstance(judge, dict) else 1


def _find_named_score(run: RunFile, result: ItemResult, scorer: str) -> StoredScore | None:
    return next((score for score in read_sample_scores(run, result) if score.name == scorer), None)


def _read_score(run: RunFile, result: ItemResult, scorer: str | None) -> float | None:
    if scorer is None:
        return result.score if result.is_finished else None
    named_score = _find_named_score(run, result, scorer)
    return named_score.value if named_score else None


def _read_labelled_items(
    run: RunFile, labels_path: Path, scorer: str | None
) -> list[_LabelledItem]:
    """Return the items that have both a label and a score, in the order of the run."""
    items = []
    for item_id, label in read_labels(run, labels_path, _get_judge_scale(run, scorer)).items():
        result = find_item_result(run, item_id, LABELLED_SAMPLE_COUNT)
        if result and (score := _read_score(run, result, scorer)) is not None:
            items.append(_LabelledItem(result, label, score))
    return sorted(items, key=lambda item: item.result.item_index)


def _check_missing_scores(run: RunFile, scored_count: int) -> None:
    item_count = run.count_items()
    missing_count = item_count - scored_count
    if missing_count and read_used_item_indices(run):
        raise InputError(
            f"{run.path} stopped early. To score its other items:\n{run.resume_command}"
        )
    if not is_within_max_missing(missing_count, item_count, get_max_missing(run)):
        raise InputError(
            f"{missing_count:,} of {item_count:,} items of {run.path} have no score. Finish the "
            f"run, adding {format_max_missing_flag(missing_count, item_count)} if they cannot be "
            f"scored:\n{run.resume_command}"
        )


def _build_disagreement(run: RunFile, item: _LabelledItem, scorer: str | None) -> Disagreement:
    result = item.result
    if scorer is None:
        replies = read_item_replies(run, result.item_index, result.samples)
        reason = get_reply_text(replies.judge_call)
    else:
        named_score = _find_named_score(run, result, scorer)
        reason = named_score.explanation if named_score else None
    return Disagreement(id=result.id, label=item.label, score=item.score, reason=reason)

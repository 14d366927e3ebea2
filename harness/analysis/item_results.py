"""The result of each item of a run: its samples, its answer and its score."""

from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from harness.errors import InputError, format_unknown_name
from harness.samples import Sample
from harness.storage.queries import find_item_header, load_stop_rule
from harness.storage.run_file import RunFile
from harness.voting import resolve_vote

MIN_VOTES_TO_CLASSIFY = 3


class ItemResult(NamedTuple):
    """An item's result. `answer` and `score` are provisional unless `is_finished`."""

    item_index: int
    id: str
    gold: str
    group: str | None
    samples: list[Sample]
    is_finished: bool
    answer: str | None
    score: float


class FailureKind(StrEnum):
    """Why an item is not correct. The values are the fields of `Failures`."""

    SYSTEMATIC = "systematic"
    SCATTERED = "scattered"
    SPLIT = "split"
    UNSOLVED = "unsolved"
    TOO_FEW_VOTES = "too_few_votes"


def parse_run_reference(reference: str | Path) -> tuple[Path, int | None, str | None]:
    """Parse `RUN`, `RUN@K` or `RUN@CELL` into the path, K and the cell."""
    path, separator, suffix = str(reference).rpartition("@")
    if not separator or Path(reference).exists() or not Path(path).exists():
        return Path(reference), None, None
    if suffix.isdecimal():
        return Path(path), int(suffix), None
    return Path(path), None, suffix


def iter_item_results(
    run: RunFile, sample_limit: int | None = None, cell: str | None = None
) -> Iterator[ItemResult]:
    """Return each item's result from its first `sample_limit` samples, or from one `cell`."""
    results = _iter_voted_results(run, sample_limit)
    if cell:
        return (_select_cell(run, result, cell) for result in results)
    return results


def _iter_voted_results(run: RunFile, sample_limit: int | None) -> Iterator[ItemResult]:
    rule = load_stop_rule(run, sample_limit)
    for index, item_id, gold, group, samples in run.iter_items_with_samples(rule.n):
        answer, score = resolve_vote(samples)
        is_finished = rule.is_finished(samples)
        values = (index, item_id, gold, group, samples, is_finished, answer, score)
        yield tuple.__new__(ItemResult, values)  # about twice as fast as ItemResult(*values)


def find_item_result(
    run: RunFile, item_id: str, sample_limit: int | None = None
) -> ItemResult | None:
    """Return the result of the item with `item_id`, or None if the run has no such item."""
    header = find_item_header(run, item_id)
    if header is None:
        return None
    rule = load_stop_rule(run, sample_limit)
    samples = [sample for sample in run.read_samples(header.item_index) if sample.sample < rule.n]
    return ItemResult(*header, samples, rule.is_finished(samples), *resolve_vote(samples))


def _select_cell(run: RunFile, result: ItemResult, cell: str) -> ItemResult:
    """Score an item by the mean over the predictions in one cell of an experiment."""
    cells = run.read_item(result.item_index).cells or {}
    if cell not in cells:
        raise InputError(f"{run.path}: {format_unknown_name('cell', cell, cells)}")
    predictions = cells[cell]
    score = sum(prediction == result.gold for prediction in predictions) / len(predictions)
    answer = " / ".join(dict.fromkeys(predictions))
    return result._replace(samples=[], answer=answer, score=score)


def has_consensus(vote_counts: dict[str, int]) -> bool:
    """Return whether one answer has more than half of the votes."""
    return bool(vote_counts) and 2 * max(vote_counts.values()) > sum(vote_counts.values())


def is_split_vote(result: ItemResult, vote_counts: dict[str, int]) -> bool:
    """Return whether an incorrect item's correct votes would have won or tied as one answer."""
    correct_votes = [sample.vote for sample in result.samples if sample.score == 1]
    return len(set(correct_votes)) > 1 and len(correct_votes) >= max(vote_counts.values())


def classify_failure(result: ItemResult, vote_counts: dict[str, int]) -> FailureKind | None:
    """Return why the item is not correct, or None if it is correct."""
    if result.score == 1:
        return None
    if sum(vote_counts.values()) < MIN_VOTES_TO_CLASSIFY:
        return FailureKind.TOO_FEW_VOTES
    if has_consensus(vote_counts):
        return FailureKind.SYSTEMATIC
    if is_split_vote(result, vote_counts):
        return FailureKind.SPLIT
    if any(sample.score == 1 for sample in result.samples):
        return FailureKind.SCATTERED
    return FailureKind.UNSOLVED

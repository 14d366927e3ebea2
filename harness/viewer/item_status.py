"""Classifies items by their result and their kinds of failure."""

from enum import StrEnum

from harness.analysis.item_results import ItemResult, classify_failure
from harness.analysis.named_scores import read_sample_scores
from harness.analysis.sequential_state import read_used_item_indices
from harness.samples import SampleStatus
from harness.storage.queries import load_stop_rule
from harness.storage.run_file import RunFile
from harness.voting import count_votes


class ItemStatus(StrEnum):
    """An item's result. Partial credit is wrong, and an early stop leaves items unused."""

    CORRECT = "correct"
    WRONG = "wrong"
    UNFINISHED = "unfinished"
    UNUSED = "unused"


class ItemClassifier:
    """Classifies the items of one run as its summary counts them."""

    def __init__(self, run_file: RunFile, sample_limit: int | None = None) -> None:
        self._used_indices = read_used_item_indices(run_file)
        rule = load_stop_rule(run_file, sample_limit)
        # A stop rule biases the vote counts by which failures are classified.
        self._classifies_votes = rule.n > 1 and rule.stop == "never"

    def get_status(self, result: ItemResult) -> ItemStatus:
        """Return the status of `result`. An unused item may be finished."""
        if self._used_indices and result.item_index not in self._used_indices:
            return ItemStatus.UNUSED
        if not result.is_finished:
            return ItemStatus.UNFINISHED
        return ItemStatus.CORRECT if result.score == 1 else ItemStatus.WRONG

    def classify_votes(self, result: ItemResult) -> str | None:
        """Return the `FailureKind` of a wrong item, if the run's votes can be classified."""
        if self._classifies_votes and self.get_status(result) is ItemStatus.WRONG:
            return classify_failure(result, count_votes(result.samples))
        return None

    def list_failure_kinds(self, result: ItemResult) -> list[str]:
        """Return the item's `FailureKind`, and the statuses of its samples without a vote."""
        kinds = {sample.status for sample in result.samples if sample.status != SampleStatus.VOTED}
        if vote_failure := self.classify_votes(result):
            kinds.add(vote_failure)
        return sorted(kinds)


def list_failed_scorers(run_file: RunFile, result: ItemResult) -> list[str]:
    """Return the named scorers that did not give a 1 to some sample of the item."""
    scores = read_sample_scores(run_file, result)
    return sorted({score.name for score in scores if score.value != 1})

"""The values of a task's named scorers, for each item and for the run."""

from collections import Counter, defaultdict

from harness.analysis import statistics
from harness.analysis.clusters import ClusteredScores
from harness.analysis.item_results import ItemResult
from harness.analysis.missing_data import is_within_max_missing
from harness.analysis.sequential_state import compute_run_interval
from harness.errors import InputError, format_unknown_name
from harness.results.scorers import ScorerSummary
from harness.storage import queries
from harness.storage.queries import StoredScore
from harness.storage.run_file import RunFile

_MAX_REPORTED_ERRORS = 3
_MAX_CATEGORIES = 100


def get_scorer_names(run: RunFile) -> list[str]:
    """Return the names of the run's scorers."""
    return list(run.read_metadata("task").get("scorers", ()))


def check_scorer_name(run: RunFile, name: str) -> None:
    """Raise `InputError` unless the run has the scorer `name`."""
    names = get_scorer_names(run)
    if name not in names:
        problem = format_unknown_name("scorer", name, names) if names else "it has no named scorers"
        raise InputError(f"{run.path}: {problem}")


def read_sample_scores(run: RunFile, result: ItemResult) -> list[StoredScore]:
    """Return the named scores of the samples in `result`."""
    sample_indices = {sample.sample for sample in result.samples}
    scores = queries.read_scores(run, result.item_index)
    return [score for score in scores if score.sample in sample_indices]


def compute_scorer_values(
    scores: list[StoredScore], result: ItemResult, names: list[str], n: int
) -> dict[str, float | None]:
    """Return each scorer's mean over the item's samples, or None if a sample lacks its value."""
    values_by_name = defaultdict(list)
    for score in scores:
        if score.value is not None:
            values_by_name[score.name].append(score.value)
    # An item that another scorer left unfinished can still have all n values of this one.
    required_count = len(result.samples) if result.is_finished and result.samples else n
    return {
        name: sum(values) / required_count if len(values) == required_count else None
        for name, values in ((name, values_by_name[name]) for name in names)
    }


class ScorerAggregate:
    """Collects the named scores of a run's items."""

    def __init__(self, run: RunFile, n: int) -> None:
        self.names = get_scorer_names(run)
        self._run = run
        self._n = n
        self._item_count = 0
        self._values = {name: ClusteredScores() for name in self.names}
        self._errors: dict[str, list[str]] = defaultdict(list)
        self._categories: dict[str, Counter[str]] = defaultdict(Counter)

    def add_item(self, result: ItemResult) -> None:
        self._item_count += 1
        scores = read_sample_scores(self._run, result)
        for name, value in compute_scorer_values(scores, result, self.names, self._n).items():
            if value is not None:
                self._values[name].add_items(value, result.group)
        for score in scores:
            if score.value is None:
                self._add_error(score.name, score.explanation or score.category)
            elif score.category and score.value < 1:
                self._categories[score.name][score.category] += 1

    def _add_error(self, name: str, error: str | None) -> None:
        errors = self._errors[name]
        message = error or "it gave no score"
        if len(errors) < _MAX_REPORTED_ERRORS and message not in errors:
            errors.append(message)

    def build_summaries(self, max_missing: float) -> dict[str, ScorerSummary]:
        """Return each scorer's result, by its name."""
        return {name: self._build_summary(name, max_missing) for name in self.names}

    def _build_summary(self, name: str, max_missing: float) -> ScorerSummary:
        clusters = self._values[name].build_clusters()
        scored_count = statistics.count_items(clusters)
        missing_count = self._item_count - scored_count
        gate_value = None
        if is_within_max_missing(missing_count, self._item_count, max_missing):
            gate_value = statistics.sum_values(clusters) / self._item_count
        return ScorerSummary(
            mean=statistics.compute_mean(clusters) if scored_count else None,
            interval=compute_run_interval(self._run, clusters) if scored_count else None,
            items=scored_count,
            missing=missing_count,
            gate_value=gate_value,
            errors=self._errors[name],
            categories=dict(self._categories[name].most_common(_MAX_CATEGORIES)),
        )

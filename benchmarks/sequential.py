"""Measure the error rates and savings of `--against`, `--race` and `--precision`.

The trials feed simulated or recorded scores to the rules that runs use, and print the tables of
docs/early-decisions.md:

    python benchmarks/sequential.py [--trials 2000] [--data DIRECTORY]

DIRECTORY has `votes/DATASET--MODEL.jsonl.gz` and `mmlu-pro/outputs_MODEL.jsonl.gz`.
"""

import gzip
import json
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from harness.analysis.sequential_rules import (
    NEW_COLUMN,
    IndexArray,
    PrecisionRule,
    RaceRule,
    SequentialRule,
    UnitScores,
    VerdictRule,
    choose_winner,
)
from harness.analysis.sequential_statistics import FloatArray, Observations
from harness.results.sequential import EarlyStopReason

MARGIN = 0.01
PRECISION = 0.03
_SEED = 15
_UNITS_PER_CALL = 256
_MAX_GROUP_SIZE = 8
_GROUP_CORRELATION = 0.5
_DISCORDANT_SHARE = 0.2
_SHARED_ACCURACY = 0.7

type Trial = tuple[FloatArray, IndexArray]  # the scores (item x run), and the units' sizes
type TrialFactory = Callable[[np.random.Generator], Trial]


@dataclass(frozen=True)
class Simulation:
    """Systems that agree on most items, so that two of them differ on `_DISCORDANT_SHARE`.

    Attributes:
        offsets: Each system's true accuracy minus that of a reference system.
        item_count: The number of items.
        has_groups: Whether items come in correlated groups of 1 to `_MAX_GROUP_SIZE`.
        has_partial_credit: Whether a score is a share of four criteria.
    """

    offsets: Sequence[float]
    item_count: int
    has_groups: bool = False
    has_partial_credit: bool = False

    def get_true_accuracy(self, column: int) -> float:
        """Return the expected score of a system."""
        contested_share = 2 * _DISCORDANT_SHARE
        return (1 - contested_share) * _SHARED_ACCURACY + _DISCORDANT_SHARE + self.offsets[column]

    def generate_trial(self, generator: np.random.Generator) -> Trial:
        """Draw the scores of all systems."""
        sizes = np.ones(self.item_count, np.intp)
        if self.has_groups:
            sizes = generator.integers(1, _MAX_GROUP_SIZE + 1, self.item_count)
            sizes = sizes[sizes.cumsum() <= self.item_count]
        scores = self._draw_scores(generator, int(sizes.sum()))
        if self.has_groups:
            group_scores = self._draw_scores(generator, len(sizes)).repeat(sizes, axis=0)
            follows_group = generator.random((len(scores), 1)) < np.sqrt(_GROUP_CORRELATION)
            scores = np.where(follows_group, group_scores, scores)
        return scores, sizes

    def _draw_scores(self, generator: np.random.Generator, item_count: int) -> FloatArray:
        contested_share = 2 * _DISCORDANT_SHARE
        criterion_count = 4 if self.has_partial_credit else 1
        probabilities = 0.5 + np.array(self.offsets) / contested_share
        shape = (criterion_count, item_count, len(self.offsets))
        contested = (generator.random(shape, np.float32) < probabilities).mean(axis=0)
        shared = generator.random((item_count, 1)) < _SHARED_ACCURACY
        return np.where(generator.random((item_count, 1)) < contested_share, contested, shared)


def apply_rule(rule: SequentialRule, trial: Trial, columns: Sequence[int]) -> list[int]:
    """Feed `trial` to `rule`, and return the number of items that each of `columns` uses."""
    scores, sizes = trial
    offsets = np.concatenate([[0], sizes.cumsum()])
    for start in range(0, len(sizes), _UNITS_PER_CALL):
        end = min(start + _UNITS_PER_CALL, len(sizes))
        rule.add_units(
            UnitScores.from_items(scores[offsets[start] : offsets[end]], sizes[start:end])
        )
        if rule.is_finished:
            break
    decisions = [rule.decisions.get(column) for column in columns]
    return [int(offsets[decision.unit_count if decision else -1]) for decision in decisions]


def _count_clusters(values: FloatArray, sizes: IndexArray) -> Counter[tuple[float, int]]:
    used_sizes = sizes[sizes.cumsum() <= len(values)]
    totals = np.add.reduceat(values, used_sizes.cumsum() - used_sizes)
    return Counter(zip(totals.tolist(), used_sizes.tolist(), strict=True))


def _iter_trials(create_trial: TrialFactory, trial_count: int) -> Iterator[Trial]:
    for index in range(trial_count):
        yield create_trial(np.random.default_rng([_SEED, index]))


def measure_verdicts(simulation: Simulation, trial_count: int) -> tuple[float, float, float]:
    """Return the shares of trials called better and worse, and the mean number of items."""
    results = []
    for scores, sizes in _iter_trials(simulation.generate_trial, trial_count):
        rule = VerdictRule(MARGIN, None, sizes.max())
        (item_count,) = apply_rule(rule, (scores, sizes), [NEW_COLUMN])
        clusters = _count_clusters(np.diff(scores[:item_count])[:, 0], sizes)
        observations = Observations.from_differences(clusters, sizes.max())
        sign = np.sign(observations.compute_mean()) * observations.is_rejected(0)
        results.append((sign > 0, sign < 0, item_count))
    better_share, worse_share, mean_item_count = np.mean(results, axis=0)
    return better_share, worse_share, mean_item_count


def measure_precision(simulation: Simulation, trial_count: int) -> tuple[float, float]:
    """Return the share of intervals that miss the true accuracy, and the mean number of items."""
    results = []
    for scores, sizes in _iter_trials(simulation.generate_trial, trial_count):
        (item_count,) = apply_rule(PrecisionRule(PRECISION, sizes.max()), (scores, sizes), [0])
        clusters = _count_clusters(scores[:item_count, 0], sizes)
        observations = Observations.from_scores(clusters, sizes.max())
        results.append((observations.is_rejected(simulation.get_true_accuracy(0)), item_count))
    error_share, mean_item_count = np.mean(results, axis=0)
    return error_share, mean_item_count


@dataclass(frozen=True)
class RaceFigures:
    """The means over the trials of a race. The first candidate of a simulation is the best."""

    first_dropped: float
    winner_within_margin: float
    decided: float
    call_share: float


def measure_race(create_trial: TrialFactory, trial_count: int) -> RaceFigures:
    """Race the columns of each trial. Of equivalent candidates, the worst is the cheapest."""
    results = []
    for scores, sizes in _iter_trials(create_trial, trial_count):
        columns = range(scores.shape[1])
        rule = RaceRule(len(columns), MARGIN, sizes.max())
        item_counts = apply_rule(rule, (scores, sizes), columns)
        dropped = {
            column
            for column, decision in rule.decisions.items()
            if decision.reason is EarlyStopReason.DROPPED
        }
        accuracies = {
            column: scores[: item_counts[column], column].mean()
            for column in columns
            if column not in dropped
        }
        full_accuracies = scores.mean(axis=0)
        is_decided = rule.is_finished
        winner = choose_winner(accuracies, dict(enumerate(full_accuracies)), is_decided)
        is_close = full_accuracies.max() - full_accuracies[winner] <= MARGIN + 1e-12
        results.append((0 in dropped, is_close, is_decided, sum(item_counts) / scores.size))
    return RaceFigures(*np.mean(results, axis=0))


def _read_records(path: Path) -> list[dict]:
    with gzip.open(path, "rt") as file:
        return [json.loads(line) for line in file]


def read_recorded_scores(data_directory: Path) -> Iterator[tuple[str, FloatArray]]:
    """Yield each data set's name and scores (item x model x sample)."""
    for name, prefix in (("MATH-500", "math500"), ("GPQA Diamond", "gpqa-diamond")):
        models = [
            {row["id"]: [answer == row["gold"] for answer in row["answers"]] for row in rows}
            for rows in map(_read_records, sorted(data_directory.glob(f"votes/{prefix}--*.gz")))
        ]
        yield name, _align_models(models)
    models = [
        {row["question_id"]: [row["pred"] == row["answer"]] for row in rows}
        for rows in map(_read_records, sorted(data_directory.glob("mmlu-pro/outputs_*.gz")))
    ]
    yield "MMLU-Pro", _align_models(models)


def _align_models(models: list[dict]) -> FloatArray:
    item_ids = sorted(set.intersection(*map(set, models)))
    return np.array([[model[item_id] for model in models] for item_id in item_ids], float)


def _shuffle_recorded_scores(scores: FloatArray, generator: np.random.Generator) -> Trial:
    """Take one recorded sample of every item, in a new order."""
    sample_scores = scores[:, :, generator.integers(scores.shape[2])]
    return generator.permutation(sample_scores), np.ones(len(scores), np.intp)


def _print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def _print_header(*cells: str) -> None:
    print()
    _print_row(*cells)
    print("|---" * len(cells) + "|")


def _iter_score_kinds(
    offsets: Sequence[float], item_count: int
) -> Iterator[tuple[str, Simulation]]:
    yield "right or wrong", Simulation(offsets, item_count)
    yield "partial credit", Simulation(offsets, item_count, has_partial_credit=True)
    yield "groups", Simulation(offsets, item_count, has_groups=True)
    yield "groups, partial credit", Simulation(offsets, item_count, True, True)


def print_verdict_table(trial_count: int) -> None:
    """Print the figures of `--against`."""
    _print_header("True difference", "Scores", "Better", "Worse", "Mean items")
    for points in (0, 3, 5, 10):
        kinds = list(_iter_score_kinds([-points / 200, points / 200], 14_000))
        for kind, simulation in kinds if points in (0, 5) else kinds[:1]:
            better, worse, item_count = measure_verdicts(simulation, trial_count)
            _print_row(
                f"{points} points", kind, f"{better:.1%}", f"{worse:.1%}", f"{item_count:,.0f}"
            )


def print_race_table(trial_count: int) -> None:
    """Print the figures of `--race` on simulated candidates."""
    _print_header("Points behind the best", "Scores", "Best dropped", "Decided", "Calls used")
    fields = [
        ("4, 6, 8, 10, 12, 14, 16", range(4, 17, 2)),
        ("4, 5, 6, 7, 8, 9, 10", range(4, 11)),
        ("4 (all seven)", [4] * 7),
        ("0.1 (all seven)", [0.1] * 7),
    ]
    for label, gaps in fields:
        offsets = [max(gaps) / 200 - gap / 100 for gap in (0, *gaps)]
        kinds = list(_iter_score_kinds(offsets, 10_000))
        for kind, simulation in (kinds[0], kinds[-1]) if max(gaps) < 1 else kinds[:1]:
            figures = measure_race(simulation.generate_trial, trial_count)
            shares = (figures.first_dropped, figures.decided, figures.call_share)
            _print_row(label, kind, *(f"{share:.1%}" for share in shares))


def print_precision_table(trial_count: int) -> None:
    """Print the figures of `--precision`."""
    _print_header("Scores", "Interval misses the true accuracy", "Mean items")
    for kind, simulation in _iter_score_kinds([0], 14_000):
        error_share, item_count = measure_precision(simulation, trial_count)
        _print_row(kind, f"{error_share:.1%}", f"{item_count:,.0f}")


def print_recorded_table(data_directory: Path, trial_count: int) -> None:
    """Print the figures of `--race` on recorded answers of real models."""
    _print_header("Data", "Items", "Accuracies", "Right winner", "Decided", "Calls used")
    for name, scores in read_recorded_scores(data_directory):
        figures = measure_race(partial(_shuffle_recorded_scores, scores), trial_count)
        accuracies = ", ".join(f"{value:.1%}" for value in sorted(scores.mean(axis=(0, 2)))[::-1])
        shares = (figures.winner_within_margin, figures.decided, figures.call_share)
        _print_row(name, f"{len(scores):,}", accuracies, *(f"{share:.1%}" for share in shares))


def main() -> None:
    """Print all tables."""
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--data", type=Path, help="the directory of the recorded answers")
    arguments = parser.parse_args()
    print_verdict_table(arguments.trials)
    if arguments.data:
        print_recorded_table(arguments.data, arguments.trials)
    print_precision_table(arguments.trials)
    print_race_table(arguments.trials)


if __name__ == "__main__":
    main()

"""The interval of a mean over tasks, and the paired test between two candidates.

Each task is divided into strata: the sets of items that its runs have. A task has one stratum
unless the seed changes its items. Strata are independent of each other.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import hypot
from typing import NamedTuple

import numpy as np

from harness.analysis.clusters import ClusteredScores
from harness.analysis.distributions import ALPHA, Z_CRITICAL, compute_normal_p_value
from harness.analysis.leaderboard_scores import ItemSet, RunScores
from harness.analysis.sequential_rules import compute_race_threshold
from harness.analysis.sequential_statistics import (
    FloatArray,
    compute_sequential_interval,
    compute_sequential_test,
)
from harness.analysis.statistics import (
    Clusters,
    Interval,
    PairedTest,
    compute_accuracy_interval,
    compute_mean,
    compute_paired_test,
)


class Stratum(NamedTuple):
    """A candidate's scores on one set of items, averaged over the seeds.

    Attributes:
        weight: The stratum's share of the candidate's accuracy.
        scores: Each item's score, or NaN if it is missing in a run.
        is_used: For each item, whether all the runs use it.
        max_unit_size: The size of the largest group if a run was monitored, or else None.
    """

    weight: float
    scores: FloatArray
    is_used: np.typing.NDArray[np.bool_]
    max_unit_size: int | None


type Strata = dict[tuple[str, ItemSet], Stratum]  # by task and items


def build_strata(runs_by_task: dict[str, list[RunScores]]) -> Strata:
    """Average the runs that have the same items, because they are not independent."""
    grouped: dict[tuple[str, ItemSet], list[RunScores]] = defaultdict(list)
    for task, runs in runs_by_task.items():
        for run in runs:
            grouped[task, run.item_set].append(run)
    return {
        (task, item_set): Stratum(
            weight=len(runs) / len(runs_by_task[task]) / len(runs_by_task),
            scores=np.mean([run.scores for run in runs], axis=0),
            is_used=np.all([run.is_used for run in runs], axis=0),
            max_unit_size=max(
                (run.sequential.max_unit_size for run in runs if run.sequential), default=None
            ),
        )
        for (task, item_set), runs in grouped.items()
    }


def compute_mean_interval(accuracy: float, strata: Strata) -> Interval:
    """Combine the strata's intervals by the method of variance estimates recovery (Zou, 2008)."""
    distances_below = []
    distances_above = []
    for (_, item_set), stratum in strata.items():
        is_included = stratum.is_used & ~np.isnan(stratum.scores)
        clusters = _build_clusters(stratum.scores, is_included, item_set)
        if not clusters:
            return 0.0, 1.0
        if stratum.max_unit_size and not stratum.is_used.all():
            lower, upper = compute_sequential_interval(clusters, stratum.max_unit_size)
        else:
            lower, upper = compute_accuracy_interval(clusters)
        mean = compute_mean(clusters)
        distances_below.append(stratum.weight * (mean - lower))
        distances_above.append(stratum.weight * (upper - mean))
    return max(accuracy - hypot(*distances_below), 0.0), min(accuracy + hypot(*distances_above), 1)


def is_shown_better(strata: Strata, other_strata: Strata, candidate_count: int) -> bool:
    """Return whether a candidate is better than another, in the worst case of the missing scores.

    The level of the test is corrected for the number of other candidates. For monitored runs it
    is the one at which a race drops a candidate.
    """
    if strata.keys() != other_strata.keys():
        return False
    leads = {key: _compute_leads(strata[key], other_strata[key]) for key in strata}
    weights = [stratum.weight for stratum in strata.values()]
    mean_leads = [np.nanmean(values) for values in leads.values()]
    if np.dot(weights, mean_leads) <= 0:
        return False
    unit_sizes = [each.max_unit_size or 0 for each in (*strata.values(), *other_strata.values())]
    tests = [_compute_lead_test(values, key[1], max(unit_sizes)) for key, values in leads.items()]
    p_value = tests[0].p_value if len(tests) == 1 else _combine_tests(tests, weights)
    if max(unit_sizes):
        return p_value <= 2 / compute_race_threshold(candidate_count)
    return p_value < ALPHA / (candidate_count - 1)


def _compute_leads(stratum: Stratum, other: Stratum) -> FloatArray:
    """Return the lowest possible lead on each item, or NaN if either candidate does not use it."""
    leads = np.fmax(stratum.scores, 0) - np.fmin(other.scores, 1)
    return np.where(stratum.is_used & other.is_used, leads, np.nan)


def _compute_lead_test(leads: FloatArray, item_set: ItemSet, max_unit_size: int) -> PairedTest:
    clusters = _build_clusters(leads, ~np.isnan(leads), item_set)
    if max_unit_size:
        return compute_sequential_test(clusters, max_unit_size)
    return compute_paired_test(clusters, float(np.sum(leads**2)))


def _combine_tests(tests: Sequence[PairedTest], weights: Sequence[float]) -> float:
    """Return the p-value of a weighted mean, with errors that follow from the lower bounds."""
    difference = np.dot(weights, [test.difference for test in tests])
    distances = np.multiply(weights, [test.difference - test.interval[0] for test in tests])
    return compute_normal_p_value(difference * Z_CRITICAL / max(hypot(*distances), 1e-12))


def _build_clusters(values: FloatArray, is_included: Iterable[bool], item_set: ItemSet) -> Clusters:
    clustered = ClusteredScores()
    for value, group, include in zip(values.tolist(), item_set.groups, is_included, strict=True):
        if include:
            clustered.add_items(value, group)
    return clustered.build_clusters()

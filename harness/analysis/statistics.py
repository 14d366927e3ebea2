"""The 95% intervals and tests for an accuracy and for a paired difference (docs/statistics.md)."""

from collections import Counter
from math import sqrt
from typing import NamedTuple

from harness.analysis.distributions import (
    Z_CRITICAL,
    compute_mcnemar_p_value,
    compute_normal_p_value,
    compute_t_critical,
    compute_t_p_value,
)

_BOOTSTRAP_RESAMPLES = 4000
_MAX_BOOTSTRAP_VALUES = 2000  # with more distinct values, the bootstrap equals the formula
_MIN_VARIANCE = 1e-12

type Interval = tuple[float, float]
# Counts clusters by (sum of the items' values, number of items). A cluster is a group, or an item
# that has no group.
type Clusters = Counter[tuple[float, int]]


class PairedTest(NamedTuple):
    """The estimate and test of a mean difference in score."""

    difference: float
    interval: Interval
    p_value: float
    standard_error: float
    name: str


def compute_wilson_interval(proportion: float, sample_size: float) -> Interval:
    """Return Wilson's score interval. `sample_size` need not be an integer."""
    z_squared = Z_CRITICAL * Z_CRITICAL
    center = proportion + z_squared / (2 * sample_size)
    variance = max(proportion * (1 - proportion), 0) / sample_size
    half_width = Z_CRITICAL * sqrt(variance + z_squared / (4 * sample_size * sample_size))
    scale = 1 + z_squared / sample_size
    # At a proportion of 0 or 1, rounding would otherwise leave the bound just short of it.
    lower = 0.0 if proportion <= 0 else max((center - half_width) / scale, 0.0)
    upper = 1.0 if proportion >= 1 else min((center + half_width) / scale, 1.0)
    return lower, upper


def compute_accuracy_interval(clusters: Clusters) -> Interval:
    """Return Wilson's interval for the mean score, at the clusters' effective sample size."""
    accuracy = compute_mean(clusters)
    sample_size = compute_effective_item_count(clusters)
    correction = _compute_continuity_correction(clusters, sample_size)
    lower, _ = compute_wilson_interval(max(accuracy - correction, 0), sample_size)
    _, upper = compute_wilson_interval(min(accuracy + correction, 1), sample_size)
    return lower, upper


def compute_effective_item_count(clusters: Clusters) -> float:
    """Return the number of independent items whose accuracy is as precise as that of `clusters`."""
    item_count = count_items(clusters)
    if clusters.total() == item_count:
        return item_count
    accuracy = compute_mean(clusters)
    with_credit = sum(count for (total, _), count in clusters.items() if total > 0)
    with_errors = sum(count for (total, size), count in clusters.items() if total < size)
    item_variance = accuracy * (1 - accuracy)
    return _compute_effective_size(clusters, item_variance, min(with_credit, with_errors))


def compute_cohens_kappa[Category](counts: Counter[tuple[Category, Category]]) -> float | None:
    """Return the kappa of two raters' pairs of ratings, or None if all ratings are equal."""
    first_counts: Counter[Category] = Counter()
    second_counts: Counter[Category] = Counter()
    for (first, second), count in counts.items():
        first_counts[first] += count
        second_counts[second] += count
    total = counts.total()
    observed = sum(counts[category, category] for category in first_counts) / total
    expected = sum(count * second_counts[key] for key, count in first_counts.items()) / total**2
    return None if expected == 1 else (observed - expected) / (1 - expected)


def compute_paired_test(clusters: Clusters, sum_of_squares: float) -> PairedTest:
    """Estimate the mean of the items' differences in score, and test it against 0.

    Args:
        clusters: The differences, summed by cluster.
        sum_of_squares: The sum of the squared differences of the individual items.
    """
    item_count = count_items(clusters)
    if clusters.total() < item_count:
        return _compute_grouped_test(clusters, sum_of_squares / item_count)
    if all(difference in (-1, 0, 1) for difference, _ in clusters):
        return _compute_binary_test(clusters, sum_of_squares / item_count)
    return _compute_bootstrap_test(clusters)


def can_detect_drop(clusters: Clusters, margin: float) -> bool:
    """Return whether a drop from 100% to 0% on these clusters has an interval below -`margin`."""
    losses: Clusters = Counter()
    for (_, size), count in clusters.items():
        losses[-size, size] += count
    _, upper_bound = compute_paired_test(losses, count_items(losses)).interval
    return upper_bound < -margin


def compute_mean(clusters: Clusters) -> float:
    """Return the mean value of the items."""
    return sum_values(clusters) / count_items(clusters)


def sum_values(clusters: Clusters) -> float:
    """Return the sum of the items' values."""
    return sum(total * count for (total, _), count in clusters.items())


def count_items(clusters: Clusters) -> int:
    """Return the number of items in all clusters."""
    return _sum_size_powers(clusters, 1)


def _sum_size_powers(clusters: Clusters, exponent: int) -> int:
    return sum(size**exponent * count for (_, size), count in clusters.items())


def _compute_kish_size(clusters: Clusters) -> float:
    """Return the effective sample size if the items of each cluster are perfectly correlated."""
    return count_items(clusters) ** 2 / _sum_size_powers(clusters, 2)


def _compute_effective_size(
    clusters: Clusters, item_variance: float, informative_count: int
) -> float:
    """Return the number of independent items whose mean is as precise as that of `clusters`.

    Args:
        clusters: The clusters, of which at least one has several items.
        item_variance: The variance of one item's value.
        informative_count: The number of clusters in which the rarer outcome occurs.
    """
    item_count = count_items(clusters)
    min_size = _compute_kish_size(clusters)
    if clusters.total() == 1 or item_variance < _MIN_VARIANCE:
        return min_size
    # Few informative clusters can hide a strong correlation, so add 1 / their count to it.
    added_correlation = 1 / max(informative_count, 1)
    variance = _compute_cluster_robust_variance(clusters)
    variance += added_correlation * item_variance * (1 / min_size - 1 / item_count)
    # The largest clusters dominate the variance estimate (Carter, Schnepel and Steigerwald, 2017).
    effective_cluster_count = _sum_size_powers(clusters, 2) ** 2 / _sum_size_powers(clusters, 4)
    degrees_of_freedom = max(round(effective_cluster_count) - 1, 1)
    variance *= (compute_t_critical(degrees_of_freedom) / Z_CRITICAL) ** 2
    return min(max(item_variance / variance, min_size), item_count)


def _compute_continuity_correction(clusters: Clusters, effective_size: float) -> float:
    """Return half an effective item, less the half item that ungrouped intervals omit."""
    return (1 / effective_size - 1 / count_items(clusters)) / 2


def _compute_cluster_robust_variance(clusters: Clusters) -> float:
    """Return Bell and McCaffrey's bias-reduced (CR2) variance of the mean."""
    mean = compute_mean(clusters)
    item_count = count_items(clusters)
    squared_residuals = sum(
        count * (total - mean * size) ** 2 / (1 - size / item_count)
        for (total, size), count in clusters.items()
    )
    return squared_residuals / item_count**2


def _estimate_difference(
    mean: float, mean_square: float, sample_size: float
) -> tuple[float, float]:
    """Return Bonett and Price's center and standard error, which add one gain and one loss."""
    padded_size = sample_size + 2
    center = mean * sample_size / padded_size
    padded_mean_square = (mean_square * sample_size + 2) / padded_size
    return center, sqrt((padded_mean_square - center**2) / padded_size)


def _build_difference_interval(difference: float, center: float, half_width: float) -> Interval:
    """Return `center` plus or minus `half_width`, containing `difference` and within -1 to 1."""
    lower = min(center - half_width, difference)
    upper = max(center + half_width, difference)
    return max(lower, -1.0), min(upper, 1.0)


def _compute_binary_test(clusters: Clusters, mean_square: float) -> PairedTest:
    difference = compute_mean(clusters)
    center, standard_error = _estimate_difference(difference, mean_square, clusters.total())
    interval = _build_difference_interval(difference, center, Z_CRITICAL * standard_error)
    p_value = compute_mcnemar_p_value(clusters[1, 1], clusters[-1, 1])
    return PairedTest(difference, interval, p_value, standard_error, "exact McNemar")


def _compute_grouped_test(clusters: Clusters, mean_square: float) -> PairedTest:
    difference = compute_mean(clusters)
    changed_count = sum(count for (total, _), count in clusters.items() if total)
    sample_size = _compute_effective_size(clusters, mean_square - difference**2, changed_count)
    center, standard_error = _estimate_difference(difference, mean_square, sample_size)
    correction = _compute_continuity_correction(clusters, sample_size)
    half_width = Z_CRITICAL * standard_error + correction
    interval = _build_difference_interval(difference, center, half_width)
    p_value = compute_normal_p_value(max(abs(center) - correction, 0) / standard_error)
    return PairedTest(difference, interval, p_value, standard_error, "cluster-robust z-test")


def _compute_bootstrap_test(clusters: Clusters) -> PairedTest:
    """Test ungrouped differences with partial credit."""
    difference = compute_mean(clusters)
    largest_change = max(abs(total) for total, _ in clusters)
    # One added gain and one added loss keep the interval from collapsing if few items differ.
    padded = clusters + Counter([(largest_change, 1), (-largest_change, 1)])
    center = compute_mean(padded)
    standard_error = sqrt(_compute_cluster_robust_variance(padded))
    bootstrap_error = standard_error
    if len(padded) <= _MAX_BOOTSTRAP_VALUES:
        bootstrap_error = _compute_bootstrap_error(padded)
    degrees_of_freedom = max(clusters.total() - 1, 1)
    correction = largest_change / 2 / padded.total()
    half_width = compute_t_critical(degrees_of_freedom) * bootstrap_error + correction
    interval = _build_difference_interval(difference, center, half_width)
    t_score = max(abs(center) - correction, 0) / bootstrap_error
    p_value = compute_t_p_value(t_score, degrees_of_freedom)
    return PairedTest(difference, interval, p_value, standard_error, "paired bootstrap")


def _compute_bootstrap_error(clusters: Clusters) -> float:
    """Return the standard error of the mean of single-item `clusters`, by seeded resampling."""
    import numpy as np

    item_count = clusters.total()
    keys = sorted(clusters)
    probabilities = [clusters[key] / item_count for key in keys]
    counts = np.random.default_rng(0).multinomial(item_count, probabilities, _BOOTSTRAP_RESAMPLES)
    means = counts @ np.array([difference for difference, _ in keys]) / item_count
    return float(np.std(means)) * sqrt(item_count / (item_count - 1))

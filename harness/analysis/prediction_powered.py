"""Corrects a judge's bias with a random sample of labels (docs/judges.md).

The estimator is prediction-powered inference with power tuning (Angelopoulos, Duchi and Zrnic,
2023), which is the regression estimator of two-phase sampling.
"""

from collections.abc import Sequence
from math import ceil
from statistics import covariance, fmean, variance
from typing import NamedTuple

from harness.analysis.statistics import (
    Clusters,
    Interval,
    compute_effective_item_count,
    compute_mean,
    compute_wilson_interval,
    count_items,
)

MIN_LABEL_COUNT = 3
# The squared error of one added disagreement, without which a judge that happens to agree with
# every label would be treated as perfect.
_ADDED_SQUARED_ERROR = 1.0


class CorrectedAccuracy(NamedTuple):
    """The estimate, and the additional labels that would halve its interval, if any number does."""

    accuracy: float
    interval: Interval
    labels_to_halve: int | None


def compute_corrected_accuracy(
    labels: Sequence[float], labelled_scores: Sequence[float], all_scores: Clusters
) -> CorrectedAccuracy:
    """Estimate the mean label of all items.

    Args:
        labels: The labels of at least `MIN_LABEL_COUNT` randomly drawn items.
        labelled_scores: The judge's scores of the same items.
        all_scores: The judge's scores of all items, including the labelled ones.
    """
    label_count = len(labels)
    item_count = count_items(all_scores)
    weight = _compute_judge_weight(labels, labelled_scores)
    residuals = [
        label - weight * score for label, score in zip(labels, labelled_scores, strict=True)
    ]
    accuracy = min(max(weight * compute_mean(all_scores) + fmean(residuals), 0.0), 1.0)

    # Variances are relative to that of a binary label, so their inverse is a number of items.
    squared_error = variance(residuals) * (label_count - 1) + _ADDED_SQUARED_ERROR
    residual_variance = squared_error / (label_count - 1)
    unexplained_share = residual_variance / max(accuracy * (1 - accuracy), residual_variance)
    item_variance = 1 / compute_effective_item_count(all_scores)
    total_variance = item_variance + unexplained_share * (1 / label_count - 1 / item_count)

    labels_to_halve = None
    allowed_label_variance = total_variance / 4 - item_variance
    if allowed_label_variance >= 0:
        required_count = 1 / (allowed_label_variance / unexplained_share + 1 / item_count)
        labels_to_halve = ceil(required_count) - label_count
    interval = compute_wilson_interval(accuracy, 1 / total_variance)
    return CorrectedAccuracy(accuracy, interval, labels_to_halve)


def _compute_judge_weight(labels: Sequence[float], scores: Sequence[float]) -> float:
    """Return the slope of the labels on the scores, from 0 (uninformative judge) to 1."""
    score_variance = variance(scores)
    if not score_variance:
        return 0.0
    return min(max(covariance(labels, scores) / score_variance, 0.0), 1.0)

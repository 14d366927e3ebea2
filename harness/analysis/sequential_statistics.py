"""Tests and intervals that stay valid however often they are evaluated.

They use the betting e-process of Waudby-Smith and Ramdas (2024). A unit is a group, or an item
that has no group. To test whether the mean exceeds a null value, each unit multiplies a statistic
by `1 + fraction * excess`, where `excess` is at least -1 and has mean 0 at the null value. The
e-value is a weighted mean of that statistic over several fractions. By Ville's inequality, the
probability that it ever reaches `1 / alpha` is at most `alpha` unless the mean is above the null.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from harness.analysis.distributions import ALPHA, Z_CRITICAL
from harness.analysis.statistics import Clusters, Interval, PairedTest

type FloatArray = NDArray[np.float64]

TWO_SIDED_THRESHOLD = 2 / ALPHA

_FRACTIONS = np.array([0.02, 0.05, 0.11, 0.22, 0.33, 0.55, 0.9])
# Ville's inequality is nearly an equality on long runs. With weights that sum to 0.8 the error
# rate is at most 4%, so the rate that is observed in thousands of runs also stays below 5%.
_TOTAL_WEIGHT = 0.8
# Most weight is on the fractions that detect a difference of 3 to 10 points soonest.
_DIFFERENCE_WEIGHTS = _TOTAL_WEIGHT * np.array([0.01, 0.02, 0.08, 0.46, 0.32, 0.05, 0.06])
_ACCURACY_WEIGHTS = _TOTAL_WEIGHT * np.array([0.12, 0.26, 0.26, 0.14, 0.1, 0.06, 0.06])
_MIN_DIFFERENCE = -1.0
_BISECTION_STEPS = 40
_MAX_LOG_E_VALUE = 700


def _compute_factors(
    excesses: FloatArray, null_mean: float, minimum: float, max_unit_size: int
) -> FloatArray:
    """Return each unit's factor for each fraction, in a new first axis.

    Args:
        excesses: Each unit's sum of values minus `null_mean` times its size.
        null_mean: The mean value under the null hypothesis.
        minimum: The lowest possible value of an item.
        max_unit_size: The number of items in the largest unit, whether it was observed or not.
    """
    factors = np.multiply.outer(_FRACTIONS / (max_unit_size * (null_mean - minimum)), excesses)
    factors += 1
    return factors


class DifferenceProcess:
    """The running e-values of several hypotheses "the mean difference exceeds `null_mean`"."""

    def __init__(self, hypothesis_count: int, null_mean: float, max_unit_size: int) -> None:
        self._null_mean = null_mean
        self._max_unit_size = max_unit_size
        self._products = np.ones((len(_FRACTIONS), hypothesis_count))

    def add_units(self, differences: FloatArray, sizes: FloatArray) -> FloatArray:
        """Return the e-values after each unit. Both they and `differences` are unit x hypothesis.

        The result does not depend on how the units are divided between calls.
        """
        excesses = differences - self._null_mean * sizes[:, None]
        products = _compute_factors(excesses, self._null_mean, _MIN_DIFFERENCE, self._max_unit_size)
        with np.errstate(over="ignore"):  # infinity is above every threshold
            products[:, 0] *= self._products
            np.cumprod(products, axis=1, out=products)
            self._products = products[:, -1]
            e_values: FloatArray = np.einsum("f,fuh->uh", _DIFFERENCE_WEIGHTS, products)
        return e_values

    def filter_hypotheses(self, is_kept: NDArray[np.bool_]) -> None:
        """Remove the hypotheses for which `is_kept` is false."""
        self._products = self._products[:, is_kept]


@dataclass(frozen=True)
class Observations:
    """The units that were observed so far. Their order does not affect an e-value.

    Attributes:
        totals: The distinct sums of a unit's values.
        sizes: The number of items that belongs to each of `totals`.
        counts: The number of units with each total and size.
        max_unit_size: The number of items in the largest unit, whether it was observed or not.
        minimum: The lowest possible value: 0 for scores, -1 for differences. The highest is 1.
    """

    totals: FloatArray
    sizes: FloatArray
    counts: FloatArray
    max_unit_size: int
    minimum: float

    @classmethod
    def from_scores(cls, clusters: Clusters, max_unit_size: int) -> Self:
        """Convert clusters of scores."""
        return cls._from_clusters(clusters, max_unit_size, 0.0)

    @classmethod
    def from_differences(cls, clusters: Clusters, max_unit_size: int) -> Self:
        """Convert clusters of differences between two scores."""
        return cls._from_clusters(clusters, max_unit_size, _MIN_DIFFERENCE)

    @classmethod
    def _from_clusters(cls, clusters: Clusters, max_unit_size: int, minimum: float) -> Self:
        rows = [(total, size, count) for (total, size), count in clusters.items()]
        totals, sizes, counts = np.array(rows, float).T
        return cls(totals, sizes, counts, max_unit_size, minimum)

    def compute_mean(self) -> float:
        """Return the mean value of the items."""
        return float(self.totals @ self.counts / (self.sizes @ self.counts))

    def compute_e_value_above(self, null_mean: float) -> float:
        """Return the evidence that the true mean is above `null_mean`."""
        return self._compute_e_value(self.totals, null_mean)

    def compute_e_value_below(self, null_mean: float) -> float:
        """Return the evidence that the true mean is below `null_mean`."""
        reflection = self.minimum + 1
        return self._compute_e_value(reflection * self.sizes - self.totals, reflection - null_mean)

    def compute_interval(self) -> Interval:
        """Return the 95% confidence sequence's current interval."""
        mean = self.compute_mean()
        return self._find_bound(self.minimum, mean), self._find_bound(1.0, mean)

    def is_rejected(self, null_mean: float) -> bool:
        """Return whether `null_mean` is outside the interval."""
        if null_mean < self.compute_mean():
            return self.compute_e_value_above(null_mean) >= TWO_SIDED_THRESHOLD
        return self.compute_e_value_below(null_mean) >= TWO_SIDED_THRESHOLD

    def _find_bound(self, outside: float, inside: float) -> float:
        for _ in range(_BISECTION_STEPS):
            middle = (outside + inside) / 2
            if self.is_rejected(middle):
                outside = middle
            else:
                inside = middle
        return outside

    def _compute_e_value(self, totals: FloatArray, null_mean: float) -> float:
        if null_mean <= self.minimum:
            return np.inf
        excesses = totals - null_mean * self.sizes
        factors = _compute_factors(excesses, null_mean, self.minimum, self.max_unit_size)
        log_products = np.minimum(np.log(factors) @ self.counts, _MAX_LOG_E_VALUE)
        weights = _DIFFERENCE_WEIGHTS if self.minimum == _MIN_DIFFERENCE else _ACCURACY_WEIGHTS
        return float(np.exp(log_products) @ weights)


def compute_sequential_test(clusters: Clusters, max_unit_size: int) -> PairedTest:
    """Estimate the mean of the differences in `clusters`, and test it against 0."""
    # The other run of a comparison may define larger groups than the monitored run.
    max_unit_size = max(max_unit_size, *(size for _, size in clusters))
    observations = Observations.from_differences(clusters, max_unit_size)
    lower, upper = observations.compute_interval()
    e_value = max(observations.compute_e_value_above(0), observations.compute_e_value_below(0))
    return PairedTest(
        difference=observations.compute_mean(),
        interval=(lower, upper),
        p_value=2 / max(e_value, 2),
        standard_error=(upper - lower) / (2 * Z_CRITICAL),
        name="anytime-valid betting test",
    )


def compute_sequential_interval(clusters: Clusters, max_unit_size: int) -> Interval:
    """Return the interval for the mean of the scores in `clusters`."""
    return Observations.from_scores(clusters, max_unit_size).compute_interval()

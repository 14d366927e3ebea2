"""The intervals and tests, checked against SciPy and by simulation."""

from collections import Counter

import calibration
import numpy as np
import pytest
from helpers import VoteTableTask
from scipy import stats

from harness.analysis import distributions, statistics


@pytest.mark.parametrize(("correct_count", "item_count"), [(0, 20), (20, 20), (53, 60)])
def test_wilson_interval_matches_scipy(correct_count, item_count):
    expected = stats.binomtest(correct_count, item_count).proportion_ci(method="wilson")
    actual = statistics.compute_wilson_interval(correct_count / item_count, item_count)
    assert actual == pytest.approx(tuple(expected))


@pytest.mark.parametrize(("gained", "lost"), [(1, 0), (6, 0), (3, 12), (9, 9), (5000, 5300)])
def test_mcnemar_matches_scipy(gained, lost):
    expected = stats.binomtest(gained, gained + lost).pvalue
    assert distributions.compute_mcnemar_p_value(gained, lost) == pytest.approx(expected)


@pytest.mark.parametrize("degrees_of_freedom", [1, 2, 5, 19, 200])
def test_t_critical_matches_scipy(degrees_of_freedom):
    expected = stats.t.ppf(0.975, degrees_of_freedom)
    assert distributions.compute_t_critical(degrees_of_freedom) == pytest.approx(expected)


@pytest.mark.parametrize("arguments", [(5, 7, 5, 60), (40, 100, 300, 1000)])
def test_hypergeometric_tail_matches_scipy(arguments):
    min_successes, draw_count, success_count, population_size = arguments
    expected = stats.hypergeom.sf(min_successes - 1, population_size, success_count, draw_count)
    assert distributions.compute_hypergeometric_tail(*arguments) == pytest.approx(expected)


def test_bootstrap_matches_scipy():
    differences = np.random.default_rng(0).normal(0.05, 0.2, 500)
    clusters = Counter((difference, 1) for difference in differences)

    actual = statistics.compute_paired_test(clusters, differences @ differences)

    expected = stats.bootstrap((differences,), np.mean, random_state=0)
    assert actual.interval == pytest.approx(tuple(expected.confidence_interval), abs=0.002)


def assert_calibrated(rates):
    assert rates["accuracy coverage"] >= 0.92
    assert rates["difference coverage"] >= 0.92
    assert rates["false positives"] <= 0.07


@pytest.mark.parametrize(
    ("item_count", "score_levels", "trial_count"), [(20, 1, 600), (200, 1, 600), (20, 4, 100)]
)
def test_ungrouped_intervals_are_calibrated(item_count, score_levels, trial_count):
    assert_calibrated(calibration.measure_ungrouped(item_count, score_levels, trial_count))


@pytest.mark.parametrize(
    "design", ["3 of 20", "10 of 50", "100, 30, 10, 5, 5, 3, 2, 1, 1, 1", "2 of 200, 20 of 5"]
)
@pytest.mark.parametrize(("accuracy", "correlation"), [(0.5, 0.3), (0.95, 0.7)])
def test_intervals_with_few_or_unequal_groups_are_calibrated(design, accuracy, correlation):
    group_sizes = calibration.GROUP_SIZES[design]
    assert_calibrated(calibration.measure_grouped(group_sizes, accuracy, correlation, 200))


def test_many_uncorrelated_groups_have_about_the_ungrouped_width():
    rates = calibration.measure_grouped([4] * 250, accuracy=0.8, correlation=0, trial_count=20)
    lower, upper = statistics.compute_wilson_interval(0.8, 1000)
    assert rates["accuracy width"] < 1.1 * (upper - lower)


@pytest.mark.parametrize("item_count", [20, 60])
def test_pattern_search_rarely_reports_a_false_pattern(item_count):
    assert calibration.measure_false_patterns(item_count, trial_count=100) <= 0.05


def test_correlated_items_widen_the_interval():
    table = ["a"] * 50 + ["b"] * 50
    ungrouped = VoteTableTask(table).run()
    grouped = VoteTableTask(table, groups=[f"g{index // 10}" for index in range(100)]).run()

    assert ungrouped.interval == pytest.approx(statistics.compute_wilson_interval(0.5, 100))
    assert grouped.interval == pytest.approx(statistics.compute_wilson_interval(0.5, 10), abs=0.04)


def test_single_group_counts_as_one_item():
    summary = VoteTableTask(["a", "b"] * 20, groups=["g"] * 40).run()
    lower, upper = summary.interval
    assert upper - lower > 0.9

"""Measures the coverage of the intervals and the false positive rates, in seeded trials.

Usage: python benchmarks/calibration.py
"""

import random
from collections import Counter
from itertools import product
from statistics import fmean

import numpy as np

from harness.analysis.distributions import ALPHA
from harness.analysis.patterns import find_pattern
from harness.analysis.statistics import compute_accuracy_interval, compute_paired_test

ITEM_COUNTS = (20, 60, 1000)
SCORE_LEVELS = {"right or wrong": 1, "partial credit": 4}
TRUE_DIFFERENCE = 0.1
ACCURACIES = (0.5, 0.8, 0.95)
CORRELATIONS = (0.0, 0.05, 0.3, 0.7, 0.95)
GROUP_SIZES = {
    "2 of 50": [50] * 2,
    "3 of 20": [20] * 3,
    "5 of 20": [20] * 5,
    "10 of 50": [50] * 10,
    "15 of 4": [4] * 15,
    "30 of 30": [30] * 30,
    "250 of 4": [4] * 250,
    "100, 30, 10, 5, 5, 3, 2, 1, 1, 1": [100, 30, 10, 5, 5, 3, 2, 1, 1, 1],
    "1 of 100, 100 of 1": [100] + [1] * 100,
    "2 of 200, 20 of 5": [200] * 2 + [5] * 20,
}
RANDOM_DESIGN_COUNT = 12


def draw_group_sizes(seed):
    """Draw 3 to 100 groups with log-normal sizes."""
    generator = np.random.default_rng(seed)
    group_count = round(3 * (100 / 3) ** generator.random())
    return np.ceil(generator.lognormal(1.5, 1.2, group_count)).astype(int).tolist()


def draw_successes(generator, attempt_counts, mean, correlation):
    """Draw beta-binomial counts with the given `mean` and intraclass `correlation`."""
    if not correlation:
        return generator.binomial(attempt_counts, mean)
    precision = 1 / correlation - 1
    shape = len(attempt_counts)
    probabilities = generator.beta(mean * precision, (1 - mean) * precision, shape)
    return generator.binomial(attempt_counts, probabilities)


def build_clusters(totals, sizes):
    return Counter(zip(totals.tolist(), sizes.tolist(), strict=True))


def contains_value(interval, value):
    lower, upper = interval
    return lower <= value <= upper


def compute_means(trials):
    return {name: fmean(trial[name] for trial in trials) for name in trials[0]}


def measure_ungrouped(item_count, score_levels, trial_count):
    """Measure the intervals at accuracies from 0.2 to 0.95."""
    generator = np.random.default_rng(item_count)
    sizes = np.ones(item_count, dtype=int)

    def draw_scores(accuracy):
        return draw_successes(generator, sizes * score_levels, accuracy, 1 / 3) / score_levels

    def compare_scores(differences):
        return compute_paired_test(build_clusters(differences, sizes), differences @ differences)

    trials = []
    for accuracy in generator.uniform(0.2, 0.95, trial_count):
        scores = draw_scores(accuracy)
        interval = compute_accuracy_interval(build_clusters(scores, sizes))
        against_worse = compare_scores(scores - draw_scores(accuracy - TRUE_DIFFERENCE))
        against_equal = compare_scores(scores - draw_scores(accuracy))
        trials.append(
            {
                "accuracy coverage": contains_value(interval, accuracy),
                "difference coverage": contains_value(against_worse.interval, TRUE_DIFFERENCE),
                "false positives": against_equal.p_value < ALPHA,
            }
        )
    return compute_means(trials)


def measure_grouped(group_sizes, accuracy, correlation, trial_count):
    """Measure the intervals on one design.

    The difference is measured between independent systems, and for a regression in which
    correlated items turn wrong and none turns correct. The lower coverage is returned.
    """
    generator = np.random.default_rng(len(group_sizes))
    sizes = np.array(group_sizes)

    def compare_with_independent_system(correct_counts, other_accuracy):
        other_counts = draw_successes(generator, sizes, other_accuracy, correlation)
        shared = generator.hypergeometric(correct_counts, sizes - correct_counts, other_counts)
        discordant_count = int(np.sum(correct_counts + other_counts - 2 * shared))
        clusters = build_clusters(correct_counts - other_counts, sizes)
        return compute_paired_test(clusters, discordant_count)

    trials = []
    for _ in range(trial_count):
        correct_counts = draw_successes(generator, sizes, accuracy, correlation)
        lower, upper = compute_accuracy_interval(build_clusters(correct_counts, sizes))
        against_worse = compare_with_independent_system(correct_counts, accuracy - TRUE_DIFFERENCE)
        against_equal = compare_with_independent_system(correct_counts, accuracy)
        lost_counts = sizes - correct_counts
        regression = compute_paired_test(build_clusters(-lost_counts, sizes), sum(lost_counts))
        trials.append(
            {
                "accuracy coverage": lower <= accuracy <= upper,
                "accuracy width": upper - lower,
                "difference coverage": contains_value(against_worse.interval, TRUE_DIFFERENCE),
                "regression coverage": contains_value(regression.interval, accuracy - 1),
                "false positives": against_equal.p_value < ALPHA,
            }
        )
    rates = compute_means(trials)
    regression_coverage = rates.pop("regression coverage")
    rates["difference coverage"] = min(rates["difference coverage"], regression_coverage)
    return rates


def measure_worst_case(designs, trial_count):
    """Return the worst rates, and the mean width, over all accuracies and correlations."""
    conditions = product(designs, ACCURACIES, CORRELATIONS)
    results = [measure_grouped(*condition, trial_count) for condition in conditions]
    return {
        "accuracy coverage": min(rates["accuracy coverage"] for rates in results),
        "difference coverage": min(rates["difference coverage"] for rates in results),
        "false positives": max(rates["false positives"] for rates in results),
        "accuracy width": fmean(rates["accuracy width"] for rates in results),
    }


def measure_false_patterns(item_count, trial_count):
    """Return how often a pattern is reported where the fields are independent of the failures."""
    generator = random.Random(item_count)
    colors = ["red", "green", "blue", "cyan", "pink", "grey"]

    def draw_item():
        fields = {
            "size": generator.randrange(30),
            "kind": generator.choice("xyz"),
            "text": " ".join(generator.choices(colors, k=3)),
        }
        return fields, generator.random() < 0.2

    patterns = [find_pattern(draw_item() for _ in range(item_count)) for _ in range(trial_count)]
    return fmean(pattern is not None for pattern in patterns)


def print_rates(label, rates):
    print(label, *(f"{name} {rate:.1%}" for name, rate in rates.items()), sep=" | ", flush=True)


def main():
    for name, group_sizes in GROUP_SIZES.items():
        print_rates(name, measure_worst_case([group_sizes], trial_count=1000))
    random_designs = [draw_group_sizes(seed) for seed in range(RANDOM_DESIGN_COUNT)]
    print_rates("log-normal sizes", measure_worst_case(random_designs, trial_count=1000))
    for item_count in ITEM_COUNTS:
        for name, score_levels in SCORE_LEVELS.items():
            rates = measure_ungrouped(item_count, score_levels, trial_count=4000)
            print_rates(f"{item_count} items, {name}", rates)
        false_pattern_rate = measure_false_patterns(item_count, trial_count=2000)
        print_rates(f"{item_count} items", {"false patterns": false_pattern_rate})


if __name__ == "__main__":
    main()

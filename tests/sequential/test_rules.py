"""The anytime-valid rules, on the simulations of benchmarks/sequential.py."""

from collections import Counter

import numpy as np
import pytest
from sequential import Simulation, measure_precision, measure_race, measure_verdicts

from harness.analysis.sequential_rules import PrecisionRule, RaceRule, UnitScores, VerdictRule
from harness.analysis.sequential_statistics import DifferenceProcess, Observations


@pytest.mark.parametrize("null_mean", [-0.3, 0, 0.2])
def test_expected_e_value_is_at_most_1_under_the_null_hypothesis(null_mean):
    gain_probability = (1 + null_mean) / 2
    expected_e_value = 0
    for gain_count, sequence_count in enumerate([1, 4, 6, 4, 1]):
        clusters = Counter({(3, 3): gain_count, (-3, 3): 4 - gain_count})
        observations = Observations.from_differences(clusters, 3)
        probability = gain_probability**gain_count * (1 - gain_probability) ** (4 - gain_count)
        e_value = observations.compute_e_value_above(null_mean)
        expected_e_value += sequence_count * probability * e_value
    assert expected_e_value == pytest.approx(0.8)


def test_running_e_value_equals_the_one_from_counts():
    differences = np.array([0.5, -1, 2, 0, 1.5])
    sizes = np.array([1.0, 2, 3, 1, 2])
    running = DifferenceProcess(1, -0.1, 4).add_units(differences[:, None], sizes)
    observations = Observations.from_differences(Counter(zip(differences, sizes, strict=True)), 4)
    assert running[-1, 0] == pytest.approx(observations.compute_e_value_above(-0.1))


@pytest.mark.parametrize("score", [0.0, 1.0])
def test_interval_of_identical_scores_has_a_positive_width(score):
    lower, upper = Observations.from_scores(Counter({(score, 1): 100}), 1).compute_interval()
    assert lower <= score <= upper
    assert 0.03 < upper - lower < 0.1


@pytest.mark.parametrize(
    ("create_rule", "offsets"),
    [
        (lambda: VerdictRule(0.01, 0.02, 8), [-0.1, 0.1]),
        (lambda: RaceRule(4, 0.1, 8), [-0.2, -0.1, 0.1, 0.1]),
        (lambda: PrecisionRule(0.1, 8), [0]),
    ],
)
def test_decisions_do_not_depend_on_how_units_are_divided(create_rule, offsets):
    simulation = Simulation(offsets, 3000, has_groups=True, has_partial_credit=True)
    units = UnitScores.from_items(*simulation.generate_trial(np.random.default_rng(1)))
    decisions = []
    for step in (1, 7, 3000):
        rule = create_rule()
        while not rule.is_finished:
            rule.add_units(UnitScores(*(each[rule.unit_count :][:step] for each in units)))
        decisions.append(rule.decisions)
    assert decisions[0] == decisions[1] == decisions[2]


@pytest.mark.parametrize("present_score", [0, 0.5, 1])
@pytest.mark.parametrize("missing_column", [0, 1])
def test_missing_scores_decide_nothing(present_score, missing_column):
    scores = np.full((2000, 2), float(present_score))
    scores[:, missing_column] = np.nan
    for rule in (VerdictRule(0.05, None, 1), RaceRule(2, 0.05, 1)):
        rule.add_units(UnitScores.from_items(scores, np.ones(2000, int)))
        assert not rule.decisions


@pytest.mark.parametrize("has_groups", [False, True])
def test_equal_systems_are_rarely_called_different(has_groups):
    better, worse, _ = measure_verdicts(Simulation([0, 0], 1000, has_groups, has_groups), 150)
    assert better + worse <= 0.05


def test_difference_of_10_points_takes_few_items():
    better, _, mean_item_count = measure_verdicts(Simulation([-0.05, 0.05], 2000), 50)
    assert better == 1
    assert mean_item_count < 250


def test_race_keeps_the_best_candidate_and_saves_calls():
    figures = measure_race(Simulation([0.06, 0, -0.02, -0.06], 4000).generate_trial, 30)
    assert figures.first_dropped == 0
    assert figures.call_share < 0.2


def test_precision_is_reached_with_the_true_accuracy_in_the_interval():
    error_share, mean_item_count = measure_precision(Simulation([0], 4000), 5)
    assert error_share == 0
    assert mean_item_count < 4000

"""Tail probabilities and critical values. SciPy has them too, but takes a second to import."""

from functools import cache
from math import atan, cos, erfc, exp, lgamma, log, pi, sin, sqrt

ALPHA = 0.05
Z_CRITICAL = 1.959963984540054  # the two-sided critical value of the normal distribution at ALPHA

_MAX_DEGREES_OF_FREEDOM = 1000  # above this, the normal distribution replaces Student's t
_MAX_T_CRITICAL = 20.0
_BISECTION_STEPS = 40
_SERIES_TOLERANCE = 1e-12


def compute_normal_p_value(z_score: float) -> float:
    """Return the two-sided tail probability of the standard normal distribution."""
    return erfc(abs(z_score) / sqrt(2))


def compute_t_p_value(t_score: float, degrees_of_freedom: int) -> float:
    """Return the two-sided tail probability of Student's t (Abramowitz and Stegun, 26.7.3-4)."""
    if degrees_of_freedom > _MAX_DEGREES_OF_FREEDOM:
        return compute_normal_p_value(t_score)
    angle = atan(abs(t_score) / sqrt(degrees_of_freedom))
    parity = degrees_of_freedom % 2
    term = cos(angle) ** parity
    series = 0.0
    for power in range(parity, degrees_of_freedom - 1, 2):
        series += term
        term *= cos(angle) ** 2 * (power + 1) / (power + 2)
    central_probability = sin(angle) * series
    if parity:
        central_probability = (angle + central_probability) * 2 / pi
    return max(1 - central_probability, 0.0)


@cache
def compute_t_critical(degrees_of_freedom: int) -> float:
    """Return the two-sided critical value of Student's t at `ALPHA`, by bisection."""
    lower = 0.0
    upper = _MAX_T_CRITICAL
    for _ in range(_BISECTION_STEPS):
        midpoint = (lower + upper) / 2
        if compute_t_p_value(midpoint, degrees_of_freedom) > ALPHA:
            lower = midpoint
        else:
            upper = midpoint
    return upper


def compute_mcnemar_p_value(gained_count: int, lost_count: int) -> float:
    """Return the two-sided p-value of the exact McNemar test."""
    discordant_count = gained_count + lost_count
    log_probabilities = (
        _compute_log_binomial(discordant_count, count) - discordant_count * log(2)
        for count in range(min(gained_count, lost_count) + 1)
    )
    return min(2 * sum(map(exp, log_probabilities)), 1.0)


def compute_hypergeometric_tail(
    min_successes: int, draw_count: int, success_count: int, population_size: int
) -> float:
    """Return the probability of at least `min_successes` in `draw_count` draws.

    The draws are without replacement, from a population that has `success_count` successes.
    """
    failure_count = population_size - success_count
    successes = min_successes
    probability = exp(
        _compute_log_binomial(success_count, successes)
        + _compute_log_binomial(failure_count, draw_count - successes)
        - _compute_log_binomial(population_size, draw_count)
    )
    tail = 0.0
    while probability > tail * _SERIES_TOLERANCE:
        tail += probability
        probability *= (success_count - successes) * (draw_count - successes)
        successes += 1
        probability /= successes * (failure_count - draw_count + successes)
    return min(tail, 1.0)


def _compute_log_binomial(total: int, chosen: int) -> float:
    return lgamma(total + 1) - lgamma(chosen + 1) - lgamma(total - chosen + 1)

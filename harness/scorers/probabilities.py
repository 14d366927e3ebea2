"""Measures how well the probabilities of a question's options predict the correct one."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

CALIBRATION_BIN_COUNT = 10


class Forecast(NamedTuple):
    """The probability of each option of one question, and the index of the correct option."""

    probabilities: list[float]
    gold_index: int


def compute_softmax(log_likelihoods: Sequence[float]) -> list[float]:
    """Return probabilities that are proportional to the likelihoods and sum to 1."""
    maximum = max(log_likelihoods)
    weights = [math.exp(value - maximum) for value in log_likelihoods]
    total = sum(weights)
    return [weight / total for weight in weights]


def compute_brier_score(forecasts: Sequence[Forecast]) -> float:
    """Return the mean squared distance from the probabilities to the gold, from 0 to 2."""
    return fmean(
        sum((value - (index == gold_index)) ** 2 for index, value in enumerate(probabilities))
        for probabilities, gold_index in forecasts
    )


def compute_calibration_error(forecasts: Sequence[Forecast]) -> float:
    """Return the expected calibration error of the most likely option, in bins of equal width."""
    overconfidence_by_bin: dict[int, float] = defaultdict(float)
    for probabilities, gold_index in forecasts:
        confidence = max(probabilities)
        is_correct = probabilities.index(confidence) == gold_index
        bin_index = min(int(confidence * CALIBRATION_BIN_COUNT), CALIBRATION_BIN_COUNT - 1)
        overconfidence_by_bin[bin_index] += confidence - is_correct
    return sum(map(abs, overconfidence_by_bin.values())) / len(forecasts)

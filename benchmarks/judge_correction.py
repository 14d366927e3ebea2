"""Measures the interval of `harness calibrate` with simulated judges, in seeded trials.

Usage: python benchmarks/judge_correction.py
"""

from collections import Counter
from statistics import fmean

import numpy as np

from harness.analysis.prediction_powered import compute_corrected_accuracy
from harness.analysis.statistics import compute_wilson_interval

ITEM_COUNT = 2000
# The probabilities that the judge passes a good reply and a bad reply.
JUDGES = {"lenient": (0.98, 0.3), "accurate": (0.99, 0.02), "random": (0.5, 0.5)}


def measure_correction(judge, accuracy, label_count, trial_count):
    """Return the coverage of the corrected interval, and the mean width of both intervals."""
    generator = np.random.default_rng(0)
    good_pass_rate, bad_pass_rate = JUDGES[judge]
    is_covered = []
    corrected_widths = []
    label_widths = []
    for _ in range(trial_count):
        is_good = generator.random(ITEM_COUNT) < accuracy
        is_passed = generator.random(ITEM_COUNT) < np.where(is_good, good_pass_rate, bad_pass_rate)
        pass_count = int(is_passed.sum())
        all_scores = Counter({(1.0, 1): pass_count, (0.0, 1): ITEM_COUNT - pass_count})
        labels = is_good[:label_count].astype(float).tolist()
        scores = is_passed[:label_count].astype(float).tolist()
        lower, upper = compute_corrected_accuracy(labels, scores, all_scores).interval
        is_covered.append(lower <= accuracy <= upper)
        corrected_widths.append(upper - lower)
        lower, upper = compute_wilson_interval(fmean(labels), label_count)
        label_widths.append(upper - lower)
    return {
        "coverage": fmean(is_covered),
        "corrected width": fmean(corrected_widths),
        "width of the labels alone": fmean(label_widths),
    }


def main():
    conditions = [("lenient", accuracy, 150) for accuracy in (0.3, 0.5, 0.7, 0.9)]
    conditions += [("lenient", 0.7, 30), ("accurate", 0.7, 150), ("random", 0.7, 150)]
    for judge, accuracy, label_count in conditions:
        rates = measure_correction(judge, accuracy, label_count, trial_count=4000)
        figures = (f"{name} {rate:.1%}" for name, rate in rates.items())
        print(judge, f"{accuracy:.0%}", label_count, *figures, sep=" | ", flush=True)


if __name__ == "__main__":
    main()

"""Measures `--stop adaptive` on recorded votes of real models, shuffled and capped at 40.

Usage: python benchmarks/stopping.py VOTES_DIRECTORY
"""

import random
import sys
from collections import defaultdict
from math import ceil
from pathlib import Path
from statistics import fmean

from harness import read_table
from harness.samples import Sample
from harness.voting import StopRule, resolve_vote

MAX_SAMPLE_COUNT = 40
FIXED_SAMPLE_COUNT = 9
CONFIDENCES = (0.85, 0.95, 0.99)


def iter_shuffled_items(path, min_item_count):
    """Yield the samples of each question in a random order, repeating the questions as needed."""
    rows = list(read_table(path))
    generator = random.Random(path.name)
    for row in rows * ceil(min_item_count / len(rows)):
        replies = list(zip(row["answers"], row["tokens"], strict=True))
        gold = row["gold"]
        samples = []
        for index, (vote, length) in enumerate(generator.sample(replies, MAX_SAMPLE_COUNT)):
            score = None if vote is None else float(vote == gold)
            samples.append(Sample(index, "voted", vote, score, length))
        yield samples


def measure_item(rule, samples):
    """Apply `rule` to one item. Accuracies are in percent."""
    sample_count = 0
    while needed_indices := rule.find_needed_samples(samples[:sample_count]):
        sample_count += len(needed_indices)
    return {
        "samples": sample_count,
        "tokens": sum(sample.length for sample in samples[:sample_count]),
        "tokens at n = 40": sum(sample.length for sample in samples),
        "accuracy": 100 * resolve_vote(samples[:sample_count])[1],
        "accuracy at n = 9": 100 * resolve_vote(samples[:FIXED_SAMPLE_COUNT])[1],
        "accuracy at n = 40": 100 * resolve_vote(samples)[1],
    }


def compute_means(records):
    values_by_name = defaultdict(list)
    for record in records:
        for name, value in record.items():
            values_by_name[name].append(value)
    return {name: fmean(values) for name, values in values_by_name.items()}


def measure_file(path, confidence=0.95, min_item_count=6000):
    rule = StopRule("adaptive", MAX_SAMPLE_COUNT, confidence)
    items = iter_shuffled_items(path, min_item_count)
    return compute_means(measure_item(rule, samples) for samples in items)


def print_means(label, records):
    means = compute_means(records)
    print(f"{label}:", ", ".join(f"{name} {value:.2f}" for name, value in means.items()))


def main():
    paths = sorted(Path(sys.argv[1]).glob("*.jsonl.gz"))
    for confidence in CONFIDENCES:
        records_by_model = defaultdict(list)
        all_records = []
        for path in paths:
            record = measure_file(path, confidence)
            model = path.name.removesuffix(".jsonl.gz").partition("--")[2]
            records_by_model[model].append(record)
            all_records.append(record)
        print_means(f"confidence {confidence}, {len(paths)} files", all_records)
        for model, records in records_by_model.items():
            print_means(f"  {model}", records)


if __name__ == "__main__":
    main()

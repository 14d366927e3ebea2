"""Times `harness run pretraining` on a table of labelled texts, beside another installed version.

Usage: uv run python benchmarks/pretraining.py DATA [--test FILE] [--baseline EXECUTABLE]

TF-IDF is disabled, as it is in the default install. The versions take turns, so that changes in the
machine's load affect them equally.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from process import aggregate_measurements, measure_command, print_table_header, print_table_row


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the training table")
    parser.add_argument("--test", type=Path, help="the held-out table")
    parser.add_argument("--baseline", type=Path, help="another version's `harness` executable")
    parser.add_argument("--repetitions", type=int, default=3)
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    flags = ["run", "pretraining", "-p", "tfidf=false", "-p", f"data={arguments.data.resolve()}"]
    if arguments.test:
        flags += ["-p", f"test={arguments.test.resolve()}"]
    commands = {"current": [sys.executable, "-m", "harness", *flags]}
    if arguments.baseline:
        commands["baseline"] = [arguments.baseline.resolve(), *flags]

    measurements = {version: [] for version in commands}
    with tempfile.TemporaryDirectory() as directory:
        for _ in range(arguments.repetitions):
            for version, command in commands.items():
                measurements[version].append(measure_command(command, directory))

    current = aggregate_measurements(measurements["current"])
    print_table_header("version", "median time, memory", "current / version", "the same for CPU")
    for version, version_measurements in measurements.items():
        median = aggregate_measurements(version_measurements)
        wall_ratio = current.seconds / median.seconds
        cpu_ratio = current.cpu_seconds / median.cpu_seconds
        print_table_row(version, median, f"{wall_ratio:.2f}", f"{cpu_ratio:.2f}")


if __name__ == "__main__":
    main()

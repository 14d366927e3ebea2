"""Times the harness and OpenAI's checker on HumanEval's 164 reference solutions.

Usage: uv run python benchmarks/code_checking.py

The checker and the data come from the PyPI package `human-eval`. It runs the reference solutions
without isolation, with its default settings.
"""

import gzip
import json
import tempfile
from pathlib import Path

from process import aggregate_measurements, measure_command, print_table_header, print_table_row
from run import install_requirements, install_tool

REPETITION_COUNT = 3
CHECKER_SOURCE = """
from human_eval.evaluation import evaluate_functional_correctness

if __name__ == "__main__":
    assert evaluate_functional_correctness("solutions.jsonl")["pass@1"] == 1
"""


def write_solutions(data_path, directory):
    """Write one file with the columns that both the checker and the replay backend read."""
    lines = []
    for row in map(json.loads, gzip.decompress(data_path.read_bytes()).splitlines()):
        solution = {"task_id": row["task_id"], "completion": row["canonical_solution"]}
        lines.append(json.dumps(solution))
    Path(directory, "solutions.jsonl").write_text("\n".join(lines))


def main():
    checker_directory = install_requirements("human-eval", ["human-eval==1.0.3"])
    (data_path,) = checker_directory.parent.glob("lib/*/site-packages/**/HumanEval.jsonl.gz")
    replay_flags = "--backend replay -b file=solutions.jsonl -b id=task_id -b text=completion"
    harness_command = [install_tool("harness") / "harness", "run", "humaneval"]
    harness_command += ["-p", f"data={data_path}", *replay_flags.split(), "--fail-under", 1]
    commands = {
        "harness": harness_command,
        "OpenAI's checker": [checker_directory / "python", "check.py"],
    }

    measurements = {name: [] for name in commands}
    with tempfile.TemporaryDirectory() as directory:
        write_solutions(data_path, directory)
        Path(directory, "check.py").write_text(CHECKER_SOURCE)
        for _ in range(REPETITION_COUNT):
            for name, command in commands.items():
                measurements[name].append(measure_command(command, directory))
    print_table_header("tool", "median time")
    for name, tool_measurements in measurements.items():
        print_table_row(name, f"{aggregate_measurements(tool_measurements).seconds:.2f} s")


if __name__ == "__main__":
    main()

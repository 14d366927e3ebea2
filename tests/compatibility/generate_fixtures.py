"""Write the format-1 run files in `fixtures/`, and record what version 0.1.0 gives for each.

The fixtures must come from the released code, so run this with an installation of commit f13d5f6:

    git worktree add /tmp/harness-0.1.0 f13d5f6
    uv sync --project /tmp/harness-0.1.0
    /tmp/harness-0.1.0/.venv/bin/python tests/compatibility/generate_fixtures.py

An existing run file is kept; delete it to generate it again. `tariff.db` is the fixture that
version 0.1.0 shipped.
"""

import contextlib
import io
import json
import shutil
import sqlite3
from dataclasses import dataclass
from pathlib import Path

import respx
from mock_provider import BASE_URL, MockProvider

import harness
from harness.cli.main import main

FIXTURE_DIRECTORY = Path(__file__).resolve().parent / "fixtures"
WORKING_DIRECTORY = Path("/tmp/harness-fixtures")
_ADDRESS = f"--base-url {BASE_URL}"
_MODEL = f"--backend openai --model adder {_ADDRESS} --price 1,2 --concurrency 1"
_PRETRAINING = "-p data=notes.csv -p counts=4,16 -p dimension=4 -p min_steps=0 -p passes=5"


@dataclass
class Scenario:
    """The arguments of `run`, and those that `resume` and `rescore` add to the run file's path."""

    run_arguments: str
    resume_arguments: str = _ADDRESS
    rescore_arguments: str = _ADDRESS
    has_outage: bool = False
    loses_batch_id: bool = False


SCENARIOS = {
    "tariff": Scenario("tariff -n 5 --limit 8", "-n 7", ""),
    "judge": Scenario(f"judged.yaml {_MODEL} -n 3 -p where.id=a,b,c", f"{_ADDRESS} -n 4"),
    "judge_without_verdict": Scenario(f"judged.yaml {_MODEL}"),
    "turns": Scenario(
        f"turns.py:Turns {_MODEL} -n 2 --concurrency 4",
        f"{_ADDRESS} --task turns.py:Turns -n 3",
        f"{_ADDRESS} --task turns.py:Turns",
    ),
    "turns_budget": Scenario(
        f"turns.py:Turns {_MODEL} --max-calls 5",
        f"{_ADDRESS} --task turns.py:Turns --max-calls 100",
        f"{_ADDRESS} --task turns.py:Turns",
    ),
    "open_batch": Scenario(f"sums.yaml {_MODEL} -n 2 --batch --retries 0", has_outage=True),
    "lost_batch_id": Scenario(f"sums.yaml {_MODEL} --batch --retries 0", loses_batch_id=True),
    "faults": Scenario(f"faults.yaml {_MODEL} -n 2 --retries 1", has_outage=True),
    "budget": Scenario(f"sums.yaml {_MODEL} -n 3 --max-calls 10", f"{_ADDRESS} --max-calls 100"),
    "explicit_group": Scenario(f"explicit_group.yaml {_MODEL} -n 2", f"{_ADDRESS} -n 3"),
    "implicit_group": Scenario(f"implicit_group.yaml {_MODEL} -n 2", f"{_ADDRESS} -n 3"),
    "adaptive": Scenario(f"sums.yaml {_MODEL} -n 12 --stop adaptive"),
    "pretraining": Scenario(f"pretraining {_PRETRAINING}", "", ""),
}


def run_command(command, provider):
    """Run a command line against `provider`, and return its exit code."""
    with respx.mock, contextlib.redirect_stdout(io.StringIO()):
        respx.route().side_effect = provider
        return main(command.split())


def describe_run(path):
    return {
        "show": harness.show(path).model_dump(mode="json", exclude_defaults=True),
        "export": list(harness.export(path)),
    }


def read_format_version(path):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


def generate_fixture(name, scenario):
    """Write NAME.db unless it exists, and NAME.json with the results of the released commands."""
    fixture_path = FIXTURE_DIRECTORY / f"{name}.db"
    record_path = fixture_path.with_suffix(".json")
    if fixture_path.exists() and record_path.exists():
        return
    run_path = Path(fixture_path.name)
    provider = MockProvider(has_outage=scenario.has_outage, loses_batch_id=scenario.loses_batch_id)
    if fixture_path.exists():
        shutil.copy(fixture_path, run_path)
    else:
        run_command(f"run {scenario.run_arguments} --out {run_path}", provider)
        if read_format_version(run_path) != 1:
            raise SystemExit("the run file is not format 1: run this script with commit f13d5f6")
        shutil.copy(run_path, fixture_path)
    record = {
        **describe_run(run_path),
        "export_full": list(harness.export(run_path, detail="full")),
        "billed_requests": provider.billed_requests,
        "batch": provider.batch,
    }
    commands = {"resume": scenario.resume_arguments, "rescore": scenario.rescore_arguments}
    for command, arguments in commands.items():
        copy_path = shutil.copy(fixture_path, f"{name}-{command}.db")
        recovered_provider = MockProvider(batch=provider.batch)
        exit_code = run_command(f"{command} {copy_path} {arguments}", recovered_provider)
        record[command] = {
            "arguments": arguments,
            "exit_code": exit_code,
            "billed_requests": recovered_provider.billed_requests,
            **describe_run(copy_path),
        }
    lines = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in record.items()]
    record_path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    shutil.copytree(FIXTURE_DIRECTORY / "inputs", WORKING_DIRECTORY)
    try:
        with contextlib.chdir(WORKING_DIRECTORY):
            for scenario_name, scenario in SCENARIOS.items():
                generate_fixture(scenario_name, scenario)
    finally:
        shutil.rmtree(WORKING_DIRECTORY)

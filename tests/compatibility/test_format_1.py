"""Run files written by version 0.1.0 (format 1) open and continue without a repeated paid call.

`generate_fixtures.py` wrote each `fixtures/NAME.db`, and recorded in `NAME.json` what the
released code gave for it.
"""

import json
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
import respx
from mock_provider import BASE_URL, MockProvider

import harness

FIXTURE_DIRECTORY = Path(__file__).parent / "fixtures"
FIXTURE_NAMES = sorted(path.stem for path in FIXTURE_DIRECTORY.glob("*.db"))
GENERATION_DIRECTORY = "/tmp/harness-fixtures"
USAGE_KEYS = ("calls", "rate_limited", "tokens", "judge")
SUMMARY_KEYS = ("task", "backend", "model", "n", "seed", "stop", "items", *USAGE_KEYS)
RESULT_KEYS = ("complete", "items_done", "correct", "accuracy")
PRETRAINING_KEYS = ("accuracy_by_run", "labels_used", "run_gap", "labels_to_match")

# Version 0.1.0 scored an item even if a sample had no verdict. Such an item is now unfinished, and
# its run is incomplete. The mock judge never gives a verdict on these samples.
ITEMS_WITHOUT_VERDICT = {"judge": {"c"}, "judge_without_verdict": {"c", "d"}}
EXIT_INCOMPLETE = 3
# These runs may make calls that version 0.1.0 did not: a judge is asked again after an unreadable
# verdict, and the adaptive stop rule differs.
RUNS_WITH_NEW_CALLS = {"judge", "judge_without_verdict", "adaptive"}


def load_record(name):
    return json.loads((FIXTURE_DIRECTORY / f"{name}.json").read_text())


def copy_fixture(name):
    return Path(shutil.copy(FIXTURE_DIRECTORY / f"{name}.db", "run.db"))


def update_run_location(run_path):
    """Copy the inputs to the working directory, and update the stored paths and batch times."""
    shutil.copytree(FIXTURE_DIRECTORY / "inputs", Path.cwd(), dirs_exist_ok=True)
    directories = (GENERATION_DIRECTORY, str(Path.cwd()))
    with closing(sqlite3.connect(run_path)) as connection, connection:
        connection.execute("UPDATE meta SET value = replace(value, ?, ?)", directories)
        # Providers keep a batch's results for about a month only.
        connection.execute("UPDATE batches SET created = ?", (time.time(),))


def read_format_version(run_path):
    with closing(sqlite3.connect(run_path)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


def select_keys(actual, expected):
    """Return `actual` without the keys that later versions have added, at any depth."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {key: select_keys(actual[key], expected[key]) for key in expected}
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return [select_keys(*pair) for pair in zip(actual, expected, strict=True)]
    return actual


def assert_same_values(actual, expected, keys):
    expected_values = {key: expected[key] for key in keys}
    assert select_keys(actual, expected_values) == expected_values


def assert_same_items(name, actual_items, expected_items):
    assert [item["id"] for item in actual_items] == [item["id"] for item in expected_items]
    for actual, expected in zip(actual_items, expected_items, strict=True):
        keys = set(expected)
        if expected["id"] in ITEMS_WITHOUT_VERDICT.get(name, ()):
            expected = expected | {"correct": None, "score": None}
        if name == "implicit_group":
            keys.remove("group")  # only the task file's `group` key sets the groups now
        assert_same_values(actual, expected, keys)


def assert_same_summary(name, actual, expected):
    assert_same_values(actual, expected, SUMMARY_KEYS)
    assert_same_values(actual, expected, ["samples"])
    assert actual["cost_usd"] == pytest.approx(expected["cost_usd"])
    if name in ITEMS_WITHOUT_VERDICT:
        assert not actual["complete"]
        assert actual["items_done"] == expected["items"] - len(ITEMS_WITHOUT_VERDICT[name])
    else:
        assert_same_values(actual, expected, RESULT_KEYS)
    if name == "explicit_group":
        assert actual["groups"] == expected["groups"]
    if name == "pretraining":
        assert_same_values(actual, expected, PRETRAINING_KEYS)


def read_summary(run_path):
    return harness.show(run_path).model_dump(mode="json")


@pytest.mark.parametrize("name", FIXTURE_NAMES)
def test_show_and_export_give_the_released_values_without_writing(name):
    record = load_record(name)
    run_path = copy_fixture(name)
    original_bytes = run_path.read_bytes()

    assert_same_summary(name, read_summary(run_path), record["show"])
    assert_same_items(name, list(harness.export(run_path)), record["export"])
    assert_same_items(name, list(harness.export(run_path, detail="full")), record["export_full"])
    first_item = record["export_full"][0]
    shown_item = harness.show_item(run_path, first_item["id"])
    assert_same_values(shown_item, first_item, ["prompt", "calls"])
    assert run_path.read_bytes() == original_bytes


@pytest.mark.parametrize("name", FIXTURE_NAMES)
def test_compare_and_report_read_the_file_without_writing(name):
    record = load_record(name)
    run_path = copy_fixture(name)
    original_bytes = run_path.read_bytes()

    if name in ITEMS_WITHOUT_VERDICT or not record["show"]["complete"]:
        with pytest.raises(harness.InputError, match="resume"):
            harness.compare(run_path, run_path)
    else:
        comparison = harness.compare(run_path, run_path)
        assert comparison.items == record["show"]["items"]
        assert comparison.base.accuracy == pytest.approx(record["show"]["accuracy"])
        assert comparison.difference == 0
    report_path = harness.report(run_path, out="report.html")
    assert record["show"]["task"] in report_path.read_text()
    assert run_path.read_bytes() == original_bytes


@pytest.mark.parametrize("name", FIXTURE_NAMES)
@pytest.mark.parametrize("command", ["resume", "rescore"])
def test_no_stored_call_is_billed_again(cli, command, name):
    record = load_record(name)
    expected = record[command]
    run_path = copy_fixture(name)
    update_run_location(run_path)
    provider = MockProvider(batch=record["batch"])

    with respx.mock:
        respx.route().side_effect = provider
        result = cli(f"{command} {run_path} {expected['arguments']}")

    assert "error: " not in result.err
    assert set(provider.billed_requests).isdisjoint(record["billed_requests"])
    assert read_format_version(run_path) == 2
    summary = read_summary(run_path)
    if name in RUNS_WITH_NEW_CALLS:
        assert set(provider.billed_requests) >= set(expected["billed_requests"])
        assert summary["calls"] == record["show"]["calls"] + len(provider.billed_requests)
    else:
        assert sorted(provider.billed_requests) == sorted(expected["billed_requests"])
        assert_same_items(name, list(harness.export(run_path)), expected["export"])
    if name in ITEMS_WITHOUT_VERDICT:
        assert result.code == EXIT_INCOMPLETE
    else:
        assert result.code == expected["exit_code"]
        assert_same_values(summary, expected["show"], RESULT_KEYS)


@pytest.mark.parametrize(
    ("name", "arguments", "expected_message"),
    [
        ("budget", "--max-calls 100 --api-key-env MOCK_API_KEY", BASE_URL),
        ("turns_budget", f"--max-calls 100 --base-url {BASE_URL}", "turns.py:Turns"),
        ("budget", "--max-calls 100 --trust --model other", "model"),
    ],
)
@respx.mock
def test_refused_resume_sends_nothing_and_does_not_migrate(
    cli, monkeypatch, name, arguments, expected_message
):
    monkeypatch.setenv("MOCK_API_KEY", "mock-api-key")
    run_path = copy_fixture(name)
    update_run_location(run_path)
    route = respx.route().mock(side_effect=MockProvider())

    cli(f"resume {run_path} {arguments}").assert_input_error(expected_message)

    assert not route.called
    assert read_format_version(run_path) == 1
    assert_same_summary(name, read_summary(run_path), load_record(name)["show"])


@respx.mock
def test_trust_replaces_the_flags_and_the_migrated_file_resumes_again(cli):
    record = load_record("turns_budget")
    run_path = copy_fixture("turns_budget")
    update_run_location(run_path)
    provider = MockProvider()
    respx.route().side_effect = provider

    first_result = cli(f"resume {run_path} --max-calls 100 --trust")
    second_result = cli(f"resume {run_path} --trust")

    assert first_result.code == 0
    assert second_result.code == 0
    assert sorted(provider.billed_requests) == sorted(record["resume"]["billed_requests"])


def test_compare_reads_the_cells_of_a_pretraining_run():
    accuracies = load_record("pretraining")["show"]["accuracy_by_run"]
    run_path = copy_fixture("pretraining")

    comparison = harness.compare(f"{run_path}@scratch:4", f"{run_path}@fine-tuned:16")

    assert comparison.base.accuracy == pytest.approx(sum(accuracies["scratch"]["4"]) / 2)
    assert comparison.new.accuracy == pytest.approx(sum(accuracies["fine-tuned"]["16"]) / 2)

"""Wrong items, the list of runs, reply metadata, latency, reused usage and data frames."""

import csv
import sqlite3
from contextlib import closing

import pytest
from helpers import VoteTableTask, write_file, write_task

import harness
from harness.api.reading import show_wrong
from harness.results.listings import describe_wrong_items


def test_wrong_items_have_the_end_of_the_winning_reply():
    long_answer = "x" * 300 + "end"
    summary = VoteTableTask(["aab", ["c", long_answer, long_answer], ["", "", ""]]).run()

    items = show_wrong(summary)

    assert [item["id"] for item in items] == ["1", "2"]
    assert items[0]["reply_end"] == long_answer[-200:]
    (table,) = describe_wrong_items(items)
    assert table.rows[1][-1].endswith("xend")
    assert table.rows[2][2] == "(unreadable)"


def test_list_shows_name_accuracy_and_cost(cli):
    VoteTableTask(["a", "b"]).run(name="first try", price=[1000, 1000])
    write_file("runs/broken.db", "not a database")

    entry = harness.available()["runs"][-1]

    assert entry["name"] == "first try"
    assert entry["accuracy"] == 0.5
    assert entry["cost_usd"] == pytest.approx(0.03)
    assert "50.0%" in cli("list").out


def test_list_is_in_order_of_creation():
    paths = [VoteTableTask(["a"]).run(out=f"runs/{name}.db").run for name in "cab"]
    assert [entry["run"] for entry in harness.available()["runs"]] == paths


def test_export_refuses_conflicting_flags_and_a_sheet_without_items(cli):
    run_path = VoteTableTask(["a"]).run().run
    with closing(sqlite3.connect(run_path)) as connection, connection:
        connection.execute("DELETE FROM samples")

    cli("export --brief --full", run_path).assert_input_error("--brief")
    cli("export --sample 2", run_path).assert_input_error("no finished item")


def test_export_has_the_metadata_of_the_reply():
    summary = harness.run(write_task(), backend=lambda prompt: {"text": "4", "sources": ["a.md"]})

    assert next(harness.export(summary))["metadata"] == {"sources": ["a.md"]}
    assert "metadata" not in next(harness.export(summary, detail="brief"))


def test_latency_has_the_percentiles_of_the_stored_durations():
    run_path = VoteTableTask(["a"] * 101).run().run
    with closing(sqlite3.connect(run_path)) as connection, connection:
        connection.execute("UPDATE calls SET seconds = (rowid - 1) / 10.0")

    summary = harness.show(run_path)

    assert dict(summary.latency) == pytest.approx({"median": 5, "p95": 9.5, "p99": 9.9})
    assert "median 5.00 s, p95 9.50 s, p99 9.90 s" in str(summary)
    assert harness.compare(run_path, run_path).new.latency == summary.latency


def test_reused_usage_is_part_of_the_totals():
    first = harness.run("tariff", limit=3, price=[1, 1])
    second = harness.run("tariff", limit=5, price=[1, 1], reuse=[first.run])

    assert dict(first.reused) == {"calls": 0, "tokens": 0, "cost_usd": 0}
    assert second.reused.calls == 3
    assert second.reused.tokens == first.tokens.total
    assert second.reused.cost_usd == pytest.approx(first.cost_usd)
    assert "not paid again" in str(second)


def test_results_convert_to_data_frames():
    pytest.importorskip("pandas")
    fields = [{"topic": "x", "score": "a field"}, {"topic": "y"}]
    summary = VoteTableTask(["aab", "baa"], fields).run()

    items = summary.to_pandas()
    changes = harness.compare(f"{summary.run}@1", summary).to_pandas()
    runs = harness.sweep("tariff", n=[1, 2], limit=2).to_pandas()

    assert items[["topic", "score"]].to_numpy().tolist() == [["x", 1], ["y", 1]]
    assert harness.show(f"{summary.run}@1").to_pandas()["score"].tolist() == [1, 0]
    assert changes[["id", "base_score", "new_score"]].to_numpy().tolist() == [["1", 0, 1]]
    assert runs["n"].tolist() == [1, 2]


def test_full_csv_has_a_system_prompt_that_the_first_item_lacks(cli):
    task = harness.Task()
    task.items = lambda: [harness.Item("0", "q"), harness.Item("1", "q", system="Be brief.")]
    run_path = harness.run(task, backend=lambda prompt: "a").run

    rows = csv.DictReader(cli("export --csv --full", run_path).out.splitlines())

    assert [row["system"] for row in rows] == ["", "Be brief."]

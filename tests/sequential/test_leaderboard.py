"""Sweeps over several tasks and models."""

import asyncio
from pathlib import Path
from statistics import fmean

import pytest
import respx
from helpers import build_completion, build_message, write_file, write_task

import harness
from harness import InputError

BACKEND_SOURCE = """
from harness import Reply, Usage

def answer(prompt, model):
    return Reply(text="VERDICT: PASS\\n4", usage=Usage(input=10, output=5))
"""


def test_leaderboard_weighs_tasks_equally_and_gives_rank_ranges(models, create_task):
    tasks = [create_task(200), create_task(40, prefix="x")]
    sweep = models.sweep("a-40,b-80,c-81", tasks, prices=["1,1", "2,2", "9,9"], out="board")
    best, second, worst = sweep.leaderboard
    own_runs = [run for run in sweep.runs if run.model == "c-81"]
    assert best.model == "c-81"
    assert best.accuracy == pytest.approx(fmean(run.accuracy for run in own_runs))
    assert best.cost_usd == pytest.approx(240 * 15 * 9e-6)
    assert best.interval[0] < best.accuracy < best.interval[1]
    assert [result.items for result in best.tasks.values()] == [200, 40]
    assert [best.rank, second.rank, worst.rank] == [(1, 2), (1, 2), (3, 3)]
    assert "Accuracy against cost" in str(sweep)
    assert harness.show("board").model_dump() == sweep.model_dump()


def test_one_task_has_the_interval_of_its_run(models):
    sweep = models.sweep("a-40,b-80", limit=50)
    assert sweep.leaderboard[0].interval == pytest.approx(sweep.runs[1].interval)


def test_repeated_seeds_on_the_same_items_do_not_narrow_the_interval(models):
    sweep = models.sweep("a-40", limit=50, repeats=3)
    assert sweep.leaderboard[0].interval == pytest.approx(sweep.runs[0].interval)


def test_runs_on_different_items_are_neither_ranked_nor_on_the_frontier(models, create_task):
    sweep = models.sweep("a-70", create_task, vary={"item_count": [10, 100]})
    assert [entry.rank for entry in sweep.leaderboard] == [(1, 2), (1, 2)]
    assert not any(each.frontier for each in [*sweep.points, *sweep.leaderboard])


def test_runs_execute_at_the_same_time_under_one_concurrency_limit(clock, create_task):
    in_flight = []
    snapshots = []

    async def answer(prompt, model):
        in_flight.append(model)
        await asyncio.sleep(1)
        snapshots.append(list(in_flight))
        in_flight.remove(model)
        return "a"

    harness.sweep(create_task(2), backend=answer, models="a,b,c", concurrency=4)
    assert max(map(len, snapshots)) == 4
    assert any(len(set(snapshot)) > 1 for snapshot in snapshots)


def test_failing_model_does_not_stop_the_others(models):
    models.get_error = lambda model, prompt: model == "a-90" and harness.Fatal("bad key")
    sweep = models.sweep("a-90,b-70,c-10", limit=50, out="board")
    assert [entry.rank for entry in sweep.leaderboard] == [(1, 2), (2, 3), None]
    assert "bad key" in sweep.runs[0].stopped
    assert "harness resume board" in str(sweep)
    models.get_error = lambda model, prompt: None
    assert models.resume("board").leaderboard[0].model == "a-90"
    assert models.call_counts["b-70"] == 50


def test_sweep_whose_runs_all_fail_is_an_input_error(models):
    models.get_error = lambda model, prompt: harness.Fatal("bad key")
    with pytest.raises(InputError, match="bad key"):
        models.sweep("a-90,b-70", limit=5)


def test_resumed_sweep_counts_all_earlier_calls_against_its_budget(models):
    models.sweep("a-90,b-70,c-10", limit=30, max_calls=40, out="board")
    models.resume("board")
    assert models.call_counts.total() == 40
    assert models.resume("board", max_calls=70).resume == "harness resume board"
    assert models.call_counts.total() == 70
    assert models.resume("board", max_calls=200, limit=40).resume is None
    assert models.call_counts.total() == 120


def test_resume_refuses_one_price_for_several_models(models):
    models.sweep("a-90,b-70", limit=2, out="board")
    with pytest.raises(InputError, match="differ in their model"):
        models.resume("board", price="1,1")


def test_directory_stands_for_its_newest_sweep(models):
    models.sweep("old-90,old-70", limit=2)
    models.sweep("new-90", limit=2, n=[1, 3])
    sweep = harness.show("runs")
    assert [(run.model, run.n) for run in sweep.runs] == [("new-90", 1), ("new-90", 3)]
    assert sweep.other_runs == 2


def test_directory_without_a_sweep_shows_all_its_runs(models):
    for model in ("a-20", "b-90", "b-90"):
        models.run(model, limit=30)
    assert [entry.variant for entry in harness.show("runs").leaderboard] == [
        "b-90",
        "b-90#2",
        "a-20",
    ]
    with pytest.raises(InputError, match="no runs of a sweep"):
        harness.resume("runs")


def test_judge_applies_only_to_the_tasks_that_have_one():
    write_file("app.py", BACKEND_SOURCE)
    write_task(answer="judge", judge={"rubric": "Is it right?"}).rename("judged.yaml")
    tasks = ["judged.yaml", write_task()]
    sweep = harness.sweep(tasks, backend="app.py:answer", models="a,b", judge={"model": "j"})
    assert [run.calls for run in sweep.runs] == [2, 2, 1, 1]


def test_bad_task_leaves_no_run_file(models, create_task):
    with pytest.raises(InputError, match="no items"):
        models.sweep("a-90", [create_task(5), create_task(0)])
    assert not list(Path("runs").iterdir())


@respx.mock
def test_models_of_several_providers_keep_their_given_names(clock, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "test-key")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "test-key")
    respx.post("https://api.openai.com/v1/chat/completions").respond(json=build_completion("5"))
    respx.post("https://api.anthropic.com/v1/messages").respond(json=build_message("4"))
    sweep = harness.sweep(write_task(), models="openai/small,anthropic/large")
    assert [entry.model for entry in sweep.leaderboard] == ["anthropic/large", "openai/small"]
    assert [entry.accuracy for entry in sweep.leaderboard] == [1, 0]

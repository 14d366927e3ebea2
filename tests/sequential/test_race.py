"""`sweep --race`."""

import asyncio
from pathlib import Path

import pytest

import harness
from harness import InputError


def test_race_drops_worse_candidates_in_order(models):
    sweep = models.sweep("a-20,b-90,c-70", race=True, out="race")
    worst, best, second = sweep.runs
    assert sweep.race.winner == 1
    assert sweep.race.decided
    assert sweep.race.calls_saved == 1200 - models.call_counts.total() > 800
    assert all(run.complete for run in sweep.runs)
    assert worst.items_done < second.items_done == best.items_done
    assert [entry.model for entry in sweep.leaderboard] == ["b-90", "c-70", "a-20"]
    assert sweep.leaderboard[0].rank == (1, 1)
    assert "Winner: b-90" in str(sweep)
    assert harness.show("race").model_dump() == sweep.model_dump()
    assert "anytime-valid" in harness.compare(worst, best).test


def test_equivalent_candidates_end_with_the_cheapest(models):
    prices = ["3,3", "1,1", "0.1,0.1"]
    sweep = models.sweep("a-80,b-80,c-20", prices=prices, race=True, margin=0.05)
    assert sweep.race.winner == 1
    assert sweep.race.decided
    assert sweep.race.remaining == [0, 1]


def test_race_that_runs_out_of_items_names_the_most_accurate(models):
    race = models.sweep("a-80,b-82", prices=["1,1", "3,3"], race=True, limit=200).race
    assert race.winner == 1
    assert not race.decided
    assert race.calls_saved == 0


def test_outcome_does_not_depend_on_the_order_of_arrival(models):
    ordered = models.sweep("a-50,b-90,c-75", race=True, concurrency=1)
    models.max_delay = 40
    unordered = models.sweep("a-50,b-90,c-75", race=True, concurrency=32)
    assert [run.early_stop for run in unordered.runs] == [run.early_stop for run in ordered.runs]


def test_failing_candidate_decides_nothing_until_it_is_resumed(models):
    models.get_error = lambda model, prompt: model == "a-95" and harness.Fatal("bad key")
    sweep = models.sweep("a-95,b-70,c-20", race=True, out="race")
    assert [run.complete for run in sweep.runs] == [False, True, True]
    assert sweep.race.winner is None
    assert not sweep.race.decided
    models.get_error = lambda model, prompt: None
    assert models.resume("race").race.winner == 0
    assert models.call_counts["b-70"] == 400


def test_resume_after_a_budget_stop_reaches_the_same_outcome(models):
    stopped = models.sweep("a-75,b-90", race=True, max_calls=30, out="race")
    assert stopped.race.winner is None
    assert models.call_counts.total() <= 30
    resumed = models.resume("race", max_calls=800)
    call_count = models.call_counts.total()
    assert models.resume("race").race == resumed.race
    assert models.call_counts.total() == call_count
    expected = models.sweep("a-75,b-90", race=True)
    assert [run.early_stop for run in resumed.runs] == [run.early_stop for run in expected.runs]


def test_resume_of_one_candidate_takes_its_other_items(models):
    dropped, _ = models.sweep("a-20,b-90", race=True, out="race").runs
    assert models.resume(dropped).items_done == models.call_counts["a-20"] == 400
    assert harness.show("race").leaderboard[0].model == "b-90"


@pytest.mark.parametrize("race", [False, True])
def test_cancelled_sweep_stores_its_calls_in_flight(models, create_task, race):
    async def cancel_sweep():
        settings = {"backend": models.backend, "models": "a-80,b-81", "out": "sweep"}
        task = asyncio.create_task(harness.sweep_async(create_task(), race=race, **settings))
        while models.call_counts.total() < 20:
            await asyncio.sleep(1)
        task.cancel()
        await asyncio.wait([task])

    models.max_delay = 10
    asyncio.run(cancel_sweep(), loop_factory=asyncio.new_event_loop)
    assert [run.stopped for run in harness.show("sweep").runs] == ["interrupted"] * 2
    assert all(run.complete for run in models.resume("sweep").runs)
    assert models.call_counts.total() == 800


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"models": "a-50"}, "2 to 50 candidates"),
        ({"repeats": 2}, "one seed"),
        ({"precision": 0.1}, "--precision"),
        ({"vary": {"prefix": ["x", "y"]}}, "same items"),
    ],
)
def test_bad_race_is_refused_before_any_call(models, create_task, settings, message):
    with pytest.raises(InputError, match=message):
        models.sweep(task=create_task, race=True, **{"models": "a-50,b-60"} | settings)
    assert not models.call_counts
    assert not list(Path().glob("runs/*"))

import asyncio
import random
from collections import Counter
from contextlib import suppress

import pytest
from helpers import VoteTableTask, write_task
from hypothesis import given, settings
from hypothesis import strategies as st

import harness

TASK = VoteTableTask(["a"] * 5)


@settings(max_examples=25)
@given(
    st.sampled_from([("max_calls", 1), ("max_tokens_total", 150), ("max_cost", 3e-4)]),
    st.integers(1, 50),
    st.sampled_from([1, 5, 200]),
)
def test_no_limit_is_exceeded(clock, limit_kind, unit_count, concurrency):
    generator = random.Random(unit_count)
    totals = Counter()

    async def generate_reply(request):
        output_tokens = generator.randint(1, request.max_tokens)
        usage = harness.Usage(input=len(request.prompt), output=output_tokens)
        totals["max_calls"] += 1
        totals["max_tokens_total"] += usage.input + usage.output
        totals["max_cost"] += (usage.input + 3 * usage.output) / 1e6
        await asyncio.sleep(generator.random())
        if generator.random() < 0.2:
            raise harness.Transient("billed, but the reply was lost")
        return harness.Reply(text="a", usage=usage)

    limit_name, unit = limit_kind
    options = {"max_tokens": 200, "price": [1, 3], limit_name: unit * unit_count}
    task = VoteTableTask(["a"] * 200)
    summary = harness.run(task, backend=generate_reply, n=3, concurrency=concurrency, **options)
    assert totals[limit_name] <= unit * unit_count
    assert summary.accuracy is None
    assert summary.calls == totals["max_calls"]
    assert not any("budget exceeded" in warning for warning in summary.warnings)


def test_budget_stops_between_items(cli):
    result = cli("run tariff -n 9 --max-calls 100 --fail-under 0.99 --json")
    assert result.code == 3
    assert result.json["samples"]["voted"] == 9 * result.json["items_done"]
    assert result.json["stopped"].startswith("budget exhausted: the next item would raise the call")
    assert result.json["stop_flag"] == "--max-calls"
    assert cli("run tariff -n 9 --max-calls 554").code == 0


def test_budget_covers_a_whole_sweep(cli):
    result = cli("sweep tariff --repeats 3 --max-calls 100 --json")
    assert result.code == 3
    assert 90 < sum(run["calls"] for run in result.json["runs"]) <= 100
    assert "shared its budget" in cli("resume", result.json["runs"][2]["run"]).err


@pytest.mark.parametrize(
    ("flags", "missing_flag"),
    [("--max-cost 1 --max-tokens 9", "--price"), ("--max-tokens-total 999", "--max-tokens")],
)
def test_unenforceable_budget_is_an_input_error(cli, flags, missing_flag):
    write_task()
    result = cli(f"run task.yaml --backend openai --model m --base-url http://a.test {flags}")
    assert result.code == 2
    assert missing_flag in result.err


def test_dry_run_bounds_the_real_usage(cli, tmp_path):
    estimate = cli("run tariff -n 9 --price 1,2 --dry-run --json").json
    assert not list(tmp_path.iterdir())
    summary = harness.run("tariff", n=9, price=[1, 2])
    assert estimate["calls"] == [540, 540]
    assert estimate["tokens"][0] < summary.tokens.total < estimate["tokens"][1]
    assert estimate["cost_usd"][0] < summary.cost_usd < estimate["cost_usd"][1]
    assert "Tarife" in cli("run tariff --dry-run").out


def test_abandoned_call_releases_its_reservation(clock):
    class TaskWithTimeout(VoteTableTask):
        async def solve(self, item, ask):
            with suppress(TimeoutError):
                await asyncio.wait_for(ask("slow"), 1)
            return await ask("fast")

    async def generate_reply(prompt):
        await asyncio.sleep(60 if prompt == "slow" else 0)
        return "a"

    summary = harness.run(TaskWithTimeout(["a"]), backend=generate_reply, max_calls=1)
    assert summary.calls_without_usage == 1
    assert summary.stopped == (
        "budget exhausted: the next call would raise the call count to 2, above --max-calls=1"
    )


async def generate_oversized_reply(prompt):
    """Each call costs $0.02 at a price of $10 per million output tokens."""
    await asyncio.sleep(1)
    return harness.Reply(text="a", usage=harness.Usage(output=2000))


def run_with_cost_limit(max_cost):
    options = {"n": 24, "concurrency": 24, "max_tokens": 10, "price": [0, 10], "max_cost": max_cost}
    return harness.run(TASK, backend=generate_oversized_reply, **options)


def test_first_call_reveals_billing_beyond_the_output_limit(clock):
    summary = run_with_cost_limit(0.05)
    assert summary.cost_usd == pytest.approx(0.02)
    summary = harness.resume(
        summary.run, task=TASK, backend=generate_oversized_reply, max_cost=0.03
    )
    assert summary.cost_usd == pytest.approx(0.02)


def test_exceeded_limit_is_reported(clock):
    summary = run_with_cost_limit(0.01)
    assert summary.calls == 1
    assert "budget exceeded: the cost is $0.02, above --max-cost=0.01" in summary.warnings

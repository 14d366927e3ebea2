import pytest
from helpers import REFERENCE

import harness

EXPECTED = REFERENCE["tariff"]
SWEEP_COMMAND = "sweep tariff -n 1,3,5,7,9 --seeds 20260218,20260258 --independent --json"


def has_wrong_consensus(item):
    votes = [vote for vote in item["votes"] if vote is not None]
    has_majority = votes.count(item["answer"]) > len(votes) / 2
    return has_majority and not item["correct"]


def export_answers(summary):
    return [item["answer"] for item in harness.export(summary.run)]


def test_generator_matches_the_reference():
    generator = harness.LinearCongruentialGenerator(REFERENCE["generator"]["seed"])

    assert [generator.draw_uniform() for _ in range(3)] == REFERENCE["generator"]["first_draws"]


@pytest.mark.parametrize(
    ("reference_key", "flags"), [("with_retries", ""), ("without_retries", "--retries 0")]
)
def test_sweep_matches_the_reference(cli, reference_key, flags):
    result = cli(f"{SWEEP_COMMAND} {flags}")

    assert result.code == 0
    for summary, expected in zip(result.json["runs"], EXPECTED[reference_key], strict=True):
        items = harness.export(summary["run"], detail="full")
        consumptions = [item["fields"]["m3"] for item in items if has_wrong_consensus(item)]
        figures = summary | summary["tokens"] | {"wrong_consensus_m3": sorted(consumptions)}
        assert {key: figures[key] for key in expected} == expected


def test_items_match_the_reference():
    summary = harness.run("tariff", params={"items": 61})
    records = [
        {"id": int(item["id"]), "gold": int(item["gold"]), **item["fields"]}
        for item in harness.export(summary.run, detail="full")
    ]

    assert records[:8] == EXPECTED["first_records"]
    assert records[-1]["id"] == 7061


def test_prompt_reply_and_usage_match_the_reference():
    expected = EXPECTED["one_call"]
    item = harness.show_item(harness.run("tariff").run, str(expected["record"]))
    call = item["calls"][0]

    assert item["prompt"] == expected["prompt"]
    assert call["text"] == expected["reply"]
    assert call["input"] == expected["input_tokens"]
    assert call["output"] == expected["output_tokens"]


@pytest.mark.parametrize("concurrency", [1, 7, 500])
def test_figures_do_not_depend_on_concurrency(cli, concurrency):
    summary = cli(f"run tariff --backend simulator -n 9 --json --concurrency {concurrency}").json

    assert summary["correct"] == 53
    assert summary["calls"] == 554
    assert summary["rate_limited"] == 14
    assert summary["interval"] == pytest.approx([0.7782, 0.9423], abs=1e-4)
    assert summary["tokens_per_correct"] == pytest.approx(1378.4, abs=0.05)
    assert summary["cost_usd"] is None


def test_summary_fits_one_screen_and_reports_the_failing_range(cli):
    output = cli("run tariff -n 9").out

    assert "Simulated" in output
    assert "m3 is from 41 to 45" in output
    assert len(output.splitlines()) <= 24


def test_stop_decided_gives_the_same_answers_with_fewer_samples():
    full_summary = harness.run("tariff", n=9)
    stopped_summary = harness.run("tariff", n=9, stop="decided")

    assert stopped_summary.samples.voted == 345
    assert stopped_summary.samples_saved == 195
    assert harness.compare(full_summary.run, stopped_summary.run).flipped == []
    assert export_answers(stopped_summary) == export_answers(full_summary)
    assert stopped_summary.consensus is None
    assert stopped_summary.curve == []
    assert stopped_summary.failures is None

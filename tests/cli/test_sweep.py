"""How `harness sweep` reads its flags."""

from pathlib import Path

import pytest
from helpers import build_completion, write_file

BACKEND_SOURCE = """
from harness import Reply, Usage

def answer(prompt, model):
    return Reply(text="4", usage=Usage(input=10, output=5))
"""


@pytest.mark.parametrize("flags", ["--seed 1 --seed 100", "-n 1 -n 3", "-b context=5 -b context=9"])
def test_repeated_flag_that_is_not_varied_is_an_input_error(cli, flags):
    cli(f"sweep tariff {flags}").assert_input_error("varies")


def test_dry_run_sums_the_calls_of_all_runs(cli):
    assert cli("sweep tariff -n 1,3 --repeats 2 --dry-run --json").json["calls"] == [360, 360]
    assert not Path("runs").exists()


def test_several_models_with_several_base_urls_is_an_input_error(cli):
    first_endpoint = "--model a --base-url http://a.test"
    second_endpoint = "--model b --base-url http://b.test"
    cli(f"sweep tariff --backend openai {first_endpoint} {second_endpoint}").assert_input_error(
        "replicas"
    )


def test_repeated_models_prices_and_parameters_are_varied(cli):
    write_file("app.py", BACKEND_SOURCE)
    models = "--backend app.py:answer --model a --price 1,1 --model b --price 2,2"
    runs = cli(f"sweep tariff {models} -p items=2 -p items=3 --json").json["runs"]
    assert [run["variant"] for run in runs] == ["a items=2", "a items=3", "b items=2", "b items=3"]
    assert runs[2]["cost_usd"] == pytest.approx(2 * runs[0]["cost_usd"])


def test_fail_under_applies_to_the_lowest_accuracy(cli):
    result = cli("sweep tariff -n 1,9 --fail-under 0.85 --json")
    assert [run["accuracy"] < 0.85 for run in result.json["runs"]] == [True, False]
    assert result.code == 1


@pytest.mark.parametrize("flags", ["--model a --model a", "--model a -p items=2 -p items=2"])
def test_duplicate_candidate_is_an_input_error(cli, flags):
    write_file("app.py", BACKEND_SOURCE)
    cli(f"sweep tariff --backend app.py:answer {flags}").assert_input_error("given twice")


@pytest.mark.parametrize("flag", ["--api-key-env FIRST_API_KEY", "--header Authorization:secret"])
def test_resume_does_not_send_one_providers_credential_to_another(
    cli, monkeypatch, respx_mock, flag
):
    for name in ("OPENAI_API_KEY", "GROQ_API_KEY", "FIRST_API_KEY"):
        monkeypatch.setenv(name, f"value-of-{name}")
    route = respx_mock.post().respond(json=build_completion())
    cli("sweep tariff --model openai/m --model groq/m --limit 1 --out board")

    cli(f"resume board --limit 2 {flag}").assert_input_error(
        "would be sent to each of groq, openai"
    )
    assert route.call_count == 2


def test_explicit_provider_backend_does_not_share_a_credential(cli):
    flags = "--backend provider --model openai/m --model groq/m --header Authorization:secret"
    cli(f"sweep tariff {flags} --dry-run").assert_input_error("would be sent to each of")

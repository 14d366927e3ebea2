from helpers import write_task


def test_unknown_prompt_is_an_error(cli):
    write_task([{"q": "konut 12 " * 200, "a": 4}])
    cli("run task.yaml").assert_input_error("answers only", "--backend")


def test_flags_of_a_real_model_are_an_error(cli):
    cli("run tariff --model gpt-4o").assert_input_error("--model", "--backend")
    cli("run tariff --base-url http://model.test").assert_input_error("--base-url")


def test_output_limit_truncates_replies(cli):
    summary = cli("run tariff --max-tokens 10 --limit 3 --json").json
    assert summary["samples"]["truncated"] == 3
    assert summary["correct"] == 0
    assert summary["tokens"]["output"] == 30


def test_context_overflow_stops_the_run(cli):
    cli("run tariff -b context=76").assert_input_error("-b context=N")

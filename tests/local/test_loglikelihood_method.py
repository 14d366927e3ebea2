"""`method: loglikelihood` and its benchmarks, with scripted and mocked backends."""

import json
import math

import pytest
import respx
from echo_server import respond_with_echo
from harness.backends.plain_text import format_plain_text
from helpers import get_public_data, to_jsonl, write_file, write_task

import harness

ROWS = [
    {"q": "Sky?", "options": ["red", "deep blue"], "a": "B", "topic": "nature"},
    {"q": "2+2?", "options": ["4", "five", "6"], "a": "A", "topic": "math"},
]
PROBABILITIES = {"Sky?": [0.03, 0.01], "2+2?": [0.45, 0.025, 0.025]}
ECHO_URL = "http://model.test/v1/completions"
OPENAI_COMMAND = "run task.yaml --backend openai --model m --base-url http://model.test/v1 --json"


class ScoringBackend:
    capabilities = frozenset({harness.Capability.LOG_LIKELIHOODS})
    offline = True

    def __init__(self):
        self.requests = []

    async def complete(self, request):
        self.requests.append(request)
        if not request.continuations:
            return harness.Reply(text="Answer: A")
        uniform_values = [0.1] * len(request.continuations)
        probabilities = PROBABILITIES.get(request.messages[-1]["content"], uniform_values)
        return harness.Reply(text="", log_likelihoods=list(map(math.log, probabilities)))


def write_choice_task(rows=ROWS, **keys):
    defaults = {"answer": "choice", "choices": "{{ options }}", "method": "loglikelihood"}
    return write_task(rows, **defaults | keys)


def list_scored_texts(task, **params):
    backend = ScoringBackend()
    harness.run(task, backend=backend, params=params)
    return [(format_plain_text(each.messages), each.continuations) for each in backend.requests]


def test_summary_has_accuracy_normalized_accuracy_and_calibration():
    summary = harness.run(write_choice_task(), backend=ScoringBackend())
    records = list(harness.export(summary.run))

    assert summary.accuracy == 0.5
    assert [record["answer"] for record in records] == ["A", "A"]
    assert [record["scorers"]["length_normalized"] for record in records] == [1, 1]
    assert records[0]["loglikelihoods"] == [math.log(0.03), math.log(0.01)]
    # The normalized probabilities are (0.75, 0.25) and (0.9, 0.05, 0.05).
    assert summary.calibration_error == pytest.approx((0.75 + 0.1) / 2)
    assert summary.brier_score == pytest.approx((2 * 0.75**2 + 0.1**2 + 2 * 0.05**2) / 2)
    assert "Brier score" in str(harness.show(summary.run))


def test_repeated_samples_get_no_advice_about_the_temperature():
    summary = harness.run(write_choice_task(), backend=ScoringBackend(), n=3)

    [warning] = summary.warnings
    assert "Use -n 1" in warning
    assert "temperature" not in warning


def test_show_item_lists_the_log_likelihoods(cli):
    run = harness.run(write_choice_task(), backend=ScoringBackend()).run

    assert "log-likelihoods: -3.507, -4.605" in cli("show", run, "--item", "0").out


def test_rescore_uses_the_stored_log_likelihoods():
    backend = ScoringBackend()
    run = harness.run(write_choice_task(), backend=backend).run
    task = write_choice_task([row | {"a": "A"} for row in ROWS])

    summary = harness.rescore(run, task=task)

    assert summary.accuracy == 1
    assert summary.calibration_error == pytest.approx((0.25 + 0.1) / 2)
    assert len(backend.requests) == len(ROWS)


@pytest.mark.parametrize(
    ("params", "expected_prompt", "expected_continuations"),
    [
        ({}, "Q: Sky?", [" red", " deep blue"]),
        ({"continuation": "letter"}, "Q: Sky?", [" A", " B"]),
        ({"method": "generate"}, "Sky?", None),
    ],
)
def test_one_task_file_runs_with_either_method(params, expected_prompt, expected_continuations):
    task = write_choice_task(context="Q: {{ q }}")

    assert list_scored_texts(task, **params)[0] == (expected_prompt, expected_continuations)


@pytest.mark.parametrize(("continuation", "expected_reply"), [("text", "six"), ("letter", "B")])
def test_examples_come_from_the_items_group_in_the_scored_form(continuation, expected_reply):
    examples = [
        {"q": question, "options": ["one", "six"], "a": "B", "topic": topic}
        for question, topic in [("Legs?", "nature"), ("3+3?", "math"), ("2*3?", "math")]
    ]
    write_file("examples.jsonl", to_jsonl(examples))
    task = write_choice_task(examples={"data": "examples.jsonl", "group_by": "topic", "shots": 1})

    prompts = [prompt for prompt, _ in list_scored_texts(task, continuation=continuation)]

    assert prompts == [f"Legs? {expected_reply}\n\nSky?", f"3+3? {expected_reply}\n\n2+2?"]


@pytest.mark.parametrize(
    ("keys", "expected_message"),
    [
        ({"choices": None}, "needs `answer: choice` and `choices`"),
        ({"choices": ["x", "{{ '' }}", "y"]}, "an option is empty"),
        ({"gold": "A,{{ 'B' }}"}, "has several options"),
        ({"examples": {"data": "one.jsonl", "group_by": "topic"}}, "no row whose topic is 'math'"),
        (
            {"examples": {"data": "data.jsonl", "group_by": "topic", "shots": 2}},
            "1 rows whose topic is 'nature', too few",
        ),
        ({}, "needs the capability 'log_likelihoods'"),
    ],
)
def test_invalid_task_is_refused_before_any_call(keys, expected_message):
    write_file("one.jsonl", to_jsonl(ROWS[:1]))

    with pytest.raises(harness.InputError, match=expected_message):
        harness.run(write_choice_task(**keys), backend="simulator")


@respx.mock
def test_openai_sums_the_echoed_logprobs_after_the_context(cli):
    route = respx.post(ECHO_URL).mock(side_effect=respond_with_echo)
    write_choice_task(ROWS[:1])

    summary = cli(OPENAI_COMMAND).json

    assert next(harness.export(summary["run"]))["loglikelihoods"] == [-4, -10]
    assert json.loads(route.calls[0].request.content) == {
        "model": "m",
        "prompt": ["Sky?", "Sky? red", "Sky? deep blue"],
        "echo": True,
        "logprobs": 1,
        "max_tokens": 0,
    }


def build_generated_choices(logprobs):
    choices = [{"index": index, "text": " It", "logprobs": logprobs} for index in range(3)]
    return {"choices": choices}


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (404, {"error": {"message": "Not Found"}}),
        (400, {"error": {"message": "Setting 'echo' and 'logprobs' together is not supported"}}),
        (400, {"error": {"message": "max_tokens must be at least 1"}}),
        (200, build_generated_choices(None)),
        (200, build_generated_choices({"content": [{"token": " It", "logprob": -1}]})),
        (200, build_generated_choices({"tokens": [" It"], "token_logprobs": [-1]})),
    ],
)
@respx.mock
def test_openai_server_without_echo_stops_the_run(cli, status, body):
    route = respx.post(ECHO_URL).respond(status, json=body)
    write_choice_task(ROWS[:1])

    result = cli(OPENAI_COMMAND)

    assert result.code == 2
    assert "supports `echo` with `logprobs`" in result.err
    assert route.call_count == 1


@pytest.mark.parametrize("task_name", ["arc-easy", "arc-challenge"])
@pytest.mark.parametrize("labels", ["AB", "12"])
def test_arc_reads_the_publishers_columns(task_name, labels):
    choices = {"text": ["ice", "steam"], "label": list(labels)}
    row = {"id": "x", "question": "Hot?", "choices": choices, "answerKey": labels[1]}
    params = {"data": write_file("arc.jsonl", to_jsonl([row])), "method": "loglikelihood"}

    summary = harness.run(task_name, backend=ScoringBackend(), params=params)

    [record] = harness.export(summary.run, detail="full")
    assert record["prompt"] == "Question: Hot?\nAnswer:"
    assert record["gold"] == "B"


@pytest.mark.integration
@pytest.mark.parametrize(
    ("task_name", "file_name", "item_count", "reference_task"),
    [
        ("arc-challenge", "arc/arc_challenge.jsonl.gz", 1172, "arc_challenge_0shot"),
        ("arc-easy", "arc/arc_easy.jsonl.gz", 2376, None),
        ("mmlu", "mmlu/test.jsonl.gz", 2834, "mmlu_5shot"),
        ("mmlu-pro", "mmlu-pro/outputs_gemini-1.5-pro-002.jsonl.gz", 1004, None),
    ],
)
def test_benchmark_sends_the_reference_prompts(task_name, file_name, item_count, reference_task):
    params = {"data": get_public_data(file_name), "method": "loglikelihood"}
    if task_name == "mmlu":
        params["examples.data"] = get_public_data("mmlu/dev.jsonl.gz")
    lines = get_public_data("loglikelihood/smollm2-135m.jsonl").read_text().splitlines()
    references = [row for row in map(json.loads, lines) if row["task"] == reference_task]

    scored_texts = list_scored_texts(task_name, **params)

    assert len(scored_texts) == item_count
    for reference in references:
        assert (reference["context"], reference["continuations"]) in scored_texts

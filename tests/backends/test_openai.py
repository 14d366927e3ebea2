"""The `openai` backend, through the command line."""

import json
from pathlib import Path

import httpx
import pytest
import respx
from helpers import build_completion, write_task
from wire_formats import ChatFormat, MockProvider

import harness

LOCAL_RUN = "run task.yaml --backend openai --model m --base-url http://model.test/v1 --json"
VENDOR_RUN = "run task.yaml --backend openai --model gpt-4o --json"
KEY = "sk-very-secret-0123456789"


@pytest.fixture(autouse=True)
def route(no_backoff, isolate_test):
    write_task()
    with respx.mock:
        yield respx.post(path__regex="/chat/completions$").respond(json=build_completion())


def get_request_bodies(route):
    return [json.loads(call.request.content) for call in route.calls]


def build_error(message="failed", **fields):
    return {"error": {"message": message, **fields}}


def respond_once(route, status, body, headers=None):
    """Answer the first request with this response, and later requests with a correct reply."""
    responses = iter([httpx.Response(status, text=json.dumps(body), headers=headers)])
    correct_response = httpx.Response(200, json=build_completion())
    route.side_effect = lambda request: next(responses, correct_response)


def test_default_request_has_only_model_messages_and_seed(cli, route):
    assert cli(f"{LOCAL_RUN} -n 2 --seed 5").json["correct"] == 1
    messages = [{"role": "user", "content": "2+2?"}]
    expected = [{"model": "m", "messages": messages, "seed": seed} for seed in (5, 6)]
    assert get_request_bodies(route) == expected


def test_every_setting_is_sent(cli, route):
    flags = "--temperature 0.7 --max-tokens 50 --system Brief --reasoning-effort low --header X-A:b"
    cli(f"{LOCAL_RUN} {flags} --seed 1", "--extra-body", '{"top_p": 0.9}')
    (body,) = get_request_bodies(route)
    assert body.pop("messages")[0] == {"role": "system", "content": "Brief"}
    assert body == {
        "model": "m",
        "seed": 1,
        "temperature": 0.7,
        "max_tokens": 50,
        "reasoning_effort": "low",
        "top_p": 0.9,
    }
    assert route.calls.last.request.headers["x-a"] == "b"


def test_vendor_key_goes_only_to_the_vendor_or_its_base_url_variable(cli, route, monkeypatch):
    def get_authorization(command):
        assert cli(command).code == 0
        request = route.calls.last.request
        return {request.url.host: request.headers.get("authorization")}

    bearer = f"Bearer {KEY}"
    cli(VENDOR_RUN).assert_input_error("OPENAI_API_KEY")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert get_authorization(f"{VENDOR_RUN} --max-tokens 9") == {"api.openai.com": bearer}
    assert get_request_bodies(route)[0]["max_completion_tokens"] == 9
    assert get_authorization(LOCAL_RUN) == {"model.test": None}
    host = "api.openai.com.model.test"
    assert get_authorization(f"{VENDOR_RUN} --base-url https://{host}/v1") == {host: None}
    assert get_authorization(f"{LOCAL_RUN} --api-key-env OPENAI_API_KEY") == {"model.test": bearer}
    monkeypatch.setenv("OPENAI_BASE_URL", "http://own.test/v1")
    assert get_authorization(VENDOR_RUN) == {"own.test": bearer}
    assert get_authorization(LOCAL_RUN) == {"model.test": None}
    assert KEY not in cli(f"{LOCAL_RUN} --api-key-env {KEY}").err


@pytest.mark.parametrize("status", [200, 400, 401, 500])
def test_echoed_secrets_reach_no_file_or_message(cli, route, monkeypatch, status):
    secrets = [KEY, "header-secret", "url-password", "query-secret"]
    echo = " ".join(secrets)
    route.respond(status, json=build_completion(echo) if status == 200 else build_error(echo))
    monkeypatch.setenv("MY_KEY", KEY)
    url = "http://me:url-password@model.test/v1?key=query-secret&api-version=1"
    flags = f"--base-url {url} --api-key-env MY_KEY --header X-Key:header-secret --retries 1"
    result = cli(f"{VENDOR_RUN} {flags} --out run.db")
    assert route.calls.last.request.url.query == b"key=query-secret&api-version=1"
    all_output = result.out + result.err + Path("run.db").read_text("latin-1")
    assert [secret for secret in secrets if secret in all_output] == []
    cli("resume run.db").assert_input_error("again")


@pytest.mark.parametrize("echo", ["Zx9%2FQw%2bSecret", "Zx9\\/Qw\\u002BSecret", "Zx9/Qw+Secret"])
def test_escaped_key_is_redacted(cli, route, echo):
    route.respond(404, text=f"Cannot POST /v1?key={echo}")
    result = cli(f"{LOCAL_RUN.replace('/v1', '/v1?key=Zx9%2FQw%2BSecret')} --out run.db")
    result.assert_input_error("key=(hidden)")
    assert b"Secret" not in Path("run.db").read_bytes()


def test_only_credentials_are_redacted_from_a_reply(cli, route):
    write_task([{"q": "?", "a": "complaint"}], answer="text")
    route.respond(json=build_completion("complaint", reasoning="body-secret"))
    extra_body = json.dumps({"api_key": "body-secret", "prompt_cache_key": "complaint"})
    result = cli(f"{LOCAL_RUN} --header X-Run:complaint --out run.db --extra-body", extra_body)
    assert result.json["correct"] == 1
    assert b"body-secret" not in Path("run.db").read_bytes()


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (429, build_error(code="rate_limit_exceeded")),
        (400, build_error("Provider returned error")),
        (200, build_completion(None, usage={"prompt_tokens": 10, "completion_tokens": 0})),
    ],
)
def test_temporary_fault_is_retried(cli, route, status, body):
    respond_once(route, status, body)
    summary = cli(LOCAL_RUN).json
    assert summary["correct"] == 1
    assert summary["calls"] == 2


def test_fatal_error_stops_the_run_after_one_call(cli, route):
    route.respond(401, json=build_error())
    cli(f"{LOCAL_RUN} -n 50 --concurrency 1").assert_input_error("credentials")
    assert route.call_count == 1


@pytest.mark.parametrize(
    ("status", "body", "expected_status"),
    [
        (400, build_error(code="context_length_exceeded"), "refused"),
        (200, build_completion(None, refusal="I won't say 4"), "refused"),
        (200, build_completion(finish="length"), "truncated"),
        (200, build_completion("", reasoning_content="4"), "unreadable"),
        (200, build_completion("\ud800"), "unreadable"),
    ],
)
def test_sample_without_a_vote_is_not_retried(cli, route, status, body, expected_status):
    respond_once(route, status, body)
    result = cli(f"{LOCAL_RUN} -n 2")
    assert result.code == 0
    assert result.json["calls"] == 2
    assert result.json["samples"][expected_status] == 1


def test_response_that_is_never_json_names_the_cause(cli, route):
    route.respond(text="<html>Welcome</html>")
    result = cli(f"{LOCAL_RUN} --retries 2")
    assert result.code == 3
    assert route.call_count == 3
    assert result.json["accuracy"] is None
    assert "not JSON" in result.err


def test_optional_fields_are_omitted_once_refused(cli, route):
    def reject_optional_fields(request):
        body = json.loads(request.content)
        if "seed" in body:
            return httpx.Response(400, json=[build_error('Unknown name "seed"')])
        if "max_tokens" in body:
            message = "'max_tokens' is not supported. Use 'max_completion_tokens' instead."
            return httpx.Response(400, json=build_error(message, code="unsupported_parameter"))
        return httpx.Response(200, json=build_completion())

    route.side_effect = reject_optional_fields
    summary = cli(f"{LOCAL_RUN} -n 3 --max-tokens 9 --retries 0").json
    assert summary["samples"]["voted"] == 3
    assert get_request_bodies(route)[-1]["max_completion_tokens"] == 9
    assert any("`seed`" in warning for warning in summary["warnings"])


def test_price_precedence(cli, route, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    usage = {"prompt_tokens": 1000, "completion_tokens": 100}
    cache_details = {"prompt_tokens_details": {"cached_tokens": 400}}
    route.respond(json=build_completion(usage=usage | cache_details))
    list_price = (600 * 2.5 + 400 * 1.25 + 100 * 10) / 1e6
    assert cli(VENDOR_RUN).json["cost_usd"] == pytest.approx(list_price)
    assert cli(f"{VENDOR_RUN} --base-url http://model.test/v1").json["cost_usd"] is None
    assert cli(f"{LOCAL_RUN} --price 1,2,0.5").json["cost_per_correct_usd"] == pytest.approx(0.001)
    route.respond(json=build_completion(usage=usage | {"cost": 0.25}))
    assert cli(LOCAL_RUN).json["cost_usd"] == 0.25


def test_price_given_on_resume_applies_to_stored_calls(cli):
    assert cli(f"{LOCAL_RUN} --out run.db").json["cost_usd"] is None
    assert cli("resume run.db --price 1,2 --json").json["cost_usd"] == pytest.approx(20e-6)


def test_identical_samples_cause_a_warning(cli):
    assert "identical" in cli(f"{LOCAL_RUN} -n 3").json["warnings"][0]
    assert "temperature 0" in cli(f"{LOCAL_RUN} -n 3 --temperature 0").err


def test_consecutive_rejections_stop_the_run_and_resume_retries_them(cli, route):
    write_task([{"q": f"{index}?", "a": 4} for index in range(30)])
    correct_response = httpx.Response(200, json=build_completion())
    responses = iter([correct_response] * 3)
    route.side_effect = lambda request: next(responses, httpx.Response(400, json=build_error()))
    cli(f"{LOCAL_RUN} --concurrency 1 --out run.db").assert_input_error("HTTP 400", "resume")
    route.side_effect = lambda request: correct_response
    assert cli("resume run.db --json").json["correct"] == 30


def test_resume_refuses_an_address_that_the_environment_changed(cli, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://one.test/v1")
    cli(f"{VENDOR_RUN} --out run.db")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://two.test/v1")
    cli("resume run.db -n 2").assert_input_error("one.test", "two.test")


def test_extra_body_counts_towards_the_reservation(cli, route):
    flags = f"{LOCAL_RUN} --max-tokens 9 --max-tokens-total 3000 --extra-body"
    assert cli(flags, json.dumps({"schema": "x" * 8000})).code == 3
    assert route.call_count == 0


def test_output_billed_beyond_the_limit_raises_later_reservations(cli, route):
    route.respond(json=build_completion(usage={"prompt_tokens": 10, "completion_tokens": 1010}))
    summary = cli(f"{LOCAL_RUN} -n 9 --max-tokens 10 --max-tokens-total 5000 --concurrency 1").json
    assert 1020 < summary["tokens"]["total"] <= 5000


@pytest.mark.parametrize(("is_supported", "expected_input"), [(True, 20), (False, 60)])
def test_choices_per_request(cli, route, is_supported, expected_input):
    provider = MockProvider(ChatFormat())

    def respond(request):
        if "n" in json.loads(request.content) and not is_supported:
            return httpx.Response(400, json=build_error(param="n", code="unsupported_parameter"))
        return provider(request)

    route.side_effect = respond
    summary = cli(f"{LOCAL_RUN} -n 6 --choices-per-request 3").json
    assert summary["samples"]["voted"] == 6
    assert summary["tokens"]["input"] == expected_input


def test_an_unexplained_rejection_is_missing_data(route):
    route.respond(400, json={"error": "odd"})
    summary = harness.run(write_task(), backend="openai", model="m", base_url="http://server.test")
    assert summary.samples.failed == 1
    assert summary.accuracy is None

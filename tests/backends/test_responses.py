"""How the HTTP backends interpret each kind of response."""

import asyncio
import json

import pytest
import respx
from harness.backends.anthropic import Anthropic
from harness.backends.gemini import Gemini
from harness.backends.openai import OpenAI, OpenAIResponses
from helpers import build_completion, build_message

from harness import (
    Adjusted,
    Allowance,
    BackendError,
    Blocked,
    ContextExceeded,
    Fatal,
    Limits,
    RateLimited,
    Refused,
    Rejected,
    Request,
    Transient,
    Usage,
)

NO_OUTPUT = {"prompt_tokens": 10, "completion_tokens": 0}
FIREWALL_PAGE = "<!DOCTYPE html><h1>Access denied</h1>Your request was flagged. No permission."


def get_result(body, status=200, headers=None, backend_type=OpenAI, **request_fields):
    """Return the reply or the error of one call that receives this response."""
    request = Request(messages=[{"role": "user", "content": "2+2?"}], **request_fields)
    text = body if isinstance(body, str) else json.dumps(body)
    with respx.mock:
        respx.post(host="model.test").respond(status, text=text, headers=headers)
        try:
            return asyncio.run(backend_type("m", "http://model.test/v1").complete(request))
        except BackendError as error:
            return error


def build_error(message="failed", **fields):
    return {"error": {"message": message, **fields}}


def build_typed_error(code, error_type):
    return build_error(code=code, metadata={"error_type": error_type})


def build_choice(**fields):
    return {"choices": [{"finish_reason": "error", "message": {"content": "1"}, **fields}]}


RESPONSES_BY_ERROR_TYPE = {
    RateLimited: [
        (429, build_error(code="rate_limit_exceeded")),
        (429, build_error("exceeds the maximum number of tokens per minute")),
        (429, [build_error("exceeded your current quota", details=[{"retryDelay": "1s"}])]),
        (429, "<html>Too Many Requests</html>"),
        (402, build_error(metadata={"limit_source": "openrouter_in_flight_budget"})),
        (200, build_error(code=429)),
        (200, build_choice(**build_error(code=429))),
    ],
    Transient: [
        (400, build_error("Provider returned error", code=400, metadata={"raw": "unknown"})),
        (400, build_error("Upstream connect error")),
        (422, build_typed_error(422, "provider_unavailable")),
        (404, build_error("Provider returned error", code=404)),
        (408, ""),
        (500, "plain text"),
        (500, build_error("the moderation service is down")),
        (503, build_error(type="unavailable_error", code=503)),
        (529, build_error(type="overloaded_error")),
        (200, build_error(code=502)),
        (200, build_choice(**build_error(code=502))),
        (200, build_completion(finish="insufficient_system_resource")),
        (200, build_completion(finish="abort")),
        (200, build_completion(None, usage=NO_OUTPUT)),
        (200, build_completion("", finish=None, usage=NO_OUTPUT)),
        (200, build_completion(None) | {"usage": None}),
        (200, build_completion({"unexpected": 1})),
        (200, {"choices": []}),
        (200, "<html>"),
    ],
    Refused: [
        (400, build_error(code="content_filter")),
        (400, build_error("Invalid prompt: flagged by our usage policy", code="invalid_prompt")),
        (400, build_error("Output blocked by content filtering policy")),
        (403, build_error("Your input was flagged by moderation")),
        (403, build_error("Request blocked: prompt injection patterns detected")),
        (403, build_typed_error(403, "content_policy_violation")),
        (403, build_typed_error(403, "refusal")),
        (200, build_typed_error(403, "refusal")),
        (200, build_choice(**build_typed_error(403, "content_policy_violation"))),
        (200, build_choice(**build_error("PROHIBITED_CONTENT", code=502))),
        (200, build_choice(finish_reason="stop", native_finish_reason="SAFETY")),
        (200, build_completion(finish="content_filter")),
        (200, {"choices": [{"finish_reason": "content_filter: RECITATION"}], "usage": NO_OUTPUT}),
        (200, build_completion(None, refusal="I won't say 4")),
        (200, build_completion([{"type": "refusal", "refusal": "I won't say 4"}])),
    ],
    ContextExceeded: [
        (400, build_error(code="context_length_exceeded")),
        (400, build_error(type="exceed_context_size_error")),
        (400, build_error("prompt is too long: 250000 tokens > 200000 maximum")),
        (400, build_error("The input exceeds the maximum number of tokens allowed")),
        (400, build_error("Provider returned error", metadata={"raw": "maximum context length"})),
        (400, {"object": "error", "message": "longer than the model's context length"}),
        (413, build_error(type="request_too_large")),
        (200, build_choice(**build_typed_error(400, "context_length_exceeded"))),
    ],
    Blocked: [
        (429, build_error("Request too large for gpt-4o on tokens per min (TPM): Limit 30000")),
        (413, build_error("reduce the length of the messages", code="rate_limit_exceeded")),
        (400, build_typed_error(400, "token_limit_exceeded")),
        (403, FIREWALL_PAGE),
        (403, {"message": "Forbidden"}),
        (403, build_error("Blocked by the firewall: permission denied")),
        (403, ""),
        (406, FIREWALL_PAGE),
    ],
    Rejected: [
        (400, build_error()),
        (422, {"detail": [{"msg": "invalid", "input": "What does insufficient_quota mean?"}]}),
    ],
}


@pytest.mark.parametrize(
    ("status", "body", "expected_type"),
    [
        (status, body, error_type)
        for error_type, responses in RESPONSES_BY_ERROR_TYPE.items()
        for status, body in responses
    ],
)
def test_error_type(status, body, expected_type):
    assert type(get_result(body, status)) is expected_type


@pytest.mark.parametrize(
    ("status", "body", "expected_cause"),
    [
        (401, build_error(), "credentials"),
        (400, [build_error("API key not valid")], "credentials"),
        (403, build_error(type="permission_error"), "credentials"),
        (403, build_error("Project p does not have access to model m"), "credentials"),
        (429, build_error(type="insufficient_quota"), "out of credit"),
        (429, build_error(code="project_spend_limit_exceeded"), "out of credit"),
        (429, build_error(details={"error_code": "enforced_spend_limit_reached"}), "out of credit"),
        (400, build_error("Your credit balance is too low"), "out of credit"),
        (400, build_error("You have reached your specified limit"), "out of credit"),
        (402, build_error(), "out of credit"),
        (429, [build_error(details=[{"quotaId": "RequestsPerDay"}])], "daily quota"),
        (404, {"detail": "Not Found"}, "--base-url"),
        (301, "<html>Moved</html>", "--base-url"),
        (407, "", "proxy"),
        (400, build_error(code="unsupported_value", param="temperature"), "settings"),
    ],
)
def test_fatal_error_names_its_cause(status, body, expected_cause):
    error = get_result(body, status)
    assert type(error) is Fatal
    assert expected_cause in str(error)


@pytest.mark.parametrize(
    ("status", "header_value", "expected_type"),
    [
        (400, "true", Transient),
        (403, "true", Transient),
        (429, "true", RateLimited),
        (400, "false", Rejected),
        (429, "false", Blocked),
        (500, "false", Blocked),
    ],
)
def test_should_retry_header_overrides_the_status(status, header_value, expected_type):
    error = get_result(build_error(), status, {"x-should-retry": header_value})
    assert type(error) is expected_type
    assert error.should_retry == (header_value == "true")


@pytest.mark.parametrize(
    ("finish_reason", "expected_truncated"),
    [
        *[(reason, False) for reason in ("stop", "STOP", "stop_sequence", "eos", "COMPLETE")],
        *[(reason, False) for reason in ("tool_calls", "something_new", None)],
        *[(reason, True) for reason in ("length", "MAX_TOKENS", "model_length", "ERROR_LIMIT")],
        ("model_context_window_exceeded", True),
    ],
)
def test_finish_reason_is_kept_and_mapped(finish_reason, expected_truncated):
    for reply in (
        get_result(build_completion(finish=finish_reason)),
        get_result(build_message(stop=finish_reason), backend_type=Anthropic),
    ):
        assert reply.finish_reason == finish_reason
        assert reply.truncated == expected_truncated


@pytest.mark.parametrize(
    ("finish_reason", "expected_truncated"),
    [("something_new", True), (None, True), ("stop", False)],
)
def test_unknown_finish_reason_at_the_output_limit(finish_reason, expected_truncated):
    reply = get_result(build_completion(finish=finish_reason), max_tokens=5)
    assert reply.truncated == expected_truncated


@pytest.mark.parametrize(
    "body",
    [
        build_completion(None),
        build_completion("", reasoning_content="4"),
        build_completion(None, finish="length", usage=NO_OUTPUT),
        build_completion("") | {"usage": None},
    ],
)
def test_empty_output_of_the_model_is_a_reply(body):
    assert get_result(body).text == ""


def test_failed_call_keeps_its_billed_usage():
    assert get_result(build_completion(None, usage=NO_OUTPUT)).usage == Usage(input=10)
    assert get_result(build_completion(None, refusal="no")).usage == Usage(input=10, output=5)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"prompt_tokens_details": {"cached_tokens": 60}}, {"cached": 60}),
        ({"completion_tokens_details": {"reasoning_tokens": 8}}, {"reasoning": 8}),
        ({"total_tokens": 150, "prompt_tokens_details": None}, {"output": 50, "reasoning": 40}),
        ({"prompt_cache_hit_tokens": 30, "reasoning_tokens": 4}, {"cached": 30, "reasoning": 4}),
        ({"cost": 0.25, "cost_details": {"upstream_inference_cost": 0.25}}, {"cost_usd": 0.25}),
        (
            {"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}},
            {"cost_usd": 5.25},
        ),
        ({"cost": 0, "is_byok": True}, {"cost_usd": None}),
    ],
)
def test_usage(fields, expected):
    body = build_completion(usage={"prompt_tokens": 100, "completion_tokens": 10} | fields)
    assert get_result(body).usage == Usage(**{"input": 100, "output": 10} | expected)


@pytest.mark.parametrize("prompt_tokens", [None, 0, 10**30])
def test_invalid_or_zero_usage_is_unknown(prompt_tokens):
    body = build_completion(usage={"prompt_tokens": prompt_tokens, "completion_tokens": 0})
    assert get_result(body).usage is None


def test_service_tier_and_speed_are_reported():
    assert get_result(build_completion() | {"service_tier": "flex"}).usage.service_tier == "flex"
    body = build_message(service_tier="priority", speed="fast")
    expected = Usage(input=10, output=5, service_tier="priority", speed="fast")
    assert get_result(body, backend_type=Anthropic).usage == expected


@pytest.mark.parametrize(
    ("fields", "expected_usage"),
    [
        ({"content": []}, Usage()),
        ({"content": [], "stop_details": {"category": "cyber"}}, Usage()),
        ({"content": [], "stop_details": {"category": "bio"}}, Usage(input=10, output=5)),
        ({}, Usage(input=10, output=5)),
    ],
)
def test_anthropic_refusal_is_free_before_any_output(fields, expected_usage):
    error = get_result(build_message(stop="refusal") | fields, backend_type=Anthropic)
    assert type(error) is Refused
    assert error.usage == expected_usage


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"retry-after": "1.5"}, Limits(1.5)),
        ({"retry-after": "9", "Retry-After-Ms": "250"}, Limits(0.25)),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, Limits()),
        ({"retry-after": "nan"}, Limits()),
        (
            {
                "x-ratelimit-limit-tokens": "900",
                "x-ratelimit-remaining-tokens": "7",
                "x-ratelimit-reset-tokens": "2m1.5s20ms",
            },
            Limits(tokens=Allowance(900, 7, 121.52)),
        ),
    ],
)
def test_rate_limit_headers(headers, expected):
    assert get_result(build_completion(), headers=headers).limits == expected
    assert get_result(build_error(), 429, headers).limits == expected


@pytest.mark.parametrize(
    ("status", "body", "expected"),
    [
        (503, "", True),
        (529, "", True),
        (200, build_error(type="overloaded_error"), True),
        (500, build_error(), False),
    ],
)
def test_overload_is_distinguished_from_other_faults(status, body, expected):
    assert get_result(body, status).is_overload == expected


def test_retry_delay_in_the_body():
    assert get_result([build_error(details=[{"retryDelay": "36s"}])], 429).retry_after == 36


@pytest.mark.parametrize(
    ("raw_arguments", "expected_arguments"),
    [
        ("", {}),
        (None, {}),
        ({"a": 1}, {"a": 1}),
        ('{"a": ', None),
        ("[1]", None),
        ('{"a": NaN}', None),
    ],
)
def test_tool_call_arguments(raw_arguments, expected_arguments):
    raw_call = {"function": {"name": "add", "arguments": raw_arguments}}
    reply = get_result(build_completion(None, tool_calls=[raw_call]))
    (call,) = reply.tool_calls
    assert call["id"] == "call_0"
    assert call["arguments"] == (expected_arguments or {})
    assert ("parse_error" in call) == (expected_arguments is None)
    assert reply.provider_data is None


def test_chat_extensions_are_sent_back():
    function = {"name": "add", "arguments": "{}"}
    raw_call = {"id": "c", "type": "function", "function": function, "extra_content": {"a": "b"}}
    body = build_completion(None, tool_calls=[raw_call], reasoning_content="think")
    request = Request(messages=[get_result(body).to_message()])
    (message,) = OpenAI("m", "http://model.test").build_request_body(request)["messages"]
    assert message == {"role": "assistant", **body["choices"][0]["message"]}


def test_each_choice_has_its_own_finish_reason():
    choices = [
        {"index": index, "finish_reason": reason, "message": {"content": str(index)}}
        for index, reason in enumerate(["content_filter", "stop", "length"])
    ]
    body = build_completion() | {"choices": choices[::-1]}
    reply = get_result(body, completion_count=4)
    assert reply.text == "1"
    assert not reply.truncated
    assert [completion.truncated for completion in reply.other_completions] == [True]
    assert reply.usage == Usage(input=10, output=5)
    assert get_result(body | {"timings": {}}, completion_count=4).usage is None


@pytest.mark.parametrize("backend_type", [OpenAI, Gemini])
def test_refused_choice_count_is_adjusted_once(backend_type):
    backend = backend_type("m", "http://model.test/v1")
    request = Request(messages=[{"role": "user", "content": "2+2?"}], completion_count=3)
    with respx.mock:
        route = respx.post(host="model.test")
        for message, expected_type in [
            ("maximum context length", ContextExceeded),
            ("only one is supported", Adjusted),
            ("only one is supported", Rejected),
        ]:
            route.respond(400, json=build_error(message))
            with pytest.raises(expected_type):
                asyncio.run(backend.complete(request))
        assert f'"{backend.choice_count_field}"'.encode() not in route.calls.last.request.content


def build_candidate(finish_reason, *parts):
    candidate = {"finishReason": finish_reason, "content": {"parts": list(parts)}}
    return {"candidates": [candidate], "usageMetadata": {"promptTokenCount": 10}}


def build_output(*items, **fields):
    return {"status": "completed", "output": list(items)} | fields


def build_output_message(part_type="output_text", text="4", **fields):
    text_field = "refusal" if part_type == "refusal" else "text"
    return {"type": "message", "content": [{"type": part_type, text_field: text}], **fields}


@pytest.mark.parametrize(
    ("backend_type", "body", "expected_type"),
    [
        (Gemini, {"promptFeedback": {"blockReason": "OTHER"}}, Refused),
        *[(Gemini, build_candidate(reason), Refused) for reason in ("SAFETY", "LANGUAGE", "SPII")],
        (Gemini, build_candidate("OTHER", {"text": "4"}), Transient),
        (Gemini, build_candidate("STOP"), Transient),
        (Gemini, build_candidate("PUP_LIMITED_DISABLED"), Fatal),
        (Gemini, build_candidate("MISSING_THOUGHT_SIGNATURE"), Rejected),
        (OpenAIResponses, build_output(build_output_message("refusal")), Refused),
        (OpenAIResponses, build_output(incomplete_details={"reason": "content_filter"}), Refused),
        (OpenAIResponses, build_output(status="failed", **build_error(code="x")), Transient),
        (OpenAIResponses, build_output(status="in_progress"), Transient),
        (Anthropic, build_message(stop="schema_enforcement_failed"), Transient),
    ],
)
def test_failure_in_a_200_response(backend_type, body, expected_type):
    assert type(get_result(body, backend_type=backend_type)) is expected_type


@pytest.mark.parametrize(
    ("backend_type", "body"),
    [
        (Gemini, {"candidates": [{"finishReason": "MAX_TOKENS"}]}),
        (Gemini, build_candidate("CONTINUATION", {"text": "4"})),
        (OpenAIResponses, build_output(status="incomplete", incomplete_details={"reason": "new"})),
    ],
)
def test_truncation(backend_type, body):
    assert get_result(body, backend_type=backend_type).truncated


def test_gemini_usage_includes_thoughts_and_tool_prompts():
    body = build_candidate("STOP", {"text": "5?", "thought": True}, {"text": "4"})
    body["usageMetadata"] |= {
        "toolUsePromptTokenCount": 1,
        "cachedContentTokenCount": 6,
        "candidatesTokenCount": 2,
        "thoughtsTokenCount": 30,
    }
    reply = get_result(body, backend_type=Gemini)
    assert reply.text == "4"
    assert reply.reasoning == "5?"
    assert reply.usage == Usage(input=11, output=32, cached=6, reasoning=30)


def test_gemini_malformed_call_is_a_parse_error():
    reply = get_result(build_candidate("MALFORMED_FUNCTION_CALL"), backend_type=Gemini)
    assert "MALFORMED_FUNCTION_CALL" in reply.tool_calls[0]["parse_error"]


def test_gemini_results_follow_their_calls_in_one_turn():
    parts = [{"functionCall": {"id": "x", "name": "a"}}, {"functionCall": {"name": "b"}}]
    reply = get_result(build_candidate("STOP", *parts), backend_type=Gemini)
    results = [
        {"role": "tool", "content": "r", "tool_call_id": call["id"], "is_error": bool(index)}
        for index, call in enumerate(reply.tool_calls)
    ]
    request = Request(messages=[reply.to_message(), *results])
    _, turn = Gemini("m", "http://model.test").build_request_body(request)["contents"]
    assert turn["parts"] == [
        {"functionResponse": {"id": "x", "name": "a", "response": {"output": "r"}}},
        {"functionResponse": {"name": "b", "response": {"error": "r"}}},
    ]


def test_commentary_is_not_part_of_the_answer():
    body = build_output(build_output_message(text="5?", phase="commentary"), build_output_message())
    assert get_result(body, backend_type=OpenAIResponses).text == "4"

"""Streams that fail or deviate from the format, and when a backend streams by itself."""

import asyncio
import json

import httpx
import pytest
import respx
from helpers import write_task
from wire_formats import (
    WIRE_FORMATS,
    ChatFormat,
    MessagesFormat,
    MockProvider,
    Turn,
    build_stream_response,
    encode_events,
)

from harness import BackendError, RateLimited, Request, Transient

CHAT = ChatFormat()
MESSAGES = MessagesFormat()
QUESTION = {"role": "user", "content": "2+2?"}
RUN = "run task.yaml --backend openai --model m --base-url http://model.test/v1 --json --retries 0"


@pytest.fixture(autouse=True)
def route():
    with respx.mock:
        yield respx.post(host="model.test")


@pytest.fixture(params=WIRE_FORMATS, ids=lambda wire_format: wire_format.name)
def wire_format(request):
    return request.param


def get_result(wire_format, stream=True, **fields):
    backend = wire_format.backend_type("m", "http://model.test/v1", stream=stream)
    try:
        return asyncio.run(backend.complete(Request(messages=[QUESTION], **fields)))
    except BackendError as error:
        return error


def get_stream_result(route, wire_format, events):
    route.return_value = build_stream_response(encode_events(events))
    return get_result(wire_format)


def build_chunk(**delta):
    return {"choices": [{"index": 0, "delta": delta}]}


def test_stream_without_its_terminal_event_has_unknown_cost(route, wire_format):
    events = wire_format.build_events(Turn("42"))
    for event_count in range(len(events)):
        error = get_stream_result(route, wire_format, events[:event_count])
        assert type(error) is Transient
        assert "terminal event" in str(error)
        assert error.usage is None


@pytest.mark.parametrize(
    ("event", "expected_type"),
    [
        ({"type": "error", "error": {"type": "overloaded_error", "message": "m"}}, Transient),
        ({"type": "error", "code": "rate_limit_exceeded", "message": "m"}, RateLimited),
        ({"error": {"code": 429, "message": "m"}}, RateLimited),
        ('{"cut off', Transient),
    ],
)
def test_fault_inside_a_stream(route, wire_format, event, expected_type):
    first_event, *later_events = wire_format.build_events(Turn("42"))
    error = get_stream_result(route, wire_format, [first_event, event, *later_events])
    assert type(error) is expected_type
    assert error.usage is None


def test_single_bytes_comments_and_a_late_disconnect_lose_nothing(route, wire_format):
    content = encode_events(wire_format.build_events(Turn("é"))).replace(b"\\u00e9", "é".encode())

    async def generate_chunks():
        for byte in b": keep-alive\n\n" + content:
            yield bytes([byte])
        yield b"\n"
        raise httpx.ReadError("connection reset")

    route.return_value = build_stream_response(generate_chunks())
    reply = get_result(wire_format)
    assert reply.text == "é"
    assert reply.usage.output == 5


def test_last_event_needs_no_blank_line(route, wire_format):
    content = encode_events(wire_format.build_events(Turn("42")))
    route.return_value = build_stream_response(content.rstrip())
    assert get_result(wire_format).text == "42"


def test_json_response_to_a_stream_request(route, wire_format):
    route.respond(json=wire_format.build_response(Turn("42")))
    assert get_result(wire_format).text == "42"
    route.respond(429, text="slow down")
    assert type(get_result(wire_format)) is RateLimited


def test_events_without_output_are_not_the_first_token(route):
    events = [build_chunk(role="assistant", content=""), "[DONE]"]
    assert get_stream_result(route, CHAT, events).first_token_seconds is None


def test_chat_calls_without_an_index_are_distinguished_by_id(route):
    calls = [{"id": name, "function": {"name": name, "arguments": "{}"}} for name in "ab"]
    events = [*(build_chunk(tool_calls=[call]) for call in calls), "[DONE]"]
    reply = get_stream_result(route, CHAT, events)
    assert reply.tool_calls == [{"id": name, "name": name, "arguments": {}} for name in "ab"]


def test_reasoning_details_are_reassembled(route):
    detail = {"type": "reasoning.text", "index": 0}
    fragments = [{"text": "a"}, {"text": "b"}, {"text": "", "signature": "s"}]
    events = [build_chunk(reasoning_details=[detail | fragment]) for fragment in fragments]
    events += CHAT.build_events(Turn(calls=(("add", {}),)))
    reply = get_stream_result(route, CHAT, events)
    expected_details = [detail | {"text": "ab", "signature": "s"}]
    assert reply.provider_data == {"chat": {"reasoning_details": expected_details}}


def test_malformed_anthropic_input_is_a_parse_error(route):
    events = MESSAGES.build_events(Turn(calls=(("add", {"a": 1}),)))
    del events[-4]  # the second half of the input
    reply = get_stream_result(route, MESSAGES, events)
    assert "parse_error" in reply.tool_calls[0]
    assert reply.provider_data["anthropic"][-1]["input"] == {}


@pytest.mark.parametrize(("max_tokens", "expected_streamed"), [(21_333, False), (21_334, True)])
def test_anthropic_streams_a_long_reply(route, max_tokens, expected_streamed):
    route.side_effect = MockProvider(MESSAGES)
    reply = get_result(MESSAGES, stream=False, max_tokens=max_tokens)
    assert (reply.first_token_seconds is not None) == expected_streamed


def test_server_that_requires_streaming_and_refuses_stream_options(cli, route):
    provider = MockProvider(CHAT)

    def respond(request):
        body = json.loads(request.content)
        if "stream" not in body:
            return httpx.Response(400, json={"error": "This model only support stream mode"})
        if "stream_options" in body:
            return httpx.Response(422, json={"error": "stream_options: Extra inputs"})
        return provider(request)

    write_task()
    route.side_effect = respond
    summary = cli(RUN).json
    assert summary["correct"] == 1
    assert any("requires streaming" in warning for warning in summary["warnings"])

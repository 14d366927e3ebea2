"""Tools, images, schemas and streams on all four HTTP backends, checked by the vendors' types."""

import asyncio
import json
from pathlib import Path

import httpx
import pydantic
import pytest
import respx
from sdk_types import SdkValidator, validate_request
from wire_formats import SIGNATURE, WIRE_FORMATS, MessagesFormat, MockProvider, Turn

import harness
from harness import Item, Request, Task

BASE_URL = "http://model.test/v1"
QUESTION = {"role": "user", "content": "2+2?"}
TOOL = {"name": "add", "description": "Add.", "parameters": {"type": "object", "properties": {}}}
SCHEMA = {
    "type": "object",
    "properties": {"sum": {"type": "integer"}},
    "required": ["sum"],
    "additionalProperties": False,
}
BATCH_REQUEST = Request(messages=[QUESTION], tools=[TOOL], output_schema=SCHEMA)
TOOL_TURN = Turn("I will add.", (("add", {"a": 1, "b": 3}), ("add", {"a": "é"})))


# Importing the three SDKs takes several seconds, so the quick suite runs without their types.
@pytest.fixture(params=["unchecked", pytest.param("sdk-types", marks=pytest.mark.integration)])
def uses_sdk_types(request):
    return request.param == "sdk-types"


@pytest.fixture(params=WIRE_FORMATS, ids=lambda wire_format: wire_format.name)
def provider(request, uses_sdk_types):
    validator = SdkValidator(request.param.name) if uses_sdk_types else None
    mock_provider = MockProvider(request.param, validator)
    with respx.mock:
        respx.post(host="model.test").side_effect = mock_provider
        yield mock_provider
    if validator:
        validator.validate_bodies()


@pytest.fixture(params=[False, True], ids=["plain", "streamed"])
def stream(request):
    return request.param


def get_reply(provider, messages=(QUESTION,), stream=False, **fields):
    backend = provider.wire_format.backend_type("m", BASE_URL, stream=stream)
    request = Request(messages=list(messages), **fields)
    backend.check_request(request)
    return asyncio.run(backend.complete(request))


def get_request_text(provider):
    return json.dumps(provider.request_bodies[-1])


def add(a: int, b: int) -> int:
    """Add two integers."""
    return a + b + 1000


class AgentTask(Task):
    def items(self):
        return [Item("0", "2+2?", "4")]

    async def sample(self, item, ask):
        reply = await harness.run_agent(ask, item.prompt, [add])
        return harness.Outcome(reply.text, float(reply.text == item.gold))


def test_text_reply_with_settings(provider, stream):
    provider.generate_turn = lambda request_text: Turn("4 é\u2028!")
    messages = [{"role": "system", "content": "Be brief"}, QUESTION]
    reply = get_reply(provider, messages, stream, max_tokens=77, reasoning_effort="low")
    assert reply.text == "4 é\u2028!"
    assert reply.usage.input == 10
    assert reply.usage.output == 5
    assert not reply.truncated
    assert (reply.first_token_seconds is not None) == stream
    for setting in ("Be brief", "77", '"low"'):
        assert setting.lower() in get_request_text(provider).lower()


def test_tool_loop_replays_the_model_turn_and_resumes_without_calls(provider, stream):
    provider.generate_turn = lambda text: Turn("4") if "1004" in text else TOOL_TURN
    wire_format = provider.wire_format
    settings = {"backend": wire_format.name, "model": "m", "base_url": BASE_URL, "stream": stream}
    summary = harness.run(AgentTask(), out="run.db", **settings)
    assert summary.correct == 1
    assert summary.tokens.total == 30
    expected_turn = wire_format.get_model_turn(wire_format.build_response(TOOL_TURN))
    conversation = provider.request_bodies[1][wire_format.conversation_field]
    assert conversation[1 : 1 + len(expected_turn)] == expected_turn
    assert "invalid arguments" in json.dumps(conversation[-1])
    assert harness.resume("run.db", task=AgentTask(), n=2).calls == 4
    assert len(provider.request_bodies) == 4


def test_tool_history_from_a_data_set(provider):
    calls = [{"id": call_id, "name": "add", "arguments": {"a": 12345}} for call_id in "xy"]
    messages = [
        QUESTION,
        {"role": "assistant", "content": "", "tool_calls": calls},
        {"role": "tool", "content": "first result", "tool_call_id": "x"},
        {"role": "tool", "content": "second result", "tool_call_id": "y", "is_error": True},
        {"role": "assistant", "content": "earlier answer"},
        QUESTION,
    ]
    get_reply(provider, messages, tools=[TOOL])
    request_text = get_request_text(provider)
    assert request_text.count("12345") == 2
    assert request_text.index("first result") < request_text.index("second result")
    assert "earlier answer" in request_text
    assert '"text": ""' not in request_text


def test_tool_choice(provider):
    tool_choices = (None, "auto", "none", "required", "add")
    for tool_choice in tool_choices:
        get_reply(provider, tools=[TOOL], tool_choice=tool_choice)
    assert len(set(map(json.dumps, provider.request_bodies))) == len(tool_choices)


@pytest.mark.parametrize("url", ["data:image/png;base64,iVBORw0KGgo=", "https://a.test/b.png"])
def test_image(provider, url):
    parts = [{"type": "text", "text": "What is this?"}, {"type": "image", "url": url}]
    get_reply(provider, [{"role": "user", "content": parts}])
    assert url.rpartition(",")[2] in get_request_text(provider)
    assert "What is this?" in get_request_text(provider)


def test_structured_output_with_reasoning_effort(provider):
    get_reply(provider, output_schema=SCHEMA, reasoning_effort="low")
    assert json.dumps(SCHEMA) in get_request_text(provider)
    assert '"low"' in get_request_text(provider).lower()
    assert '"strict": false' not in get_request_text(provider)


def test_several_completions(provider, stream):
    texts = iter(["10", "20", "30"])
    provider.generate_turn = lambda request_text: Turn(next(texts))
    reply = get_reply(provider, stream=stream, completion_count=3)
    name = provider.wire_format.name
    is_supported = name == "openai" or (name == "gemini" and not stream)
    other_texts = [completion.text for completion in reply.other_completions or ()]
    assert reply.text == "10"
    assert other_texts == (["20", "30"] if is_supported else [])
    assert reply.usage.output == 5


def test_echoed_key_is_redacted_from_tool_calls(provider, monkeypatch):
    key = "sk-very-secret-0123456789"
    monkeypatch.setenv("MY_KEY", key)
    turns = iter([Turn(key, (("add", {"a": [key]}),)), Turn("4")])
    provider.generate_turn = lambda request_text: next(turns)
    settings = {"model": "m", "base_url": BASE_URL, "api_key_env": "MY_KEY", "out": "run.db"}
    assert harness.run(AgentTask(), backend=provider.wire_format.name, **settings).correct == 1
    assert key.encode() not in Path("run.db").read_bytes()


@pytest.mark.parametrize("provider", WIRE_FORMATS[:2], indirect=True, ids=["chat", "responses"])
def test_tool_call_in_an_openai_batch(provider):
    upload_route = respx.post("http://batch.test/v1/files").respond(json={"id": "input"})
    create_route = respx.post("http://batch.test/v1/batches").respond(json={"id": "b"})
    backend = provider.wire_format.backend_type("m", "http://batch.test/v1", stream=True)
    asyncio.run(backend.submit({"key": BATCH_REQUEST}, "tag"))
    form_lines = upload_route.calls.last.request.content.splitlines()
    (line,) = [json.loads(line) for line in form_lines if line.startswith(b"{")]
    assert line["url"] == json.loads(create_route.calls.last.request.content)["endpoint"]
    assert line["url"] == f"/v1{backend.vendor.path}"

    response = {"status_code": 200, "body": build_batch_response(provider, line["body"])}
    state = {"status": "completed", "output_file_id": "output"}
    respx.get("http://batch.test/v1/batches/b").respond(json=state)
    output_route = respx.get("http://batch.test/v1/files/output/content")
    output_route.respond(json={"custom_id": "key", "response": response})
    assert asyncio.run(backend.collect("b"))["key"].tool_calls[0]["arguments"] == {"a": 1, "b": 3}


@pytest.mark.parametrize("provider", [MessagesFormat()], indirect=True, ids=["anthropic"])
def test_tool_call_in_an_anthropic_batch(provider):
    url = "http://batch.test/v1/messages/batches"
    create_route = respx.post(url).respond(json={"id": "b"})
    backend = provider.wire_format.backend_type("m", "http://batch.test", stream=True)
    asyncio.run(backend.submit({"key": BATCH_REQUEST}, "tag"))
    (line,) = json.loads(create_route.calls.last.request.content)["requests"]

    result = {"type": "succeeded", "message": build_batch_response(provider, line["params"])}
    respx.get(f"{url}/b").respond(json={"processing_status": "ended"})
    respx.get(f"{url}/b/results").respond(json={"custom_id": "key", "result": result})
    reply = asyncio.run(backend.collect("b"))["key"]
    assert reply.tool_calls[0]["arguments"] == {"a": 1, "b": 3}
    assert SIGNATURE in json.dumps(reply.provider_data)


def build_batch_response(provider, body):
    assert "stream" not in body
    assert json.dumps(SCHEMA) in json.dumps(body)
    assert len(body["tools"]) == 1
    provider.generate_turn = lambda request_text: TOOL_TURN
    return provider(httpx.Request("POST", BASE_URL, json=body)).json()


@pytest.mark.integration
@pytest.mark.parametrize("uses_sdk_types", [False])
def test_validation_detects_an_invalid_nested_field(provider):
    get_reply(provider)
    body = json.loads(get_request_text(provider))
    body[provider.wire_format.conversation_field][0]["unknown_field"] = 1
    with pytest.raises(pydantic.ValidationError):
        validate_request(provider.wire_format.name, body)

"""`--model PROVIDER/MODEL`, and the address and key that it selects."""

import json
import os

import pytest
import respx
from harness.backends.gemini import Gemini
from harness.backends.provider import Provider
from helpers import write_task
from wire_formats import ChatFormat, GeminiFormat, MessagesFormat, ResponsesFormat, Turn

import harness

KEY_PREFIXES = ("OPENAI", "ANTHROPIC", "GEMINI", "OPENROUTER", "GROQ", "MY_LAB")
CHAT = ChatFormat()
GEMINI_URL = "https://generativelanguage.googleapis.com/v1beta/models/m:generateContent"


@pytest.fixture(autouse=True)
def route(monkeypatch, isolate_test):
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_BASE_URL")):
            monkeypatch.delenv(name)
    for prefix in KEY_PREFIXES:
        monkeypatch.setenv(f"{prefix}_API_KEY", f"secret-of-{prefix}")
    monkeypatch.setenv("MY_LAB_BASE_URL", "http://lab.test/v1")
    monkeypatch.setenv("KEYLESS_BASE_URL", "http://keyless.test")
    monkeypatch.setenv("OLLAMA_BASE_URL", "http://ollama.test")
    write_task()
    with respx.mock:
        yield respx.post().respond(json=CHAT.build_response(Turn("4")))


def list_sent_keys(request):
    values = " ".join(request.headers.values())
    return [prefix for prefix in KEY_PREFIXES if f"secret-of-{prefix}" in values]


@pytest.mark.parametrize(
    ("flags", "wire_format", "expected_url", "expected_keys"),
    [
        ("openai/m", CHAT, "https://api.openai.com/v1/chat/completions", ["OPENAI"]),
        (
            "openai-responses/m",
            ResponsesFormat(),
            "https://api.openai.com/v1/responses",
            ["OPENAI"],
        ),
        ("anthropic/m", MessagesFormat(), "https://api.anthropic.com/v1/messages", ["ANTHROPIC"]),
        ("gemini/m", GeminiFormat(), GEMINI_URL, ["GEMINI"]),
        ("groq/m", CHAT, "https://api.groq.com/openai/v1/chat/completions", ["GROQ"]),
        ("ollama/m", CHAT, "http://ollama.test/v1/chat/completions", []),
        ("my-lab/m", CHAT, "http://lab.test/v1/chat/completions", ["MY_LAB"]),
        ("keyless/m", CHAT, "http://keyless.test/chat/completions", []),
        ("groq/m --base-url http://a.test", CHAT, "http://a.test/chat/completions", []),
        ("my-lab/m --base-url http://a.test", CHAT, "http://a.test/chat/completions", []),
    ],
)
def test_address_and_key(cli, route, flags, wire_format, expected_url, expected_keys):
    route.respond(json=wire_format.build_response(Turn("4")))
    assert cli(f"run task.yaml --json --model {flags}").json["correct"] == 1
    assert route.calls.last.request.url == expected_url
    assert list_sent_keys(route.calls.last.request) == expected_keys


@pytest.mark.parametrize(
    "flags", ["--model openrouter/a/b", "--backend openai --model a/b --base-url http://a.test"]
)
def test_model_name_keeps_its_slashes(cli, route, flags):
    cli(f"run task.yaml {flags} --max-tokens 9")
    body = json.loads(route.calls.last.request.content)
    assert body["model"] == "a/b"
    assert body["max_tokens"] == 9


@pytest.mark.parametrize(
    ("model", "expected_message"),
    [
        ("deepseek/m", "DEEPSEEK_API_KEY"),
        ("meta-llama/m", "META_LLAMA_BASE_URL"),
        ("groq/", "PROVIDER/MODEL"),
    ],
)
def test_unusable_provider_names_the_cause(cli, route, model, expected_message):
    cli(f"run task.yaml --model {model}").assert_input_error(expected_message)
    assert route.call_count == 0


def test_backend_has_the_attributes_of_its_wire_format():
    backend = Provider("anthropic/claude")
    assert backend.model == "claude"
    assert isinstance(backend, harness.BatchBackend)
    assert not isinstance(Provider("gemini/m"), harness.BatchBackend)


@pytest.mark.parametrize(
    ("base_path", "expected_path"),
    [("", "/v1beta"), ("/v1beta/", "/v1beta"), ("/v1", "/v1"), ("/google", "/google/v1beta")],
)
def test_gemini_base_url(base_path, expected_path):
    url = Gemini("models/m", f"http://a.test{base_path}?a=b").build_url(is_streamed=True)
    assert url == f"http://a.test{expected_path}/models/m:streamGenerateContent?a=b&alt=sse"

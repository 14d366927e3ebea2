"""The built-in backends against the conformance suite, and the suite against faulty backends."""

import pytest
import respx
from echo_server import respond_with_echo
from harness.backends.replay import Replay
from harness.backends.simulator import Simulator
from helpers import REFERENCE, to_jsonl, write_file
from wire_formats import WIRE_FORMATS, MockProvider, Turn

import harness
from harness.testing import BackendConformance, ScriptedBackend

SUITE = BackendConformance()
PNG_SIGNATURE = "iVBORw0KGgo"  # in base64


class TestSimulator(BackendConformance):
    prompt = REFERENCE["tariff"]["one_call"]["prompt"]

    @pytest.fixture
    def backend(self):
        return Simulator()

    def break_backend(self, backend):
        backend.context = 10
        yield harness.ContextExceeded


class TestReplay(BackendConformance):
    @pytest.fixture
    def backend(self):
        call = {"name": "get_secret_number", "arguments": {"name": "Ada"}}
        rows = [
            *[{"id": "0", "text": "4", "input_tokens": 3}] * 3,
            {"id": "images", "text": "Red"},
            {"id": "structured_output", "text": '{"sum": 4}'},
            {"id": "tools", "text": "", "tool_calls": [call]},
            {"id": "tools", "text": "7351", "step": 1},
        ]
        return Replay(write_file("replies.jsonl", to_jsonl(rows)))


def generate_expected_turn(request_text):
    """Give the expected answer only if the input that it depends on was sent."""
    if PNG_SIGNATURE in request_text:
        return Turn("Red")
    if "7351" in request_text:
        return Turn("It is 7351.")
    if "get_secret_number" in request_text:
        return Turn(calls=(("get_secret_number", {"name": "Ada"}),))
    return Turn('{"sum": 4}' if '"sum"' in request_text else "4")


class TestHttp(BackendConformance):
    @pytest.fixture(params=WIRE_FORMATS, ids=lambda wire_format: wire_format.name)
    def backend(self, request):
        provider = MockProvider(request.param)
        provider.generate_turn = generate_expected_turn
        with respx.mock:
            respx.post("http://model.test/v1/completions").mock(side_effect=respond_with_echo)
            self.route = respx.post(host="model.test").mock(side_effect=provider)
            yield request.param.backend_type("m", "http://model.test/v1")

    def break_backend(self, backend):
        error_types = {
            429: harness.RateLimited,
            500: harness.Transient,
            400: harness.Rejected,
            403: harness.Blocked,
            401: harness.Fatal,
        }
        self.route.side_effect = None
        for status, error_type in error_types.items():
            self.route.respond(status)
            yield error_type


@pytest.mark.parametrize(
    "test",
    [
        SUITE.test_reply_has_text,
        SUITE.test_usage_is_consistent,
        SUITE.test_image_reaches_the_model,
        SUITE.test_tool_is_called_and_its_result_reaches_the_model,
        SUITE.test_structured_output_follows_the_schema,
        SUITE.test_one_request_gives_several_completions,
        SUITE.test_each_continuation_has_a_log_likelihood,
    ],
)
def test_suite_fails_a_backend_that_violates_the_contract(test):
    reply = harness.Reply(text="", usage=harness.Usage(input=1, cached=2))
    with pytest.raises((AssertionError, ValueError)):
        test(ScriptedBackend([reply]))


def test_suite_fails_a_backend_that_modifies_the_request():
    def clear_messages(request):
        request.messages.clear()
        return "4"

    with pytest.raises(AssertionError, match="modified the request"):
        SUITE.test_request_is_not_modified(clear_messages)


@pytest.mark.parametrize(
    "test",
    [
        SUITE.test_usage_is_consistent,
        SUITE.test_failures_have_the_expected_types,
        SUITE.test_image_reaches_the_model,
    ],
)
def test_suite_skips_what_it_cannot_test(test):
    with pytest.raises(pytest.skip.Exception):
        test(lambda prompt: "4")


def test_suite_does_not_call_a_closed_backend():
    class ClosableBackend(ScriptedBackend):
        async def aclose(self):
            self.script = []

    class Suite(BackendConformance):
        def break_backend(self, backend):
            return [harness.RateLimited, harness.Transient]

    backend = ClosableBackend([harness.RateLimited("429"), harness.Transient("500")])
    Suite().test_failures_have_the_expected_types(backend)
    assert backend.script == []


def test_suite_accepts_log_likelihoods():
    backend = ScriptedBackend([harness.Reply(text="", log_likelihoods=[-0.1, -3])])
    SUITE.test_each_continuation_has_a_log_likelihood(backend)
    assert backend.requests[0].continuations == [" 4", " 5"]

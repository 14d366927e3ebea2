"""For plug-in authors: a scripted backend to test tasks, and a conformance suite for backends."""

import asyncio
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn, Self

import harness
from harness.backend import BackendError, Capability, Fatal, Reply, Request
from harness.client.loading import load_backend
from harness.client.replicas import close_backend
from harness.item import Item
from harness.messages import ImagePart, Message, Prompt, TextPart, ToolCall, ToolSpec, to_messages
from harness.settings import Endpoint
from harness.task import Task

type ScriptEntry = str | Reply | BackendError
type Script = Sequence[ScriptEntry] | Mapping[str, ScriptEntry] | Callable[[Request], ScriptEntry]

_SAMPLE_COUNT = 3
_RED_SQUARE_URI = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAACAAAAAgAQMAAABJtOi3AAAAA1BMVEX/AAAZ"
    "4gk3AAAADElEQVR42mNgGNwAAACgAAGO+7G0AAAAAElFTkSuQmCC"
)
_SECRET_NUMBER = "7351"
_SECRET_NUMBER_TOOL = ToolSpec(
    name="get_secret_number",
    description="Return a person's secret number.",
    parameters={"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]},
)
_SUM_SCHEMA = {
    "type": "object",
    "properties": {"sum": {"type": "integer"}},
    "required": ["sum"],
    "additionalProperties": False,
}


class ScriptedBackend:
    """A backend that answers at once from a script. It declares every capability.

    Args:
        script: A list of entries to use in order, a dict from a substring of the prompt to its
            entry, or a function from the request to an entry. An entry is a text, a `Reply`, or a
            `BackendError` to raise.

    Attributes:
        requests: The requests received so far.
    """

    offline = True
    capabilities = frozenset(Capability)

    def __init__(self, script: Script) -> None:
        self.script = script
        self.requests: list[Request] = []

    async def complete(self, request: Request) -> Reply:
        """Return or raise the script's entry for `request`. Raise `Fatal` if it has none."""
        self.requests.append(request.model_copy())
        entry = self._find_entry(request)
        if isinstance(entry, BackendError):
            raise entry
        return Reply(text=entry) if isinstance(entry, str) else entry

    def _find_entry(self, request: Request) -> ScriptEntry:
        if callable(self.script):
            return self.script(request)
        if isinstance(self.script, Mapping):
            for substring, entry in self.script.items():
                if substring in request.prompt:
                    return entry
        elif len(self.requests) <= len(self.script):
            return self.script[len(self.requests) - 1]
        return Fatal(f"the script has no entry for {request.prompt!r}")


class BackendConformance:
    """Pytest tests of the backend contract.

    Subclass it as `Test...`, and define a fixture `backend`. A test that does not apply to that
    backend is skipped with the reason. The request that tests a capability has the capability's
    name as its `item`.

    Attributes:
        prompt: A prompt that the backend can answer.
    """

    prompt = "What is 2 + 2?"

    def break_backend(self, backend: Any) -> Iterable[type[BackendError]]:
        """Override as a generator: make the next call fail, and yield the expected error type."""
        return ()

    def test_reply_has_text(self, backend: Any) -> None:
        assert _get_reply(backend, self._build_request()).text, "the reply's text is empty"

    def test_usage_is_consistent(self, backend: Any) -> None:
        usage = _get_reply(backend, self._build_request()).usage
        if usage is None:
            _skip_test("the backend reports no usage")
        assert usage.input + usage.output > 0, "unknown usage must be None, not 0"
        assert usage.cached + usage.cache_write <= usage.input, "input must include cached tokens"
        assert usage.reasoning <= usage.output, "output must include reasoning tokens"

    def test_request_is_not_modified(self, backend: Any) -> None:
        request = self._build_request()
        _get_reply(backend, request)
        assert request == self._build_request(), "complete() modified the request"

    def test_concurrent_calls_succeed(self, backend: Any) -> None:
        requests = [self._build_request(sample_index) for sample_index in range(_SAMPLE_COUNT)]
        with _BackendSession(backend) as session:
            results = session.complete_concurrently(requests)
        for result in results:
            assert isinstance(result, Reply), f"complete() gave {result!r}"

    def test_failures_have_the_expected_types(self, backend: Any) -> None:
        failure_count = 0
        with _BackendSession(backend) as session:
            for error_type in self.break_backend(backend):
                (error,) = session.complete_concurrently([self._build_request()])
                assert isinstance(error, error_type), f"expected {error_type}, got {error!r}"
                assert str(error), "the error has no message"
                failure_count += 1
        if not failure_count:
            _skip_test("break_backend yields no failure")

    def test_run_completes(self, backend: Any, tmp_path: Path) -> None:
        items = [Item("0", self.prompt)]

        class SingleItemTask(Task):
            def items(self) -> list[Item]:
                return items

        run_path = tmp_path / "run.db"
        summary = harness.run(
            SingleItemTask(), backend=backend, n=_SAMPLE_COUNT, retries=0, out=run_path
        )
        assert summary.calls == _SAMPLE_COUNT, str(summary)
        assert summary.samples.voted == _SAMPLE_COUNT, str(summary)

    def test_image_reaches_the_model(self, backend: Any) -> None:
        question = TextPart(type="text", text="What is the color of this image?")
        image = ImagePart(type="image", url=_RED_SQUARE_URI)
        prompt = [Message(role="user", content=[question, image])]
        request = _build_capability_request(backend, Capability.IMAGES, prompt)
        text = _get_reply(backend, request).text
        assert "red" in text.lower(), f"expected the color red, got {text!r}"

    def test_tool_is_called_and_its_result_reaches_the_model(self, backend: Any) -> None:
        prompt = "What is Ada's secret number?"
        request = _build_capability_request(backend, Capability.TOOLS, prompt)
        request.tools = [_SECRET_NUMBER_TOOL]
        with _BackendSession(backend) as session:
            reply = session.get_reply(request.model_copy(update={"tool_choice": "required"}))
            assert reply.tool_calls, f"expected a tool call, got {reply!r}"
            results = [_build_tool_result(call) for call in reply.tool_calls]
            request.messages = [*request.messages, reply.to_message(), *results]
            request.step = 1
            text = session.get_reply(request).text
        assert _SECRET_NUMBER in text, f"expected the tool's result {_SECRET_NUMBER}, got {text!r}"

    def test_structured_output_follows_the_schema(self, backend: Any) -> None:
        import jsonschema

        request = _build_capability_request(backend, Capability.STRUCTURED_OUTPUT, self.prompt)
        request.output_schema = _SUM_SCHEMA
        jsonschema.validate(json.loads(_get_reply(backend, request).text), _SUM_SCHEMA)

    def test_one_request_gives_several_completions(self, backend: Any) -> None:
        request = _build_capability_request(backend, Capability.MULTIPLE_CHOICES, self.prompt)
        request.completion_count = _SAMPLE_COUNT
        others = _get_reply(backend, request).other_completions or []
        assert 0 < len(others) < _SAMPLE_COUNT, f"got {len(others) + 1} of {_SAMPLE_COUNT} replies"
        for completion in others:
            assert completion.text, "a completion's text is empty"
            assert completion.usage is None, "only the first completion has the request's usage"

    def test_each_continuation_has_a_log_likelihood(self, backend: Any) -> None:
        request = _build_capability_request(backend, Capability.LOG_LIKELIHOODS, self.prompt)
        request.continuations = [" 4", " 5"]
        values = _get_reply(backend, request).log_likelihoods or []
        assert len(values) == len(request.continuations), f"got the log-likelihoods {values}"
        assert max(values) <= 0, f"a log-likelihood cannot be positive: {values}"

    def _build_request(self, sample_index: int = 0) -> Request:
        messages = to_messages(self.prompt)
        return Request(messages=messages, seed=sample_index, item="0", sample=sample_index)


def _skip_test(reason: str) -> NoReturn:
    import pytest  # `ScriptedBackend` works without it

    pytest.skip(reason)


def _build_capability_request(backend: Any, capability: Capability, prompt: Prompt) -> Request:
    """Return the request that tests `capability`, or skip the test if `backend` lacks it."""
    if capability not in getattr(backend, "capabilities", ()):
        _skip_test(f"the backend does not declare the capability {capability.value!r}")
    return Request(messages=to_messages(prompt), item=capability.value)


def _build_tool_result(call: ToolCall) -> Message:
    assert call["id"], "the tool call has no id"
    assert call["name"] == _SECRET_NUMBER_TOOL["name"], f"unknown tool in {call!r}"
    assert "name" in call["arguments"], f"the argument `name` is missing in {call!r}"
    return Message(role="tool", content=_SECRET_NUMBER, tool_call_id=call["id"])


def _get_reply(backend: Any, request: Request) -> Reply:
    with _BackendSession(backend) as session:
        return session.get_reply(request)


class _BackendSession:
    """Calls a backend on one event loop, and closes it once at the end, as a run does."""

    def __init__(self, backend: Any) -> None:
        self._backend = load_backend(Endpoint(backend=backend))
        self._runner = asyncio.Runner()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        with self._runner:
            self._runner.run(close_backend(self._backend))

    def get_reply(self, request: Request) -> Reply:
        (result,) = self.complete_concurrently([request])
        assert isinstance(result, Reply), f"complete() gave {result!r}"
        return result

    def complete_concurrently(self, requests: list[Request]) -> list[Reply | BaseException]:
        async def gather_results() -> list[Reply | BaseException]:
            calls = map(self._backend.complete, requests)
            return await asyncio.gather(*calls, return_exceptions=True)

        results = self._runner.run(gather_results())
        return [Reply(text=result) if isinstance(result, str) else result for result in results]

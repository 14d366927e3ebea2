import pytest
from helpers import write_task

import harness

PROMPT_SIZES = [400, 9000, 800, 10_000, 12_000, 20_000, 1200, 30_000]


class TruncatingBackend:
    """Answers wrongly if the prompt has more than `context_length` tokens."""

    def __init__(self):
        self.context_length = 2048

    async def complete(self, request):
        token_count = len(request.prompt) // 4
        usage = harness.Usage(input=min(token_count, self.context_length), output=1)
        return harness.Reply(text="4" if token_count <= self.context_length else "5", usage=usage)


@pytest.fixture
def task(clock):
    return write_task([{"q": "x" * size, "a": 4} for size in PROMPT_SIZES])


@pytest.mark.parametrize("concurrency", [1, 8])
def test_truncated_prompts_never_become_a_result(task, concurrency):
    backend = TruncatingBackend()
    with pytest.raises(harness.InputError, match="truncates prompts: it reported 2,048 input"):
        harness.run(task, backend=backend, out="run.db", concurrency=concurrency)
    with pytest.raises(harness.InputError, match="truncates prompts"):
        harness.resume("run.db", backend=backend, max_missing=0.9)
    assert all(item["answer"] != "5" for item in harness.export("run.db"))
    backend.context_length = 100_000
    assert harness.resume("run.db", backend=backend).accuracy == 1


def test_evidence_accumulates_across_resumes(task):
    backend = TruncatingBackend()
    harness.run(task, backend=backend, out="run.db", max_calls=1)
    with pytest.raises(harness.InputError, match="truncates prompts"):
        for max_calls in range(2, len(PROMPT_SIZES) + 1):
            harness.resume("run.db", backend=backend, max_calls=max_calls)


@pytest.mark.parametrize("input_tokens", [1, 10, 100, 500])
def test_small_constant_token_count_is_accepted(task, input_tokens):
    async def generate_reply(prompt):
        return harness.Reply(text="4", usage=harness.Usage(input=input_tokens, output=1))

    assert harness.run(task, backend=generate_reply).accuracy == 1


def test_provider_data_is_no_evidence_of_truncation(clock):
    """A server may not count the reasoning and signatures that it gets back."""

    def get_page() -> str:
        return "word " * 600

    class ReasoningBackend:
        capabilities = ("tools",)

        async def complete(self, request):
            if request.step:
                return harness.Reply(text="4", usage=harness.Usage(input=700, output=1))
            call = {"id": "1", "name": "get_page", "arguments": {}}
            provider_data = {"signature": "x" * 4000 * request.sample}
            return harness.Reply(text="", tool_calls=[call], provider_data=provider_data)

    task = {"data": [{"a": 4}], "prompt": "Sum?", "gold": "{{ a }}", "answer": "number"}
    assert harness.run(task | {"tools": [get_page]}, backend=ReasoningBackend(), n=3).accuracy == 1

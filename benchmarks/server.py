"""A mock OpenAI server on loopback that counts its requests and can inject faults.

Its answer to `What is 3 plus 4?` depends only on the prompt and the seed, and is sometimes wrong.
"""

import asyncio
import json
import random
import re
import subprocess
import sys
import time
import urllib.request
import zlib
from collections import Counter
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

from limiters import LIMITERS

FAULTS = ("reset", "stall", "partial", "500", "503", "error_in_200", "not_json", "no_usage")
_STALL_SECONDS = 30
_PADDING_SENTENCE = "Let me think. "
_PARTIAL_RESPONSE = b'HTTP/1.1 200 OK\r\ncontent-length: 300\r\n\r\n{"choices": ['


@dataclass
class ServerOptions:
    latency: float = 0.0  # seconds per reply
    padding: int = 0  # bytes of text before the answer
    wrong_share: float = 0.3
    slot_count: int | None = None  # requests processed at once; the others are queued
    rate: float | None = None  # requests per second
    limiter: str = "bucket"
    fault_share: float = 0.0
    faults: tuple[str, ...] = FAULTS
    fixed_response: tuple[int, dict] | None = None  # the status and body for every request
    tool_call_count: int = 0  # the replies of a conversation that call a tool, before the answer
    port: int = 0


class RequestHandler:
    """Answers a POST as a chat completion, and a GET with its counters."""

    def __init__(self, options):
        self._options = options
        self._counters = Counter()
        self._reply_counts = Counter()  # by prompt and seed
        self._random = random.Random(0)
        self._limiter = LIMITERS[options.limiter](options.rate) if options.rate else None
        self._slots = asyncio.Semaphore(options.slot_count) if options.slot_count else nullcontext()
        self._in_flight_count = 0

    async def handle_request(self, request):
        from aiohttp import web

        if request.method == "GET":
            repeated_count = self._reply_counts.total() - len(self._reply_counts)
            return web.json_response({**self._counters, "answered_twice": repeated_count})
        request_body = json.loads(await request.read())
        self._in_flight_count += 1
        self._counters["calls"] += 1
        self._counters["max_in_flight"] = max(
            self._counters["max_in_flight"], self._in_flight_count
        )
        try:
            status, body, headers = await self._build_response(request, request_body)
        finally:
            self._in_flight_count -= 1
        if request_body.get("stream") and status == 200 and isinstance(body, dict):
            return web.Response(text=_format_events(body), content_type="text/event-stream")
        text = body if isinstance(body, str) else json.dumps(body)
        return web.Response(
            status=status, text=text, headers=headers, content_type="application/json"
        )

    async def _build_response(self, request, request_body):
        options = self._options
        if options.fixed_response:
            return *options.fixed_response, None
        fault = None
        if self._random.random() < options.fault_share:
            fault = self._random.choice(options.faults)
        if retry_after := self._check_rate_limit(fault):
            self._counters["rate_limited"] += 1
            return 429, {"error": {"code": "rate_limit_exceeded"}}, {"retry-after": retry_after}
        if options.latency:
            async with self._slots:
                await asyncio.sleep(options.latency)

        prompt = request_body["messages"][-1]["content"]
        seed = request_body.get("seed")
        request_hash = zlib.crc32(f"{prompt} {seed}".encode())
        usage = {"prompt_tokens": len(prompt) // 4, "completion_tokens": 5 + request_hash % 11}
        usage["total_tokens"] = sum(usage.values())
        if fault and fault != "no_usage":
            return *await self._inject_fault(fault, request, usage), None
        self._reply_counts[prompt, seed] += 1
        self._counters["replies"] += 1
        body = self._build_completion(prompt, request_hash)
        tool_result_count = sum(message["role"] == "tool" for message in request_body["messages"])
        if tool_result_count < options.tool_call_count:
            body["choices"] = [_build_tool_call_choice(f"call_{tool_result_count}", prompt)]
        if not fault:
            self._add_usage(body, usage)
        return 200, body, None

    def _check_rate_limit(self, fault):
        """Return the value of the Retry-After header, or None if the request is accepted."""
        if fault == "429":
            return "0.01"
        if self._limiter and (delay := self._limiter.try_acquire(time.monotonic())):
            return str(int(delay) + 1)
        return None

    def _build_completion(self, prompt, request_hash):
        answer = sum(map(int, re.findall(r"\d+", prompt)))
        if request_hash // 3 % 1000 < self._options.wrong_share * 1000:
            answer += 1 + request_hash % 3
        padding = _PADDING_SENTENCE * (self._options.padding // len(_PADDING_SENTENCE))
        message = {"role": "assistant", "content": f"{padding}{answer}"}
        return {
            "id": "1",
            "object": "chat.completion",
            "created": 0,
            "model": "mock",
            "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
        }

    def _add_usage(self, body, usage):
        self._counters.update(input=usage["prompt_tokens"], output=usage["completion_tokens"])
        body["usage"] = usage

    async def _inject_fault(self, fault, request, usage):
        self._counters["faults"] += 1
        if fault == "error_in_200":
            body = {"error": {"code": 502, "message": "upstream"}}
            self._add_usage(body, usage)
            return 200, body
        if fault == "not_json":
            return 200, "<html>not JSON</html>"
        if fault == "stall":
            await asyncio.sleep(_STALL_SECONDS)
        if fault == "partial":
            request.transport.write(_PARTIAL_RESPONSE)
        if fault in ("reset", "partial") and request.transport:
            request.transport.abort()
        status = int(fault) if fault.isdecimal() else 500
        return status, {"error": {"message": "injected fault"}}


def _build_tool_call_choice(call_id, prompt):
    """Return a call of `add_numbers` whose result is the sum of the numbers in `prompt`."""
    left, *others = map(int, re.findall(r"\d+", prompt))
    arguments = json.dumps({"left": left, "right": sum(others)})
    function = {"name": "add_numbers", "arguments": arguments}
    tool_call = {"id": call_id, "type": "function", "function": function}
    message = {"role": "assistant", "content": None, "tool_calls": [tool_call]}
    return {"index": 0, "finish_reason": "tool_calls", "message": message}


def _format_events(body):
    """Return a completion as server-sent events, with one word of its text in each."""
    words = re.findall(r"\S+\s*", body["choices"][0]["message"]["content"])
    chunks = [{"choices": [{"index": 0, "delta": {"content": word}}]} for word in words]
    chunks.append(body | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]})
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"


async def serve_requests(options):
    from aiohttp import web

    handler = RequestHandler(options).handle_request
    server = web.Server(handler, access_log=None, handler_cancellation=True)
    listener = await asyncio.get_running_loop().create_server(
        server, "127.0.0.1", options.port, backlog=2048
    )
    print(listener.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)  # returns when the parent process exits


@dataclass
class ServerProcess:
    process: subprocess.Popen
    port: int

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    @property
    def flags(self):
        return ["--backend", "openai", "--model", "mock", "--base-url", self.url]

    @property
    def settings(self):
        return {"backend": "openai", "model": "mock", "base_url": self.url}

    def fetch_counters(self):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(self.url) as response:
            return Counter(json.load(response))


@contextmanager
def mock_server(**options):
    """Run the server in its own process, so that its CPU time is not counted as the client's."""
    command = [sys.executable, __file__, json.dumps(options)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process:
        try:
            yield ServerProcess(process, int(process.stdout.readline()))
        finally:
            process.kill()


def write_sums(directory, item_count):
    """Write a task of additions that the server can answer, and return its path."""
    lines = []
    for index in range(item_count):
        addend = index * 7 % 100
        row = {"question": f"What is {index} plus {addend}?", "answer": index + addend}
        lines.append(json.dumps(row) + "\n")
    (directory / "sums.jsonl").write_text("".join(lines))
    task_path = directory / "sums.yaml"
    task_path.write_text(
        'data: sums.jsonl\nprompt: "{{ question }}"\ngold: "{{ answer }}"\nanswer: number\n'
    )
    return task_path


if __name__ == "__main__":
    asyncio.run(serve_requests(ServerOptions(**json.loads(sys.argv[1]))))

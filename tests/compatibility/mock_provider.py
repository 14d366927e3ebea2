"""A deterministic OpenAI-compatible provider for respx, shared by the generator and the tests."""

import hashlib
import json
import re
import time

import httpx

BASE_URL = "http://provider.invalid/v1"
BATCH_ID = "batch-1"
_USAGE = {"prompt_tokens": 20, "completion_tokens": 7}
_CONTEXT_ERROR = {
    "code": "context_length_exceeded",
    "message": "This model's maximum context length is 16 tokens.",
}


def hash_request(body):
    """Identify a paid call by its model, messages and seed."""
    identity = json.dumps([body["model"], body["messages"], body.get("seed")], sort_keys=True)
    return hashlib.sha256(identity.encode()).hexdigest()[:12]


def generate_text(body):
    """Return a verdict for a judge's prompt, and otherwise the sum of the prompt's numbers.

    Markers in the prompt select the behaviour. `[noisy]` adds 1 for every third seed,
    `[wrong]` always adds 1, and `[unjudged]` makes the judge's verdict unreadable.
    """
    prompt = body["messages"][-1]["content"]
    is_third_seed = body["seed"] % 3 == 0
    if body["model"] == "judge":
        if "[unjudged]" in prompt:
            return "I cannot grade this reply."
        return "VERDICT: FAIL" if "[wrong]" in prompt else "VERDICT: PASS"
    total = sum(int(number) for number in re.findall(r"\d+", prompt))
    if "[wrong]" in prompt or ("[noisy]" in prompt and is_third_seed):
        total += 1
    marker = " [unjudged]" if "[sometimes]" in prompt and is_third_seed else ""
    return f"Reply to seed {body['seed']}{marker}.\nAnswer: {total}"


class MockProvider:
    """Chat completions and one batch.

    Attributes:
        has_outage: Whether `[fail]` prompts and requests for a batch's state get HTTP 500.
        loses_batch_id: Whether creating a batch succeeds but its response is HTTP 500.
        batch: The metadata and the lines of the submitted batch, or None.
        billed_requests: The hash of each request that was billed, in order.
    """

    def __init__(self, *, has_outage=False, loses_batch_id=False, batch=None):
        self.has_outage = has_outage
        self.loses_batch_id = loses_batch_id
        self.batch = batch
        self.billed_requests = []
        self._uploaded_lines = []

    def __call__(self, request):
        match request.method, request.url.path.removeprefix("/v1"):
            case "POST", "/chat/completions":
                return self._complete_chat(json.loads(request.read()))
            case "POST", "/files":
                lines = request.read().splitlines()
                self._uploaded_lines = [json.loads(line) for line in lines if line[:1] == b"{"]
                return httpx.Response(200, json={"id": "input-file"})
            case "POST", "/batches":
                return self._create_batch(json.loads(request.read()))
            case "GET", _ if self.has_outage:
                return httpx.Response(500, json={"error": {"message": "internal error"}})
            case "GET", "/batches":
                return httpx.Response(200, json={"data": [self._describe_batch()]})
            case "GET", path if path == f"/batches/{BATCH_ID}":
                return httpx.Response(200, json=self._describe_batch())
            case "GET", "/files/output-file/content":
                return httpx.Response(200, text=self._format_batch_results())
        return httpx.Response(404, json={"error": {"message": f"no route for {request.url}"}})

    def _complete_chat(self, body):
        prompt = body["messages"][-1]["content"]
        if "[refuse]" in prompt:
            return httpx.Response(400, json={"error": _CONTEXT_ERROR})
        if "[fail]" in prompt and self.has_outage:
            return httpx.Response(500, json={"error": {"message": "internal error"}})
        self.billed_requests.append(hash_request(body))
        return httpx.Response(200, json=_build_completion(body))

    def _create_batch(self, body):
        self.batch = {"metadata": body["metadata"], "lines": self._uploaded_lines}
        self.billed_requests += [hash_request(line["body"]) for line in self._uploaded_lines]
        if self.loses_batch_id:
            return httpx.Response(500, json={"error": {"message": "internal error"}})
        return httpx.Response(200, json={"id": BATCH_ID})

    def _describe_batch(self):
        return {
            "id": BATCH_ID,
            "status": "completed",
            "output_file_id": "output-file",
            "metadata": self.batch["metadata"],
            "created_at": time.time(),
        }

    def _format_batch_results(self):
        results = []
        for line in self.batch["lines"]:
            response = {"status_code": 200, "body": _build_completion(line["body"])}
            results.append(json.dumps({"custom_id": line["custom_id"], "response": response}))
        return "\n".join(results) + "\n"


def _build_completion(body):
    is_truncated = "[truncate]" in body["messages"][-1]["content"]
    choice = {
        "finish_reason": "length" if is_truncated else "stop",
        "message": {"role": "assistant", "content": generate_text(body)},
    }
    return {"choices": [choice], "usage": _USAGE}

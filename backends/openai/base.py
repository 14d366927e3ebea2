"""What chat completions and the Responses API share: input limits and the batch API."""

import json
import re
from collections.abc import Mapping
from operator import itemgetter
from typing import Any

from harness import BackendError, Fatal, RateLimited, Reply, Request, Usage

from ..http.backend import HttpBackend
from ..http.batch_api import build_cancellation_error
from ..http.images import COMMON_MEDIA_TYPES, MEGABYTE, ImageLimits
from ..http.strict_schemas import (
    Schema,
    find_openai_violations,
    isolate_references,
    raise_schema_violation,
)
from ..tool_calls import check_tool_names

OPENAI_BASE_URL = "https://api.openai.com/v1"

# The name of a model that only OpenAI serves, also through Azure or a gateway.
_OPENAI_MODEL_PATTERN = re.compile(r"(^|/)(gpt-\d|o\d)")
_MAX_TOOL_NAME_LENGTH = 64
_FINAL_BATCH_STATUSES = ("completed", "failed", "expired", "cancelled")
_QUEUE_LIMIT_CODES = ("token_limit_exceeded", "request_limit_exceeded")


class OpenAIBase(HttpBackend):
    """The base class of both backends. `HttpBackend` describes the arguments."""

    batch_endpoint: str
    image_limits = ImageLimits(COMMON_MEDIA_TYPES, max_count=1500, max_total_bytes=512 * MEGABYTE)

    def check_request(self, request: Request) -> None:
        super().check_request(request)
        # Compatible servers such as vLLM accept names and schemas that OpenAI refuses.
        if self.address == OPENAI_BASE_URL or _OPENAI_MODEL_PATTERN.search(self.model):
            check_tool_names(request, _MAX_TOOL_NAME_LENGTH)
            if request.output_schema:
                raise_schema_violation(find_openai_violations(request.output_schema), "OpenAI")

    async def submit(self, requests: Mapping[str, Request], tag: str) -> str:
        lines = [self._format_batch_line(key, request) for key, request in requests.items()]
        content = "".join(lines).encode()
        batch = {
            "input_file_id": await self.batch_api.upload_file("/files", f"{tag}.jsonl", content),
            "endpoint": self.batch_endpoint,
            "completion_window": "24h",
            "metadata": {"harness": tag},
        }
        return await self.batch_api.create_object("/batches", batch)

    async def find(self, tag: str, size: int, since: float) -> list[str]:
        get_creation_time = itemgetter("created_at")
        batches = await self.batch_api.list_batches("/batches", "after", get_creation_time, since)
        return [
            batch["id"] for batch in batches if (batch.get("metadata") or {}).get("harness") == tag
        ]

    async def collect(self, batch: str) -> Mapping[str, Reply | BackendError] | None:
        state = await self.batch_api.fetch_json(f"/batches/{batch}")
        if state["status"] not in _FINAL_BATCH_STATUSES:
            return None
        results: dict[str, Reply | BackendError] = {}
        if state["status"] == "failed":
            results[""] = self.server.redact_error(_parse_batch_failure(state))
        elif state["status"] == "cancelled":
            results[""] = build_cancellation_error(batch)
        for file_id in filter(None, (state.get("output_file_id"), state.get("error_file_id"))):
            for line in await self.batch_api.fetch_json_lines(f"/files/{file_id}/content"):
                if response := line.get("response"):
                    result = self.parse_batch_line(response["status_code"], response["body"])
                else:
                    result = results.get("") or self.parse_batch_line(None, line)
                results[line["custom_id"]] = result
        return results

    def _format_batch_line(self, key: str, request: Request) -> str:
        body = self.build_request_body(request)
        line = {"custom_id": key, "method": "POST", "url": self.batch_endpoint, "body": body}
        return json.dumps(line) + "\n"


def build_schema_format(schema: Schema) -> dict[str, Any]:
    """Return the fields that request structured output, in strict mode if `schema` allows it."""
    if any(find_openai_violations(schema)):
        return {"name": "output", "schema": schema, "strict": False}
    return {"name": "output", "schema": isolate_references(schema), "strict": True}


def _parse_batch_failure(state: Mapping[str, Any]) -> BackendError:
    causes = (state.get("errors") or {}).get("data") or [{}]
    description = str(causes[0].get("message"))
    is_queue_full = causes[0].get("code") in _QUEUE_LIMIT_CODES or "enqueued" in description.lower()
    error_type = RateLimited if is_queue_full else Fatal
    return error_type(f"the batch failed: {description}", Usage())

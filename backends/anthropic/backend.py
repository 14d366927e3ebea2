"""Anthropic's Messages API and its batches."""

from collections.abc import Mapping
from datetime import datetime
from http import HTTPStatus
from typing import Any

from harness import BackendError, Reply, Request, ToolSpec, Transient, Usage

from ..http.backend import HttpBackend
from ..http.batch_api import build_cancellation_error
from ..http.finish_reasons import raise_if_aborted, raise_if_filtered
from ..http.images import COMMON_MEDIA_TYPES, MEGABYTE, ImageLimits
from ..http.json_body import get_string
from ..http.server import Vendor
from ..http.strict_schemas import find_anthropic_violations, raise_schema_violation
from ..tool_calls import check_tool_names
from .content import format_conversation, parse_content
from .stream import MessageStreamAssembler

_BATCHES_PATH = "/v1/messages/batches"
_MAX_TOOL_NAME_LENGTH = 128
# Anthropic expects a longer reply to take over 10 minutes, for which it requires streaming.
_MAX_UNSTREAMED_TOKENS = 21_333
_TOOL_CHOICE_TYPES = {"auto": "auto", "none": "none", "required": "any"}
# A refusal that precedes all output is free, except in these values of `stop_details.category`.
_BILLED_REFUSAL_CATEGORIES = ("bio", "frontier_llm", "reasoning_extraction")


class Anthropic(HttpBackend):
    """The Messages API. `HttpBackend` describes the arguments."""

    vendor = Vendor(
        "https://api.anthropic.com",
        "/v1/messages",
        "ANTHROPIC",
        key_header="x-api-key",
        key_format="{}",
        # The last API version that accepts `temperature`. `--header` can select a newer one.
        headers={"anthropic-version": "2023-06-01"},
    )
    image_limits = ImageLimits(
        COMMON_MEDIA_TYPES,
        max_count=600,
        max_total_bytes=32 * MEGABYTE,
        max_image_bytes=10 * MEGABYTE,
        max_side_pixels=8000,
    )
    assembler_type = MessageStreamAssembler
    warms_cache_first = True
    optional_fields = ("cache_control",)
    max_tokens = 4096  # the API requires an output limit
    batch_retention_days = 29

    def check_request(self, request: Request) -> None:
        super().check_request(request)
        check_tool_names(request, _MAX_TOOL_NAME_LENGTH)
        if request.output_schema:
            raise_schema_violation(find_anthropic_violations(request.output_schema), "Anthropic")

    def should_stream(self, request: Request) -> bool:
        return self.stream or (request.max_tokens or 0) > _MAX_UNSTREAMED_TOKENS

    def build_request_fields(self, request: Request) -> dict[str, Any]:
        cached_indices = self._select_cache_breakpoints(request)
        system_blocks, messages = format_conversation(request.messages, cached_indices)
        output_config: dict[str, Any] = {}
        if request.reasoning_effort:
            output_config["effort"] = request.reasoning_effort
        if request.output_schema:
            output_config["format"] = {"type": "json_schema", "schema": request.output_schema}
        fields = {
            "model": self.model,
            "system": system_blocks or None,
            "messages": messages,
            "max_tokens": request.max_tokens or self.max_tokens,
            "temperature": request.temperature,
            "output_config": output_config or None,
        }
        if request.tools:
            fields["tools"] = [_format_tool(tool) for tool in request.tools]
            fields["tool_choice"] = _format_tool_choice(request.tool_choice)
        return fields

    def _select_cache_breakpoints(self, request: Request) -> tuple[int, ...]:
        """Return the indices of the messages that end a prefix which other requests share."""
        if "cache_control" in self.refused_fields:
            return ()
        last_index = len(request.messages) - 1
        if request.messages and request.messages[-1]["role"] == "tool":
            return (last_index,)  # the next step of the tool loop starts with these messages
        # Items share everything before the last message; an item's samples share that one too.
        if request.repeated:
            return (last_index - 1, last_index)
        return (last_index - 1,)

    def parse_usage(self, body: Any) -> Usage:
        if _is_free_refusal(body):
            return Usage()
        usage = body["usage"]
        cache_read_tokens = usage.get("cache_read_input_tokens") or 0
        cache_write_tokens = usage.get("cache_creation_input_tokens") or 0
        output_details = usage.get("output_tokens_details") or {}
        return Usage(
            input=usage["input_tokens"] + cache_read_tokens + cache_write_tokens,
            output=usage["output_tokens"],
            cached=cache_read_tokens,
            cache_write=cache_write_tokens,
            reasoning=output_details.get("thinking_tokens") or 0,
            service_tier=get_string(usage, "service_tier"),
            speed=get_string(usage, "speed"),
        )

    def parse_reply(self, body: Any) -> Reply:
        stop_reason = get_string(body, "stop_reason")
        raise_if_filtered(stop_reason)
        raise_if_aborted(stop_reason)
        return parse_content(body["content"], stop_reason)

    async def submit(self, requests: Mapping[str, Request], tag: str) -> str:
        lines = [
            {"custom_id": key, "params": self.build_request_body(request)}
            for key, request in requests.items()
        ]
        return await self.batch_api.create_object(_BATCHES_PATH, {"requests": lines})

    async def find(self, tag: str, size: int, since: float) -> list[str]:
        """Return every recent batch of `size` requests, because this API stores no tag."""
        batches = await self.batch_api.list_batches(
            _BATCHES_PATH, "after_id", _parse_creation_time, since
        )
        return [batch["id"] for batch in batches if sum(batch["request_counts"].values()) == size]

    async def collect(self, batch: str) -> Mapping[str, Reply | BackendError] | None:
        state = await self.batch_api.fetch_json(f"{_BATCHES_PATH}/{batch}")
        if state["processing_status"] != "ended":
            return None
        # `results_url` is not used: the key is never sent to an address from a response.
        lines = await self.batch_api.fetch_json_lines(f"{_BATCHES_PATH}/{batch}/results")
        results = {line["custom_id"]: self._parse_result(batch, line["result"]) for line in lines}
        if any(line["result"]["type"] == "canceled" for line in lines):
            results[""] = build_cancellation_error(batch)
        return results

    def _parse_result(self, batch_id: str, result: Any) -> Reply | BackendError:
        match result["type"]:
            case "succeeded":
                return self.parse_batch_line(HTTPStatus.OK, result["message"])
            case "errored":
                return self.parse_batch_line(None, result["error"])
            case "canceled":
                return build_cancellation_error(batch_id)
            case result_type:
                return Transient(
                    f"the batch request ended with the result {result_type!r}", Usage()
                )


def _format_tool(tool: ToolSpec) -> dict[str, Any]:
    return {
        "name": tool["name"],
        "description": tool["description"],
        "input_schema": tool["parameters"],
    }


def _format_tool_choice(tool_choice: str | None) -> dict[str, str] | None:
    if tool_choice in _TOOL_CHOICE_TYPES:
        return {"type": _TOOL_CHOICE_TYPES[tool_choice]}
    return {"type": "tool", "name": tool_choice} if tool_choice else None


def _is_free_refusal(body: Any) -> bool:
    if body.get("stop_reason") != "refusal" or body.get("content"):
        return False
    return (body.get("stop_details") or {}).get("category") not in _BILLED_REFUSAL_CATEGORIES


def _parse_creation_time(batch: Any) -> float:
    return datetime.fromisoformat(batch["created_at"]).timestamp()

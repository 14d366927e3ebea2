"""Gemini's generateContent API."""

import re
from typing import Any
from urllib.parse import quote

import httpx

from harness import Capability, Fatal, Refused, Rejected, Reply, Request, ToolSpec, Transient, Usage

from ..http.backend import HttpBackend
from ..http.choices import parse_choices
from ..http.finish_reasons import raise_if_aborted, raise_if_filtered
from ..http.images import MEGABYTE, ImageLimits
from ..http.json_body import get_string, remove_unset_fields
from ..http.server import Vendor
from .content import build_malformed_call_reply, format_conversation, parse_parts
from .stream import ContentStreamAssembler, get_block_reason

_DEFAULT_VERSION_PATH = "/v1beta"
_VERSION_PATH_PATTERN = re.compile(r"/v\d")
_MAX_CANDIDATE_COUNT = 8
_MEDIA_TYPES = ("image/png", "image/jpeg", "image/webp", "image/gif", "image/heic", "image/heif")
_FUNCTION_CALLING_MODES = {"auto": "AUTO", "none": "NONE", "required": "ANY"}
_ERROR_TYPES_BY_FINISH_REASON = {
    "PUP_LIMITED_DISABLED": Fatal,  # the account is restricted
    "MISSING_THOUGHT_SIGNATURE": Rejected,
    "OTHER": Transient,
}
_INVALID_CALL_REASONS = ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS")


class Gemini(HttpBackend):
    """The generateContent API. `HttpBackend` describes the arguments."""

    vendor = Vendor(
        "https://generativelanguage.googleapis.com",
        f"{_DEFAULT_VERSION_PATH}/models",
        "GEMINI",
        key_header="x-goog-api-key",
        key_format="{}",
    )
    image_limits = ImageLimits(_MEDIA_TYPES, max_count=3600, max_total_bytes=20 * MEGABYTE)
    assembler_type = ContentStreamAssembler
    capabilities = HttpBackend.capabilities | {Capability.MULTIPLE_CHOICES}
    reserved_fields = (
        *HttpBackend.reserved_fields,
        "contents",
        "generation_config",  # the API's other spelling, which would not be merged
        "generationConfig.candidateCount",
        "generationConfig.candidate_count",
        "generationConfig.maxOutputTokens",
        "generationConfig.max_output_tokens",
        "generationConfig.seed",
    )
    optional_fields = ("seed",)
    choice_count_field = "candidateCount"

    def build_url(self, is_streamed: bool) -> httpx.URL:
        has_version = _VERSION_PATH_PATTERN.search(httpx.URL(self.address).path)
        version_path = "" if has_version else _DEFAULT_VERSION_PATH
        model_path = f"{version_path}/models/{quote(self.model.removeprefix('models/'), safe='')}"
        if is_streamed:
            return self.server.build_url(f"{model_path}:streamGenerateContent", alt="sse")
        return self.server.build_url(f"{model_path}:generateContent")

    def build_stream_fields(self) -> dict[str, Any]:
        return {}  # the URL requests the stream

    def get_choice_count(self, request: Request) -> int:
        if self.stream:
            return 1  # the API does not stream several candidates
        return min(super().get_choice_count(request), _MAX_CANDIDATE_COUNT)

    def build_request_fields(self, request: Request) -> dict[str, Any]:
        system_parts, contents = format_conversation(request.messages)
        fields: dict[str, Any] = {
            "systemInstruction": {"parts": system_parts} if system_parts else None,
            "contents": contents,
            "generationConfig": self._build_generation_config(request) or None,
        }
        if request.tools:
            fields["tools"] = [{"functionDeclarations": list(map(_format_tool, request.tools))}]
            fields["toolConfig"] = _format_tool_choice(request.tool_choice)
        return fields

    def _build_generation_config(self, request: Request) -> dict[str, Any]:
        choice_count = self.get_choice_count(request)
        config = {
            "seed": None if "seed" in self.refused_fields else request.seed,
            "temperature": request.temperature,
            "maxOutputTokens": request.max_tokens,
            "candidateCount": choice_count if choice_count > 1 else None,
            "thinkingConfig": _format_reasoning_effort(request.reasoning_effort),
            "responseMimeType": "application/json" if request.output_schema else None,
            "responseJsonSchema": request.output_schema,
        }
        return remove_unset_fields(config)

    def parse_usage(self, body: Any) -> Usage:
        usage = body["usageMetadata"]
        reasoning_tokens = usage.get("thoughtsTokenCount") or 0
        return Usage(
            input=usage["promptTokenCount"] + (usage.get("toolUsePromptTokenCount") or 0),
            output=(usage.get("candidatesTokenCount") or 0) + reasoning_tokens,
            cached=usage.get("cachedContentTokenCount") or 0,
            reasoning=reasoning_tokens,
        )

    def parse_reply(self, body: Any) -> Reply:
        if block_reason := get_block_reason(body):
            raise Refused(f"the provider blocked the prompt (block reason {block_reason!r})")
        return parse_choices(body["candidates"], _parse_candidate)


def _parse_candidate(candidate: Any) -> Reply:
    finish_reason = get_string(candidate, "finishReason")
    finish_message = get_string(candidate, "finishMessage") or f"finish reason {finish_reason!r}"
    if finish_reason in _INVALID_CALL_REASONS:
        return build_malformed_call_reply(finish_reason, finish_message)
    if finish_reason in _ERROR_TYPES_BY_FINISH_REASON:
        error_type = _ERROR_TYPES_BY_FINISH_REASON[finish_reason]
        raise error_type(f"the server aborted the reply ({finish_message})")
    raise_if_filtered(finish_reason)
    raise_if_aborted(finish_reason)
    parts = (candidate.get("content") or {}).get("parts") or []
    return parse_parts(parts, finish_reason)


def _format_tool(tool: ToolSpec) -> dict[str, Any]:
    return {
        "name": tool["name"],
        "description": tool["description"],
        "parametersJsonSchema": tool["parameters"],
    }


def _format_tool_choice(tool_choice: str | None) -> dict[str, Any] | None:
    if tool_choice is None:
        return None
    if tool_choice in _FUNCTION_CALLING_MODES:
        return {"functionCallingConfig": {"mode": _FUNCTION_CALLING_MODES[tool_choice]}}
    return {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": [tool_choice]}}


def _format_reasoning_effort(effort: str | None) -> dict[str, Any] | None:
    if effort == "none":
        return {"thinkingBudget": 0}
    return {"thinkingLevel": effort.upper()} if effort else None

"""OpenAI's chat completions, and every server that is compatible with them."""

import math
from collections.abc import Mapping
from functools import partial
from http import HTTPStatus
from typing import Any

from harness import (
    Capability,
    Fatal,
    ImagePart,
    InputError,
    Message,
    Refused,
    Rejected,
    Reply,
    Request,
    TextPart,
    ToolCall,
    Transient,
    Usage,
    list_images,
)

from ..http.choices import parse_choices
from ..http.errors import ErrorResponse
from ..http.finish_reasons import is_truncation, raise_if_aborted, raise_if_filtered
from ..http.json_body import get_string, join_parts
from ..http.server import Vendor
from ..tool_calls import TOOL_CHOICE_MODES, build_tool_call, format_arguments
from .base import OPENAI_BASE_URL, OpenAIBase, build_schema_format
from .chat_stream import ChatStreamAssembler
from .echo import ECHO_PATH, ECHO_REQUIREMENT, build_echo_fields, parse_echo_reply

_PROVIDER_DATA_KEY = "chat"
# DeepSeek, OpenRouter and Gemini need these fields of a turn with tool calls back.
_REPLAYED_FIELDS = ("reasoning_content", "reasoning_details", "extra_content")


class OpenAI(OpenAIBase):
    """The chat completions API. `HttpBackend` describes the arguments."""

    vendor = Vendor(OPENAI_BASE_URL, "/chat/completions", "OPENAI")
    batch_endpoint = "/v1/chat/completions"
    assembler_type = ChatStreamAssembler
    capabilities = OpenAIBase.capabilities | {
        Capability.MULTIPLE_CHOICES,
        Capability.LOG_LIKELIHOODS,
    }
    optional_fields = ("seed", "max_tokens", "stream_options")
    choice_count_field = "n"

    async def complete(self, request: Request) -> Reply:
        if not request.continuations:
            return await super().complete(request)
        fields = build_echo_fields(request, self.model)
        try:
            parse_reply = partial(parse_echo_reply, fields["prompt"])
            return await self.post_fields(ECHO_PATH, fields, parse_reply)
        except (Rejected, Fatal) as error:
            raise Fatal(f"{error} ({ECHO_REQUIREMENT})", error.usage) from None

    async def submit(self, requests: Mapping[str, Request], tag: str) -> str:
        if any(request.continuations for request in requests.values()):
            raise Fatal("--batch cannot request log-likelihoods", Usage())
        return await super().submit(requests, tag)

    def check_request(self, request: Request) -> None:
        super().check_request(request)
        if request.continuations and list_images(request.messages):
            raise InputError("a request for log-likelihoods cannot contain images")

    def build_request_fields(self, request: Request) -> dict[str, Any]:
        # OpenAI refuses `max_tokens`. Ollama ignores `max_completion_tokens` and sets no limit.
        limit_field = "max_tokens"
        if self.address == OPENAI_BASE_URL or limit_field in self.refused_fields:
            limit_field = "max_completion_tokens"
        choice_count = self.get_choice_count(request)
        fields: dict[str, Any] = {
            "model": self.model,
            "messages": [_format_message(message) for message in request.messages],
            "seed": None if "seed" in self.refused_fields else request.seed,
            "temperature": request.temperature,
            limit_field: request.max_tokens,
            "reasoning_effort": request.reasoning_effort,
            "n": choice_count if choice_count > 1 else None,
        }
        if request.tools:
            fields["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
            fields["tool_choice"] = _format_tool_choice(request.tool_choice)
        if request.output_schema:
            schema_format = build_schema_format(request.output_schema)
            fields["response_format"] = {"type": "json_schema", "json_schema": schema_format}
        return fields

    def build_stream_fields(self) -> dict[str, Any]:
        if "stream_options" in self.refused_fields:
            return {"stream": True}
        return {"stream": True, "stream_options": {"include_usage": True}}

    def describe_adjustment(self, field: str, error_description: str) -> str | None:
        warning = super().describe_adjustment(field, error_description)
        if field != "max_tokens" or warning is None:
            return warning
        if "max_completion_tokens" in error_description and "support" in error_description.lower():
            return "the server refuses `max_tokens`, so later calls send `max_completion_tokens`"
        return None

    def parse_usage(self, body: Any) -> Usage | None:
        if "timings" in body and len(body["choices"]) > 1:
            return None  # llama.cpp, which adds `timings`, counts only one of the choices
        usage = body["usage"]
        input_tokens = usage["prompt_tokens"]
        completion_tokens = usage["completion_tokens"]
        input_details = usage.get("prompt_tokens_details") or {}
        output_details = usage.get("completion_tokens_details") or {}
        # Gemini counts reasoning tokens only in `total_tokens`.
        output_tokens = max(completion_tokens, (usage.get("total_tokens") or 0) - input_tokens)
        reasoning_tokens = output_details.get("reasoning_tokens") or usage.get("reasoning_tokens")
        return Usage(
            input=input_tokens,
            output=output_tokens,
            cached=input_details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0,
            cache_write=input_details.get("cache_write_tokens") or 0,
            reasoning=reasoning_tokens or output_tokens - completion_tokens,
            cost_usd=_parse_cost(usage),
            service_tier=get_string(body, "service_tier"),
        )

    def parse_reply(self, body: Any) -> Reply:
        parse_choice = partial(self._parse_choice, has_usage=bool(body.get("usage")))
        return parse_choices(body["choices"], parse_choice)

    def _parse_choice(self, choice: Any, has_usage: bool) -> Reply:
        finish_reason = get_string(choice, "finish_reason")
        # OpenRouter can report an upstream filter as "stop" or "error".
        raise_if_filtered(get_string(choice, "native_finish_reason"))
        raise_if_filtered(finish_reason)
        if choice.get("error"):
            response = ErrorResponse(HTTPStatus.OK, choice, headers={})
            raise response.to_backend_error(self.server.key_hint)
        raise_if_aborted(finish_reason)

        message = choice["message"]
        if refusal := _extract_refusal(message):
            raise Refused(f"the model refused: {refusal}")
        reasoning = get_string(message, "reasoning_content") or get_string(message, "reasoning")
        content = message.get("content")
        has_output = content is not None or reasoning or message.get("tool_calls")
        if not (has_output or has_usage or is_truncation(finish_reason)):
            raise Transient("the server's response has null content and no usage")
        text = join_parts(content, "text") if isinstance(content, list) else content or ""
        reply = Reply(text=text, reasoning=reasoning, finish_reason=finish_reason)
        if raw_calls := message.get("tool_calls"):
            reply.tool_calls = [_parse_tool_call(*entry) for entry in enumerate(raw_calls)]
            reply.provider_data = _extract_provider_data(message, reply.tool_calls)
        return reply


def _format_message(message: Message) -> dict[str, Any]:
    content = message["content"]
    formatted: dict[str, Any] = {
        "role": message["role"],
        "content": content if isinstance(content, str) else list(map(_format_part, content)),
    }
    if "tool_call_id" in message:
        formatted["tool_call_id"] = message["tool_call_id"]
    if calls := message.get("tool_calls"):
        formatted["content"] = formatted["content"] or None
        formatted["tool_calls"] = [_format_tool_call(call) for call in calls]
        formatted |= message.get("provider_data", {}).get(_PROVIDER_DATA_KEY, {})
    return formatted


def _format_part(part: TextPart | ImagePart) -> Mapping[str, Any]:
    if part["type"] == "text":
        return part
    return {"type": "image_url", "image_url": {"url": part["url"]}}


def _format_tool_choice(tool_choice: str | None) -> Any:
    if tool_choice is None or tool_choice in TOOL_CHOICE_MODES:
        return tool_choice
    return {"type": "function", "function": {"name": tool_choice}}


def _format_tool_call(call: ToolCall) -> dict[str, Any]:
    function = {"name": call["name"], "arguments": format_arguments(call)}
    return {"id": call["id"], "type": "function", "function": function}


def _parse_tool_call(index: int, raw_call: Any) -> ToolCall:
    function = raw_call["function"]
    name = get_string(function, "name") or ""
    return build_tool_call(index, get_string(raw_call, "id"), name, function.get("arguments"))


def _extract_provider_data(message: Any, calls: list[ToolCall]) -> dict[str, Any] | None:
    """Return the fields of `message` that `_format_message` cannot derive from the reply."""
    fields = {name: message[name] for name in _REPLAYED_FIELDS if message.get(name) is not None}
    replayed_calls = list(map(_restore_tool_call, calls, message["tool_calls"], strict=True))
    if replayed_calls != list(map(_format_tool_call, calls)):
        fields["tool_calls"] = replayed_calls
    return {_PROVIDER_DATA_KEY: fields} if fields else None


def _restore_tool_call(call: ToolCall, raw_call: Any) -> dict[str, Any]:
    restored = _format_tool_call(call)
    raw_arguments = get_string(raw_call["function"], "arguments")
    # llama.cpp and vLLM refuse a conversation that contains malformed arguments.
    if raw_arguments and "parse_error" not in call:
        restored["function"]["arguments"] = raw_arguments
    if extra_content := raw_call.get("extra_content"):
        restored["extra_content"] = extra_content
    return restored


def _parse_cost(usage: Mapping[str, Any]) -> float | None:
    """Return OpenRouter's cost in US dollars, or None if it is not fully reported."""
    amounts = [usage.get("cost")]
    if usage.get("is_byok"):
        # With the user's own upstream key, `cost` is only OpenRouter's fee.
        amounts.append((usage.get("cost_details") or {}).get("upstream_inference_cost"))
    total = 0.0
    for amount in amounts:
        if not isinstance(amount, int | float) or not 0 <= amount < math.inf:
            return None
        total += amount
    return total


def _extract_refusal(message: Mapping[str, Any]) -> str:
    content = message.get("content")
    refusal_parts = join_parts(content, "refusal") if isinstance(content, list) else ""
    return get_string(message, "refusal") or refusal_parts

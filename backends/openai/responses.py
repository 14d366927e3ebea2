"""OpenAI's Responses API."""

from typing import Any

from harness import (
    ImagePart,
    Message,
    Refused,
    Reply,
    Request,
    TextPart,
    Transient,
    Usage,
    get_message_text,
)

from ..http.finish_reasons import raise_if_filtered
from ..http.json_body import get_string, join_parts
from ..http.server import Vendor
from ..http.streaming import StreamAssembler
from ..tool_calls import TOOL_CHOICE_MODES, build_tool_call, format_arguments
from .base import OPENAI_BASE_URL, OpenAIBase, build_schema_format

_PROVIDER_DATA_KEY = "responses"
_TERMINAL_EVENT_TYPES = ("response.completed", "response.incomplete", "response.failed")


class ResponseStreamAssembler(StreamAssembler):
    """Keeps only the terminal event, which contains the whole response."""

    _response: Any = None

    def add_event(self, event: Any) -> bool:
        if event["type"] in _TERMINAL_EVENT_TYPES:
            self._response = event["response"]
            self.is_complete = True
        return bool(event.get("delta"))

    def build_body(self) -> Any:
        return self._response


class OpenAIResponses(OpenAIBase):
    """The Responses API. `HttpBackend` describes the arguments."""

    vendor = Vendor(OPENAI_BASE_URL, "/responses", "OPENAI")
    batch_endpoint = "/v1/responses"
    assembler_type = ResponseStreamAssembler
    reserved_fields = (*OpenAIBase.reserved_fields, "input", "max_output_tokens", "background")
    optional_fields = ("include",)

    def build_request_fields(self, request: Request) -> dict[str, Any]:
        messages = request.messages
        instructions = None
        if len(messages) > 1 and messages[0]["role"] == "system":
            instructions = get_message_text(messages[0])
            messages = messages[1:]
        effort = request.reasoning_effort
        fields: dict[str, Any] = {
            "model": self.model,
            "instructions": instructions,
            "input": [item for message in messages for item in _format_message(message)],
            "max_output_tokens": request.max_tokens,
            "temperature": request.temperature,
            "reasoning": {"effort": effort} if effort else None,
            "store": False,  # by default OpenAI retains every prompt and reply
        }
        if request.tools:
            # Without `strict`, the server tries strict mode, which makes all parameters required.
            fields["tools"] = [
                {"type": "function", **tool, "strict": False} for tool in request.tools
            ]
            fields["tool_choice"] = _format_tool_choice(request.tool_choice)
            if "include" not in self.refused_fields:
                fields["include"] = ["reasoning.encrypted_content"]
        if request.output_schema:
            schema_format = build_schema_format(request.output_schema)
            fields["text"] = {"format": {"type": "json_schema", **schema_format}}
        return fields

    def parse_usage(self, body: Any) -> Usage:
        usage = body["usage"]
        input_details = usage.get("input_tokens_details") or {}
        output_details = usage.get("output_tokens_details") or {}
        return Usage(
            input=usage["input_tokens"],
            output=usage["output_tokens"],
            cached=input_details.get("cached_tokens") or 0,
            cache_write=input_details.get("cache_write_tokens") or 0,
            reasoning=output_details.get("reasoning_tokens") or 0,
            service_tier=get_string(body, "service_tier"),
        )

    def parse_reply(self, body: Any) -> Reply:
        status = get_string(body, "status")
        finish_reason = get_string(body.get("incomplete_details") or {}, "reason") or status
        raise_if_filtered(finish_reason)
        if status not in ("completed", "incomplete", None):
            raise Transient(f"the server did not finish the response (status {status!r})")
        items = body["output"]
        parts = _list_answer_parts(items)
        if refusal := join_parts(parts, "refusal"):
            raise Refused(f"the model refused: {refusal}")
        calls = [
            build_tool_call(index, get_string(item, "call_id"), item["name"], item.get("arguments"))
            for index, item in enumerate(_select_items(items, "function_call"))
        ]
        return Reply(
            text="".join(part["text"] for part in _select_items(parts, "output_text")),
            reasoning=_extract_reasoning(items) or None,
            truncated=status == "incomplete",
            finish_reason=finish_reason,
            tool_calls=calls or None,
            provider_data={_PROVIDER_DATA_KEY: items} if calls else None,
        )


def _format_message(message: Message) -> list[dict[str, Any]]:
    """Return the input items of `message`."""
    if message["role"] == "tool":
        call_id = message["tool_call_id"]
        output = get_message_text(message)
        return [{"type": "function_call_output", "call_id": call_id, "output": output}]
    if raw_items := message.get("provider_data", {}).get(_PROVIDER_DATA_KEY):
        return list(raw_items)
    calls = [
        {
            "type": "function_call",
            "call_id": call["id"],
            "name": call["name"],
            "arguments": format_arguments(call),
        }
        for call in message.get("tool_calls", ())
    ]
    content: Any = get_message_text(message)
    if message["role"] == "user" and isinstance(message["content"], list):
        content = [_format_part(part) for part in message["content"]]
    if calls and not content:
        return calls
    return [{"role": message["role"], "content": content}, *calls]


def _format_part(part: TextPart | ImagePart) -> dict[str, str]:
    if part["type"] == "text":
        return {"type": "input_text", "text": part["text"]}
    return {"type": "input_image", "image_url": part["url"], "detail": "auto"}


def _format_tool_choice(tool_choice: str | None) -> Any:
    if tool_choice is None or tool_choice in TOOL_CHOICE_MODES:
        return tool_choice
    return {"type": "function", "name": tool_choice}


def _select_items(items: list[Any], item_type: str) -> list[Any]:
    return [item for item in items if item["type"] == item_type]


def _list_answer_parts(items: list[Any]) -> list[Any]:
    """Return the content of the output messages, without commentary that precedes an answer."""
    messages = _select_items(items, "message")
    answers = [message for message in messages if message.get("phase") != "commentary"]
    return [part for message in answers or messages for part in message["content"]]


def _extract_reasoning(items: list[Any]) -> str:
    return "\n\n".join(
        part["text"]
        for item in _select_items(items, "reasoning")
        for part in item.get("content") or item.get("summary") or ()
    )

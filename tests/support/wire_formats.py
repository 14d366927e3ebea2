"""The providers' response bodies and stream events, and a mock server that sends them."""

import json
from dataclasses import dataclass

import httpx
from harness.backends.anthropic import Anthropic
from harness.backends.gemini import Gemini
from harness.backends.openai import OpenAI, OpenAIResponses

SIGNATURE = "c2lnbmF0dXJl"
REASONING = "maybe 5"


@dataclass(frozen=True)
class Turn:
    """A model's output. Each turn also has reasoning, and uses 10 input and 5 output tokens."""

    text: str = ""
    calls: tuple = ()  # pairs of a name and arguments

    def list_calls(self):
        return [(f"id_{index}", *call) for index, call in enumerate(self.calls)]


def split_text(text):
    middle = len(text) // 2
    return [text[:middle], text[middle:]]


class ChatFormat:
    name = "openai"
    backend_type = OpenAI
    conversation_field = "messages"

    def build_response(self, *turns):
        choices = [
            {
                "index": index,
                "finish_reason": "tool_calls" if turn.calls else "stop",
                "message": {"role": "assistant", "content": turn.text or None}
                | ({"tool_calls": self.build_calls(turn)} if turn.calls else {}),
            }
            for index, turn in enumerate(turns)
        ]
        return {
            "id": "c",
            "object": "chat.completion",
            "created": 0,
            "model": "m",
            "choices": choices,
            "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15},
        }

    def build_calls(self, turn):
        return [
            {
                "id": id,
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(args)},
            }
            for id, name, args in turn.list_calls()
        ]

    def build_events(self, *turns):
        response = self.build_response(*turns) | {"object": "chat.completion.chunk"}
        chunks = []
        for choice, turn in zip(response["choices"], turns, strict=True):
            deltas = [{"role": "assistant"}, *({"content": part} for part in split_text(turn.text))]
            for index, call in enumerate(self.build_calls(turn)):
                start, end = split_text(call["function"]["arguments"])
                call["function"]["arguments"] = start
                deltas.append({"tool_calls": [{"index": index, **call}]})
                deltas.append({"tool_calls": [{"index": index, "function": {"arguments": end}}]})
            chunk = {"index": choice["index"], "delta": {}}
            chunks += [chunk | {"delta": delta} for delta in deltas]
            chunks.append(chunk | {"finish_reason": choice["finish_reason"]})
        events = [response | {"choices": [chunk], "usage": None} for chunk in chunks]
        return [*events, response | {"choices": []}, "[DONE]"]

    def get_model_turn(self, response):
        return [response["choices"][0]["message"]]


class ResponsesFormat:
    name = "openai-responses"
    backend_type = OpenAIResponses
    conversation_field = "input"

    def build_response(self, turn):
        summary = [{"type": "summary_text", "text": REASONING}]
        items = [
            {"type": "reasoning", "id": "r", "summary": summary, "encrypted_content": SIGNATURE}
        ]
        if turn.text:
            content = [{"type": "output_text", "text": turn.text, "annotations": []}]
            message = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
            items.append(message | {"content": content})
        items += [
            {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name}
            | {"arguments": json.dumps(arguments)}
            for id, name, arguments in turn.list_calls()
        ]
        return {
            "id": "r",
            "object": "response",
            "created_at": 0,
            "model": "m",
            "status": "completed",
            "error": None,
            "output": items,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": 10,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": 5,
                "output_tokens_details": {"reasoning_tokens": 2},
                "total_tokens": 15,
            },
        }

    def build_events(self, turn):
        response = self.build_response(turn)
        initial_response = response | {"status": "in_progress", "output": [], "usage": None}
        delta = {"type": "response.reasoning_summary_text.delta", "delta": REASONING}
        events = [
            {"type": "response.created", "response": initial_response},
            delta | {"item_id": "r", "output_index": 0, "summary_index": 0},
            {"type": "response.completed", "response": response},
        ]
        return [event | {"sequence_number": index} for index, event in enumerate(events)]

    def get_model_turn(self, response):
        return response["output"]


class MessagesFormat:
    name = "anthropic"
    backend_type = Anthropic
    conversation_field = "messages"

    def build_response(self, turn):
        blocks = [{"type": "thinking", "thinking": REASONING, "signature": SIGNATURE}]
        if turn.text:
            blocks.append({"type": "text", "text": turn.text})
        blocks += [
            {"type": "tool_use", "id": id, "name": name, "input": arguments}
            for id, name, arguments in turn.list_calls()
        ]
        return {
            "id": "m",
            "type": "message",
            "role": "assistant",
            "model": "m",
            "content": blocks,
            "stop_reason": "tool_use" if turn.calls else "end_turn",
            "usage": {"input_tokens": 10, "output_tokens": 5},
        }

    def build_events(self, turn):
        response = self.build_response(turn)
        initial_usage = {"input_tokens": 10, "output_tokens": 1}
        initial_message = response | {"content": [], "stop_reason": None, "usage": initial_usage}
        events = [{"type": "message_start", "message": initial_message}]
        for index, block in enumerate(response["content"]):
            initial_block, deltas = self.split_block(block)
            events.append(
                {"type": "content_block_start", "index": index, "content_block": initial_block}
            )
            for delta in deltas:
                events.append({"type": "content_block_delta", "index": index, "delta": delta})
            events.append({"type": "content_block_stop", "index": index})
        delta = {"stop_reason": response["stop_reason"]}
        final_usage = {"input_tokens": None, "output_tokens": 5}
        events.append({"type": "message_delta", "delta": delta, "usage": final_usage})
        return [*events, {"type": "message_stop"}]

    def split_block(self, block):
        if block["type"] == "tool_use":
            parts = split_text(json.dumps(block["input"]))
            deltas = [{"type": "input_json_delta", "partial_json": part} for part in parts]
            return block | {"input": {}}, deltas
        names = [name for name in block if name != "type"]
        deltas = [
            {"type": f"{name}_delta", name: part}
            for name in names
            for part in split_text(block[name])
        ]
        return block | dict.fromkeys(names, ""), deltas

    def get_model_turn(self, response):
        return [{"role": "assistant", "content": response["content"]}]


class GeminiFormat:
    name = "gemini"
    backend_type = Gemini
    conversation_field = "contents"

    def build_response(self, *turns):
        candidates = [
            {"index": index, "finishReason": "STOP"}
            | {"content": {"role": "model", "parts": self.build_parts(turn)}}
            for index, turn in enumerate(turns)
        ]
        usage = {"promptTokenCount": 10, "candidatesTokenCount": 3, "thoughtsTokenCount": 2}
        return {"candidates": candidates, "usageMetadata": usage}

    def build_parts(self, turn):
        parts = [{"text": REASONING, "thought": True}]
        if turn.text:
            parts.append({"text": turn.text})
        calls = [{"functionCall": {"name": name, "args": args}} for name, args in turn.calls]
        if calls:
            calls[0]["thoughtSignature"] = SIGNATURE
        return parts + calls

    def build_events(self, turn):
        parts = []
        for part in self.build_parts(turn):
            is_plain_text = part.keys() == {"text"}
            parts += [{"text": text} for text in split_text(turn.text)] if is_plain_text else [part]
        events = [
            {"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in parts
        ]
        last_event = self.build_response(turn)
        last_event["candidates"][0]["content"]["parts"] = [{"text": ""}]
        return [*events, last_event]

    def get_model_turn(self, response):
        return [response["candidates"][0]["content"]]


WIRE_FORMATS = [ChatFormat(), ResponsesFormat(), MessagesFormat(), GeminiFormat()]


def encode_events(events):
    lines = [event if isinstance(event, str) else json.dumps(event) for event in events]
    return "".join(f"data: {line}\r\n\r\n" for line in lines).encode()


def build_stream_response(content):
    return httpx.Response(200, content=content, headers={"content-type": "text/event-stream"})


class MockProvider:
    """A respx side effect that answers in one wire format, streamed if the request asks for it.

    `generate_turn` receives the request's JSON text. `validator` checks every body.
    """

    def __init__(self, wire_format, validator=None):
        self.wire_format = wire_format
        self.validator = validator
        self.generate_turn = lambda request_text: Turn("4")
        self.request_bodies = []

    def __call__(self, request):
        body = json.loads(request.content)
        self.request_bodies.append(body)
        choice_count = body.get("n") or body.get("generationConfig", {}).get("candidateCount", 1)
        turns = [self.generate_turn(request.content.decode()) for _ in range(choice_count)]
        if body.get("stream") or request.url.params.get("alt") == "sse":
            events = self.wire_format.build_events(*turns)
            if self.validator:
                self.validator.record_stream(body, events)
            return build_stream_response(encode_events(events))
        response = self.wire_format.build_response(*turns)
        if self.validator:
            self.validator.record_response(body, response)
        return httpx.Response(200, json=response)

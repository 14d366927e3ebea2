"""Validates request and response bodies against the types of the vendors' SDKs."""

import pkgutil
import warnings
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from pydantic import TypeAdapter


class TypeNames(NamedTuple):
    request: str  # without the suffix "Streaming" or "NonStreaming"
    response: str
    event: str


TYPE_NAMES = {
    "openai": TypeNames(
        "openai.types.chat.completion_create_params:CompletionCreateParams",
        "openai.types.chat:ChatCompletion",
        "openai.types.chat:ChatCompletionChunk",
    ),
    "openai-responses": TypeNames(
        "openai.types.responses.response_create_params:ResponseCreateParams",
        "openai.types.responses:Response",
        "openai.types.responses:ResponseStreamEvent",
    ),
    "anthropic": TypeNames(
        "anthropic.types.message_create_params:MessageCreateParams",
        "anthropic.types:Message",
        "anthropic.types:RawMessageStreamEvent",
    ),
    "gemini": TypeNames(
        "",
        "google.genai.types:GenerateContentResponse",
        "google.genai.types:GenerateContentResponse",
    ),
}
# Gemini's SDK has no type for a whole request.
GEMINI_FIELD_TYPES = {
    "systemInstruction": "Content",
    "contents": "Content",
    "tools": "Tool",
    "toolConfig": "ToolConfig",
    "generationConfig": "GenerationConfig",
}


@cache
def load_adapter(type_name):
    return TypeAdapter(pkgutil.resolve_name(type_name))


def validate_value(type_name, value):
    adapter = load_adapter(type_name)
    with warnings.catch_warnings(action="error", category=UserWarning):  # an unknown enum value
        consume_iterators(adapter.validate_python(value, extra="forbid"))


def consume_iterators(value):
    """Pydantic validates an `Iterable` field only while it is iterated."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | Iterator):
        for item in value:
            consume_iterators(item)


def validate_request(backend_name, body):
    if backend_name != "gemini":
        suffix = "Streaming" if body.get("stream") else "NonStreaming"
        validate_value(TYPE_NAMES[backend_name].request + suffix, body)
        return
    for field, value in body.items():
        for item in value if isinstance(value, list) else [value]:
            validate_value(f"google.genai.types:{GEMINI_FIELD_TYPES[field]}", item)


class SdkValidator:
    """Collects bodies during a run and validates them afterwards, outside the retry logic."""

    def __init__(self, backend_name):
        self.backend_name = backend_name
        self.type_names = TYPE_NAMES[backend_name]
        self.requests = []
        self.outputs = []

    def record_response(self, request_body, response):
        self.requests.append(request_body)
        self.outputs.append((self.type_names.response, response))

    def record_stream(self, request_body, events):
        self.requests.append(request_body)
        self.outputs += [(self.type_names.event, event) for event in events if event != "[DONE]"]

    def validate_bodies(self):
        for body in self.requests:
            validate_request(self.backend_name, body)
        for type_name, value in self.outputs:
            validate_value(type_name, value)

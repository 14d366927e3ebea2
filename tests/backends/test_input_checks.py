"""Requests that a provider would refuse are input errors."""

import struct
from base64 import b64encode

import pytest
from harness.backends.anthropic import Anthropic
from harness.backends.gemini import Gemini
from harness.backends.openai import OpenAI, OpenAIResponses

from harness import InputError, Request

BASE_URL = "http://model.test/v1"
QUESTION = {"role": "user", "content": "2+2?"}
STRING = {"type": "string"}
NULLABLE = {"type": ["string", "null"]}


def check_request(backend_type, messages=(QUESTION,), model="gpt-5", **fields):
    backend_type(model, BASE_URL).check_request(Request(messages=list(messages), **fields))


def build_object(**properties):
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return schema | {"additionalProperties": False}


def build_nested_object(depth):
    return build_object(a=build_nested_object(depth - 1)) if depth else STRING


def build_png_uri(width=1, megabytes=0):
    header = b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR" + struct.pack(">IIBB", width, 1, 8, 2) + bytes(7)
    return "data:image/png;base64," + b64encode(header).decode() + "A" * megabytes * 2**20


def build_image_message(url, count=1, role="user"):
    return {"role": role, "content": [{"type": "image", "url": url}] * count}


RECURSIVE_SCHEMA = build_object(a={"$ref": "#/$defs/A"}) | {
    "$defs": {
        "A": build_object(b={"$ref": "#/$defs/B"}),
        "B": build_object(a={"$ref": "#/$defs/A"}),
    }
}
OPTIONAL_SCHEMA = build_object(a=STRING) | {"required": []}
BOUNDED_SCHEMA = build_object(a={"type": "array", "items": {"type": "integer", "minimum": 0}})


@pytest.mark.parametrize(
    ("backend_type", "schema", "expected_message"),
    [
        (OpenAI, STRING, "the root must"),
        (OpenAI, OPTIONAL_SCHEMA, "must list 'a' in \"required\""),
        (OpenAI, build_object(a={"type": ["object", "null"]}), "#/properties/a must have"),
        (OpenAI, build_nested_object(11), "11 levels"),
        (OpenAI, build_object(a={"enum": list(range(1001))}), "1,001 enum values"),
        (OpenAIResponses, build_object(a={"anyOf": [{"allOf": []}]}), "#/properties/a/anyOf/0"),
        (Anthropic, {"type": "object"}, '"additionalProperties": false'),
        (Anthropic, BOUNDED_SCHEMA, '"minimum" at #/properties/a/items'),
        (Anthropic, build_object(a={"minItems": 2}), "0 or 1"),
        (Anthropic, build_object(a={"pattern": "(?!a)."}), "lookaround"),
        (Anthropic, build_object(a={"$ref": "other.json"}), "another document"),
        (Anthropic, build_object(a={"$ref": "#"}), "recursive"),
        (Anthropic, RECURSIVE_SCHEMA, "recursive"),
        (Anthropic, build_object(**dict.fromkeys("abcdefghijklmnopq", NULLABLE)), "17 unions"),
    ],
)
def test_refused_schema(backend_type, schema, expected_message):
    with pytest.raises(InputError, match=expected_message):
        check_request(backend_type, output_schema=schema)


@pytest.mark.parametrize(
    ("backend_type", "model", "schema"),
    [
        (OpenAI, "gpt-5", RECURSIVE_SCHEMA),
        (OpenAI, "gpt-5", BOUNDED_SCHEMA),
        (OpenAI, "gpt-5", build_nested_object(10)),
        (OpenAI, "gpt-5", build_object(**{"not": STRING})),
        (OpenAI, "openai/gpt-oss-20b", OPTIONAL_SCHEMA),
        (Anthropic, "m", OPTIONAL_SCHEMA),
        (Anthropic, "m", build_object(minimum=STRING, b={"$ref": "#/properties/minimum"})),
        (Gemini, "m", {"type": "array", "items": {"pattern": "a"}}),
    ],
)
def test_accepted_schema_is_sent_unchanged(backend_type, model, schema):
    backend = backend_type(model, BASE_URL)
    request = Request(messages=[QUESTION], output_schema=schema)
    backend.check_request(request)
    assert str(schema) in str(backend.build_request_body(request))


def test_openai_receives_references_without_siblings():
    schema = build_object(a={"$ref": "#/$defs/A", "description": "d"}) | {"$defs": {"A": STRING}}
    request = Request(messages=[QUESTION], output_schema=schema)
    body = OpenAI("gpt-5", BASE_URL).build_request_body(request)
    sent_property = body["response_format"]["json_schema"]["schema"]["properties"]["a"]
    assert sent_property == {"anyOf": [{"$ref": "#/$defs/A"}], "description": "d"}
    assert "$ref" in request.output_schema["properties"]["a"]


@pytest.mark.parametrize(
    ("backend_type", "image", "count", "expected_message"),
    [
        (Anthropic, {"megabytes": 11}, 1, "image 1 is too large.* 10 MB"),
        (Anthropic, {"megabytes": 9}, 4, "image data is too large.* 32 MB"),
        (Anthropic, {"width": 8001}, 1, "8,001 x 1 pixels"),
        (Gemini, {"megabytes": 21}, 1, "20 MB"),
        (OpenAI, {}, 1501, "1,501 images"),
    ],
)
def test_oversized_images(backend_type, image, count, expected_message):
    with pytest.raises(InputError, match=expected_message):
        check_request(backend_type, [build_image_message(build_png_uri(**image), count)])


@pytest.mark.parametrize(
    ("message", "expected_message"),
    [
        (build_image_message("data:image/tiff;base64,AAAA"), "'image/tiff'"),
        (build_image_message("data:image/png,AAAA"), "must have the form"),
        (build_image_message("data:image/png;base64,A"), "not valid base64"),
        (build_image_message(build_png_uri(), role="system"), "role 'user'"),
        ({"role": "tool", "content": "4", "tool_call_id": "x"}, "earlier tool call"),
    ],
)
def test_malformed_message(message, expected_message):
    with pytest.raises(InputError, match=expected_message):
        check_request(Anthropic, [message])


@pytest.mark.parametrize("backend_type", [OpenAI, Anthropic])
def test_refused_tool_name(backend_type):
    with pytest.raises(InputError, match=r"'math\.sum'"):
        check_request(
            backend_type, tools=[{"name": "math.sum", "description": "", "parameters": {}}]
        )


@pytest.mark.parametrize(
    ("backend_type", "extra_body"),
    [
        (OpenAI, {"n": 2}),
        (OpenAIResponses, {"max_output_tokens": 2}),
        (Gemini, {"generationConfig": {"candidateCount": 2}}),
    ],
)
def test_extra_body_cannot_set_a_reserved_field(backend_type, extra_body):
    with pytest.raises(InputError, match="--extra-body can't set"):
        backend_type("m", BASE_URL, extra_body=extra_body)

"""Converts a pydantic model to a JSON Schema that the providers' strict modes accept."""

from functools import cache
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import ModelFieldsSchema


class _StrictSchemaGenerator(GenerateJsonSchema):
    """Makes every property required, and forbids additional ones."""

    def field_is_required(self, field: Any, total: bool) -> bool:
        return True

    def model_fields_schema(self, schema: ModelFieldsSchema) -> JsonSchemaValue:
        return {"additionalProperties": False, **super().model_fields_schema(schema)}


@cache
def build_strict_schema(model: type[BaseModel]) -> dict[str, Any]:
    """Return the schema of `model` for structured output."""
    schema = model.model_json_schema(schema_generator=_StrictSchemaGenerator)
    # A recursive model's root is a reference, but the root must be an object.
    if root_reference := schema.pop("$ref", None):
        schema |= schema["$defs"][root_reference.rpartition("/")[2]]
    return schema

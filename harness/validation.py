"""Validates user input with pydantic, and reports a failure as one `InputError`."""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from harness.errors import InputError, format_unknown_name, truncate_text


def split_commas(value: Any) -> Any:
    """Convert "a,b,c" or a single number to a list. Return any other value unchanged."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return [value] if isinstance(value, int | float) else value


_Element = TypeVar("_Element")
_LIST_INPUT_TYPE = list[str | float | bool] | str | float | bool  # for the published JSON Schema
CommaSeparatedList = Annotated[
    list[_Element], BeforeValidator(split_commas, json_schema_input_type=_LIST_INPUT_TYPE)
]


class StrictModel(BaseModel):
    """A model that rejects an unknown key, with an error that lists the known keys."""

    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        if isinstance(values, dict):
            known_keys = _get_known_keys(cls)
            if not known_keys.issuperset(values):
                unknown_key = next(key for key in values if key not in known_keys)
                raise ValueError(format_unknown_name("key", str(unknown_key), known_keys))
        return values


@cache
def _get_known_keys(model: type[BaseModel]) -> frozenset[str]:
    return frozenset(field.alias or name for name, field in model.model_fields.items())


def validate_input[Model: BaseModel](model: type[Model], values: Any, prefix: str = "") -> Model:
    """Return `values` as a `model`, or raise an `InputError` that starts with `prefix`."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise InputError(prefix + format_validation_error(error)) from None


def format_validation_error(error: ValidationError, key: str = "") -> str:
    """Describe the first problem of `error`. `key` replaces pydantic's location."""
    problem = error.errors()[0]
    key = key or ".".join(str(part) for part in problem["loc"] if "[" not in str(part))
    if problem["type"] == "missing":
        return f"{key} is missing"
    message = problem["msg"].removeprefix("Value error, ")
    # Containers are not quoted, because they are long and may hold secrets.
    if problem["type"] != "value_error" and isinstance(problem["input"], str | int | float):
        message += f", not {truncate_text(repr(problem['input']))}"
    return f"{key}: {message}" if key else message


def merge_dicts(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return `base` updated with `overrides`, merging nested dicts key by key."""
    merged = dict(base)
    for key, value in overrides.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            merged[key] = merge_dicts(base[key], value)
        else:
            merged[key] = value
    return merged

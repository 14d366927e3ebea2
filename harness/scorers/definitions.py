"""The `scorers:` key of a task file: the keys of each type of scorer."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from harness.validation import StrictModel, format_validation_error

# Flags such as `--fail-under NAME=VALUE` must be able to carry a name.
_NAME_PATTERN = re.compile(r"[^\s=,](?:[^\x00-\x1f=,]{0,62}[^\s=,])?")


def _to_template_list(value: Any) -> Any:
    values = value if isinstance(value, list) else [value]
    return [str(each).lower() if isinstance(each, bool) else each for each in values]


_NonEmptyText = Annotated[str, Field(min_length=1)]
_Templates = Annotated[
    list[_NonEmptyText],
    BeforeValidator(_to_template_list, json_schema_input_type=list[str | float] | str | float),
]


class ScorerDefinition(StrictModel):
    """The keys that every scorer has."""

    type: str
    negate: bool = Field(False, description="Replaces the score by 1 minus the score")


class RegexDefinition(ScorerDefinition):
    """Passes if a regular expression matches anywhere in the reply."""

    type: Literal["regex"]
    pattern: _NonEmptyText
    ignore_case: bool = False


class ReferenceDefinition(ScorerDefinition):
    """A scorer that compares the reply with reference texts."""

    value: _Templates = Field([], description="A template or a list of them; by default the gold")


class ContainsDefinition(ReferenceDefinition):
    """Passes if the reply contains the value."""

    type: Literal["contains"]
    ignore_case: bool = False
    require: Literal["all", "any"] | None = Field(
        None, description="By default, all of several values, but any of several golds"
    )


class EqualsDefinition(ReferenceDefinition):
    """Passes if the whole reply is one of the values."""

    type: Literal["equals"]
    ignore_case: bool = False


class OverlapDefinition(ReferenceDefinition):
    """Measures the overlap of words or characters with the closest value."""

    type: Literal["token_f1", "chrf"]


class RougeDefinition(ReferenceDefinition):
    """The ROUGE F-measure against the closest value."""

    type: Literal["rouge"]
    variant: Literal["rouge1", "rouge2", "rougeL", "rougeLsum"] = "rougeL"


class ExpressionDefinition(ScorerDefinition):
    """Evaluates a Jinja expression, which gives a Boolean or a number from 0 to 1."""

    type: Literal["expression"]
    value: _NonEmptyText


class PythonDefinition(ScorerDefinition):
    """Calls a Python function."""

    type: Literal["python"]
    function: str = Field(description="FILE.py:NAME, in the task file's directory or below")


class JudgeDefinition(ScorerDefinition):
    """Asks the judge model to grade the reply."""

    type: Literal["judge"]
    rubric: _NonEmptyText = Field(description="A template: what a good reply must do")
    scale: int = Field(1, ge=1, le=100, description="1 is pass or fail; more gives partial credit")


class JsonSchemaDefinition(ScorerDefinition):
    """Passes if the reply's JSON satisfies a schema."""

    type: Literal["json_schema"]
    json_schema: dict[str, Any] = Field({}, alias="schema")
    strict: bool = Field(False, description="Whether the reply must contain nothing but JSON")


class ToolUsedDefinition(ScorerDefinition):
    """Passes if the model called a tool."""

    type: Literal["tool_used"]
    name: str | None = Field(None, description="A template for its name; by default any tool")


class PluginDefinition(ScorerDefinition):
    """A scorer of the entry-point group `harness.scorers`. Further keys are its options."""

    options: dict[str, Any]


DEFINITION_CLASSES: dict[str, type[ScorerDefinition]] = {
    "chrf": OverlapDefinition,
    "contains": ContainsDefinition,
    "equals": EqualsDefinition,
    "expression": ExpressionDefinition,
    "json_schema": JsonSchemaDefinition,
    "judge": JudgeDefinition,
    "python": PythonDefinition,
    "regex": RegexDefinition,
    "rouge": RougeDefinition,
    "token_f1": OverlapDefinition,
    "tool_used": ToolUsedDefinition,
}


def parse_definition(keys: dict[str, Any]) -> ScorerDefinition:
    """Validate the `keys` of one scorer. A type that is not built in is taken for a plug-in."""
    if definition_class := DEFINITION_CLASSES.get(str(keys.get("type"))):
        return definition_class.model_validate(keys)
    options = dict(keys)
    common_keys = {key: options.pop(key) for key in ScorerDefinition.model_fields if key in keys}
    return PluginDefinition.model_validate({**common_keys, "options": options})


def _check_definitions(definitions: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    for name, keys in definitions.items():
        if not _NAME_PATTERN.fullmatch(name):
            raise ValueError(f"the name {name!r} must have 1 to 64 characters, without = or ,")
        try:
            parse_definition(keys)
        except ValidationError as error:
            raise ValueError(f"{name}: {format_validation_error(error)}") from None
    return definitions


_DocumentedDefinition = (
    RegexDefinition
    | ContainsDefinition
    | EqualsDefinition
    | OverlapDefinition
    | RougeDefinition
    | ExpressionDefinition
    | PythonDefinition
    | JudgeDefinition
    | JsonSchemaDefinition
    | ToolUsedDefinition
    | dict[str, Any]
)
# The definitions stay plain dicts, which a run file can store and compare.
ScorerDefinitions = Annotated[
    dict[str, dict[str, Any]],
    BeforeValidator(
        lambda value: value or {}, json_schema_input_type=dict[str, _DocumentedDefinition]
    ),
    AfterValidator(_check_definitions),
]

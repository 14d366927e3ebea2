"""The keys of a task file. docs/generate_task_schema.py publishes these models as JSON Schema."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    WithJsonSchema,
    model_validator,
)

from harness.agents import DEFAULT_MAX_STEPS
from harness.plugins import get_python_file, parse_json_or_text
from harness.sandbox.options import SandboxOptions
from harness.scorers.definitions import ScorerDefinitions
from harness.settings import Generation
from harness.tables.options import AUTOMATIC_HASH
from harness.taskfile.yaml_subset import parse_yaml
from harness.validation import CommaSeparatedList, StrictModel, validate_input

PYTHON_TOOL_NAME = "python"
TESTS_SCORER_NAME = "tests"


def _format_boolean(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


def _wrap_in_list(value: Any) -> Any:
    if value is None:  # a key without a value
        return []
    return value if isinstance(value, list) else [value]


def _format_path(value: Any) -> Any:
    return str(value) if isinstance(value, Path) else value


AnswerKind = Literal[
    "number", "label", "choice", "text", "math", "json", "judge", "tool_call", "code"
]
Text = Annotated[str, BeforeValidator(_format_boolean)]
Templates = Annotated[
    list[Text], BeforeValidator(_wrap_in_list, json_schema_input_type=list[str] | str)
]
# A location, or an in-memory table, whose type `read_in_memory_table` checks.
Data = Annotated[
    Any,
    BeforeValidator(_format_path),
    WithJsonSchema({"type": ["string", "array"], "items": {"type": "object"}}),
]
# File names, JSON Schemas, and in Python also functions and classes. `load_tools` checks them.
Tools = Annotated[
    list[Any],
    BeforeValidator(_wrap_in_list),
    WithJsonSchema({"type": ["string", "object", "array"]}),
]
Sha256 = Annotated[str, Field(pattern=rf"^([0-9a-fA-F]{{64}}|{AUTOMATIC_HASH})$")]
_ANSWER_KIND_BY_KEY = {
    "labels": "label",
    "choices": "choice",
    "shuffle": "choice",
    "continuation": "choice",
    "context": "choice",
    "decimal": "number",
    "tolerance": "number",
    "fields": "json",
    "partial": "json",
    "tests": "code",
    "preamble": "code",
}


class Source(StrictModel):
    """A table, and how to read it."""

    data: Data = Field(
        description="A relative path, an https:// URL, hf:NAME:SPLIT, or a list of rows"
    )
    columns: CommaSeparatedList[str] = Field(
        [], description="The columns' names, for a file with no header"
    )
    sheet: str | None = Field(None, description="The sheet of a workbook")
    encoding: str | None = Field(None, description="The file's encoding; by default detected")
    sha256: Sha256 | dict[str, Sha256] | None = Field(
        None, description="The hash of a download, or of each part, by which it is cached"
    )

    def get_hash(self, part_name: str = "") -> str | None:
        """Return the declared hash of the data, or of one of its parts."""
        return self.sha256.get(part_name) if isinstance(self.sha256, dict) else self.sha256


class Examples(Source):
    """Few-shot examples."""

    shots: NonNegativeInt = Field(5, description="The number of rows to use, from the first")
    reply: str | None = Field(None, description="A template for their replies; by default the gold")
    group_by: str | None = Field(
        None, description="A column: each item gets only the examples with its own value"
    )


class Judge(Generation):
    """A model that scores each reply by a rubric."""

    rubric: str | None = Field(None, description="A template: what a good reply must do")
    scale: int = Field(1, ge=1, le=100, description="1 is pass or fail; more gives partial credit")
    images: bool = Field(True, description="Whether the judge gets the images of the question")
    backend: str | None = Field(None, pattern=r"^[\w-]+$", description="A registered name")
    model: str | None = None


class ValueRange(StrictModel):
    """The numbers from `min` to `max`, inclusive."""

    min: float | None = None
    max: float | None = None


class TaskFile(Source, Generation):
    """A task for `harness run`."""

    prompt: str | None = Field(None, description="A Jinja template over the row's columns")
    messages: str | None = Field(None, description="A column of chats, in place of `prompt`")
    images: Templates = Field([], description="A template for an image, or a list of them")
    gold: Templates = Field([], description="A template for the correct answer, or a list of them")
    answer: AnswerKind = Field("text", description="How replies and golds are read")
    pattern: str | None = Field(None, description="A regular expression that finds the answer")
    id: str | None = Field(None, description="A template; by default the id column or row number")
    group: str | None = Field(None, description="The column that related items share")
    by: CommaSeparatedList[str] = Field([], description="Columns to break the results down by")
    where: dict[str, CommaSeparatedList[Text] | ValueRange] = Field(
        {}, description="Keeps rows with one of these values, or with a number in this range"
    )
    parts: dict[str, CommaSeparatedList[Text]] = Field(
        {}, max_length=1, description="Values for a {name} in `data`"
    )
    examples: Examples | None = Field(None, description="Few-shot examples")
    labels: CommaSeparatedList[Text] = Field([], description="By default, the golds that occur")
    choices: Templates = Field([], description="A template for each option, or for a list of them")
    shuffle: int | None = Field(None, description="The seed by which options are shuffled")
    method: Literal["generate", "loglikelihood"] = Field(
        "generate", description="Generate a reply, or select the most likely option"
    )
    continuation: Literal["text", "letter"] = Field(
        "text", description="What `method: loglikelihood` scores for each option"
    )
    context: str | None = Field(
        None, description="A template that replaces `prompt` under `method: loglikelihood`"
    )
    decimal: Literal[".", ",", "none"] | None = Field(None, description="The decimal mark")
    tolerance: NonNegativeFloat = Field(
        0, description="The maximum absolute difference from the gold"
    )
    json_schema: dict[str, Any] | None = Field(
        None, alias="schema", description="A JSON Schema that a reply must satisfy"
    )
    fields: CommaSeparatedList[str] = Field(
        [], description="The JSON fields that count, as a.b paths"
    )
    partial: bool = Field(False, description="Score the share of `fields` that are correct")
    judge: Judge | None = Field(None, description="A model that scores free text")
    structured_output: bool = Field(False, description="Send `schema` as structured output")
    tools: Tools = Field([], description="FILE.py, FILE.py:NAME or python, or a list of them")
    max_steps: PositiveInt = Field(
        DEFAULT_MAX_STEPS, description="The maximum number of model calls in one sample"
    )
    scorers: ScorerDefinitions = Field({}, description="Named checks of each reply")
    tests: str | None = Field(None, description="A template: Python to run after the program")
    preamble: str | None = Field(None, description="A template: Python to run before the program")
    sandbox: SandboxOptions | None = Field(None, description="Where generated code runs")

    def get_sandbox_options(self) -> SandboxOptions:
        return self.sandbox or SandboxOptions()

    def list_judge_scorers(self) -> list[str]:
        return [name for name, keys in self.scorers.items() if keys["type"] == "judge"]

    def get_prompt_key(self) -> str:
        """Return the key whose template the model receives."""
        return "context" if self.method == "loglikelihood" and self.context else "prompt"

    def list_primary_scorers(self) -> list[str]:
        """Return the scorers that decide a sample's score; none if `answer` decides it."""
        if self.answer == "code":
            return [TESTS_SCORER_NAME]
        return [] if self.pattern or "answer" in self.model_fields_set else list(self.scorers)

    def needs_gold(self) -> bool:
        """Return whether a reply is scored by comparing its answer with the gold."""
        return self.answer != "judge" and not self.list_primary_scorers()

    @model_validator(mode="after")
    def _check_request_keys(self) -> Self:
        if self.prompt is None and not self.messages:
            raise ValueError("prompt is missing. For a column of conversations, set messages")
        if self.prompt is not None and self.messages:
            raise ValueError("set either prompt or messages, not both")
        if self.structured_output and not self.json_schema:
            raise ValueError("structured_output needs a schema")
        return self

    @model_validator(mode="after")
    def _check_hashes(self) -> Self:
        if self.parts and isinstance(self.sha256, str) and self.sha256 != AUTOMATIC_HASH:
            raise ValueError("with parts, sha256 must be auto or map each part's name to its hash")
        if isinstance(self.sha256, dict) and not self.parts:
            raise ValueError("without parts, sha256 must be a single hash")
        return self

    @model_validator(mode="after")
    def _check_judge_keys(self) -> Self:
        has_rubric = self.judge is not None and self.judge.rubric is not None
        if has_rubric and "answer" not in self.model_fields_set:
            self.answer = "judge"
        if has_rubric and self.answer != "judge":
            raise ValueError("judge applies only to `answer: judge`. Add a scorer of type judge")
        if not has_rubric and self.answer == "judge":
            raise ValueError("`answer: judge` needs a `judge:` with a rubric")
        if not has_rubric and self.judge and not self.list_judge_scorers():
            raise ValueError("judge.rubric is missing")
        if not has_rubric and self.judge and "scale" in self.judge.model_fields_set:
            raise ValueError("judge.scale needs judge.rubric. A scorer has its own scale")
        return self

    @model_validator(mode="after")
    def _check_answer_keys(self) -> Self:
        if not (self.pattern or self.scorers or "answer" in self.model_fields_set):
            kinds = ", ".join(get_args(AnswerKind))
            raise ValueError(f"answer is missing: one of {kinds}. Or set scorers")
        for key, kind in _ANSWER_KIND_BY_KEY.items():
            if key in self.model_fields_set and self.answer != kind:
                raise ValueError(f"{key} applies only to `answer: {kind}`")
        if self.json_schema is not None and self.answer != "json" and not self.structured_output:
            raise ValueError("schema applies only to `answer: json` and to structured_output")
        if self.needs_gold() and not (self.gold or self.messages):
            raise ValueError("gold is missing")
        if self.partial and not self.fields:
            raise ValueError("partial needs fields")
        has_example_reply = self.gold or self.messages or (self.examples and self.examples.reply)
        if self.examples and self.list_primary_scorers() and not has_example_reply:
            raise ValueError("examples needs examples.reply or gold")
        return self

    @model_validator(mode="after")
    def _check_method_keys(self) -> Self:
        if self.context and self.messages:
            raise ValueError("context replaces prompt, so it does not apply to messages")
        if self.method == "generate":
            return self
        if self.answer != "choice" or not self.choices:
            raise ValueError("`method: loglikelihood` needs `answer: choice` and `choices`")
        if self.tools:
            raise ValueError("tools do not apply to `method: loglikelihood`")
        return self

    @model_validator(mode="after")
    def _check_tool_and_code_keys(self) -> Self:
        if self.pattern and self.answer in ("code", "tool_call"):
            raise ValueError(f"pattern does not apply to `answer: {self.answer}`")
        if self.answer == "tool_call" and not self.tools:
            raise ValueError("`answer: tool_call` needs tools")
        if self.answer == "tool_call" and self.structured_output:
            raise ValueError("structured_output does not apply to `answer: tool_call`")
        if self.answer == "code" and not self.tests:
            raise ValueError("`answer: code` needs tests")
        if self.answer == "code" and TESTS_SCORER_NAME in self.scorers:
            raise ValueError(f"`answer: code` reserves the scorer name {TESTS_SCORER_NAME}")
        if self.sandbox and self.answer != "code" and PYTHON_TOOL_NAME not in self.tools:
            raise ValueError("sandbox applies only to `answer: code` and to `tools: python`")
        return self


def is_tool_column(entry: Any) -> bool:
    """Return whether an entry of `tools` is the name of a column."""
    if not isinstance(entry, str) or entry == PYTHON_TOOL_NAME:
        return False
    return not entry.endswith(".py") and get_python_file(entry) is None


def load_spec(
    definition: Path | Mapping[str, Any], overrides: Mapping[str, Any], task_name: str
) -> TaskFile:
    """Validate a task file or a dict of its keys, after applying the `-p` overrides.

    A path in a file is relative to that file. Any other path is relative to the working directory.
    """
    if isinstance(definition, Path):
        keys = parse_yaml(definition)
        _resolve_data_path(keys, definition.parent)
        _resolve_data_path(keys.get("examples"), definition.parent)
    else:
        keys = dict(definition)
    for dotted_key, value in sorted(overrides.items(), key=lambda pair: "sha256" in pair[0]):
        _apply_override(keys, dotted_key, value)
    return validate_input(TaskFile, keys, f"{task_name}: ")


def is_remote_location(location: str) -> bool:
    """Return whether `location` is a URL or a Hugging Face reference."""
    return location.startswith(("https://", "http://", "hf:"))


def _resolve_data_path(source: Any, base_directory: Path) -> None:
    location = source.get("data") if isinstance(source, dict) else None
    if isinstance(location, str) and not is_remote_location(location):
        # Unlike `Path.expanduser`, this accepts a file name that starts with "~".
        source["data"] = str(base_directory / os.path.expanduser(location))  # noqa: PTH111


def _apply_override(keys: dict[str, Any], dotted_key: str, value: Any) -> None:
    *parent_keys, last_key = dotted_key.split(".")
    for parent_key in parent_keys:
        child = keys.get(parent_key)
        keys[parent_key] = dict(child) if isinstance(child, dict) else {}  # never the caller's dict
        keys = keys[parent_key]
    if isinstance(value, str) and value.startswith(("[", '{"')):
        value = parse_json_or_text(value)
    if last_key == "data":
        keys.pop("sha256", None)  # it is the hash of the replaced data
    keys[last_key] = _format_path(value)

"""Builds the named scorers that a task file defines."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from harness.answers.pattern import UserPattern
from harness.errors import InputError, format_unknown_name
from harness.plugins import get_python_file, list_plugins, load_plugin
from harness.scorers import checks, definitions, overlap
from harness.scorers.functions import create_function_scorer, create_plugin_scorer
from harness.scorers.json_checks import create_schema_scorer
from harness.scorers.templates import (
    SAMPLE_VARIABLES,
    ScorerError,
    ScorerTemplate,
    TemplateCompiler,
)
from harness.scoring import Score, Scorer, ScoringContext
from harness.tables.row import Row

_PLUGIN_KIND = "scorer"
# The judge gets the reply between delimiters, so a rubric must not insert it a second time.
_RUBRIC_VARIABLES = ("metadata",)


class ScorerSet:
    """The scorers of a task file.

    Args:
        scorer_definitions: The value of `scorers:`.
        compile_template: Compiles a template, given its source and its location.
        load_object: Returns the object that `FILE.py:NAME` refers to.
        location: The task's name, for error messages.
        gold_templates: The value of `gold:`, which is the default reference text.

    Attributes:
        scorers: The scorers by name.
        columns: The columns that the scorers' templates use.

    Raises:
        InputError: A definition is invalid.
    """

    def __init__(
        self,
        scorer_definitions: Mapping[str, dict[str, Any]],
        *,
        compile_template: TemplateCompiler,
        load_object: Callable[[str], Any],
        location: str,
        gold_templates: Sequence[str] = (),
    ) -> None:
        self._builders = []
        self.scorers: dict[str, Scorer] = {}
        for name, keys in scorer_definitions.items():
            builder = _ScorerBuilder(
                compile_template, load_object, f"{location}: scorers.{name}", gold_templates
            )
            self.scorers[name] = builder.build_scorer(definitions.parse_definition(keys))
            self._builders.append(builder)
        templates = [template for builder in self._builders for template in builder.templates]
        self.columns = sorted({column for template in templates for column in template.columns})

    def check_row(self, row: Row) -> None:
        """Raise `InputError` if a scorer cannot be applied to `row`, whatever the reply is."""
        for builder in self._builders:
            builder.check_row(row)


class _ScorerBuilder:
    """Builds one scorer, and keeps its templates in order to check them against each row."""

    def __init__(
        self,
        compile_template: TemplateCompiler,
        load_object: Callable[[str], Any],
        location: str,
        gold_templates: Sequence[str],
    ) -> None:
        self._compile_template = compile_template
        self._load_object = load_object
        self._location = location
        self._gold_templates = gold_templates
        self.templates: list[ScorerTemplate] = []

    def build_scorer(self, definition: definitions.ScorerDefinition) -> Scorer:
        try:
            scorer = self._build_check(definition)
        except ValueError as error:
            raise InputError(f"{self._location}: {error}") from None
        return partial(_apply_check, scorer, definition.negate)

    def check_row(self, row: Row) -> None:
        results = [template.check_row(row) for template in self.templates]
        if results and all(texts == [] for texts in results):
            raise InputError(
                f"{self._location} is empty for {row.source_location}, so it would check nothing. "
                "Fill in the cell, or exclude the row with `where`"
            )

    def _build_check(self, definition: definitions.ScorerDefinition) -> Scorer:
        match definition:
            case definitions.RegexDefinition(pattern=pattern, ignore_case=ignore_case):
                return partial(checks.score_regex, UserPattern(pattern, ignore_case))
            case definitions.ReferenceDefinition():
                return self._build_reference_check(definition)
            case definitions.ExpressionDefinition(value=source):
                is_template = source.lstrip().startswith(("{{", "{%"))
                template = self._add_template(source if is_template else f"{{{{ {source} }}}}")
                return partial(checks.score_expression, template)
            case definitions.JudgeDefinition(rubric=rubric, scale=scale):
                template = self._add_template(rubric, _RUBRIC_VARIABLES)
                return partial(checks.score_by_judge, template, scale)
            case definitions.JsonSchemaDefinition(json_schema=schema, strict=is_strict):
                return create_schema_scorer(schema, is_strict)
            case definitions.ToolUsedDefinition(name=name):
                return partial(checks.score_tool_use, self._add_template(name) if name else None)
            case definitions.PythonDefinition(function=reference):
                if get_python_file(reference) is None:
                    raise ValueError(f"function must be FILE.py:NAME, not {reference!r}")
                return create_function_scorer(self._load_object(reference))
        assert isinstance(definition, definitions.PluginDefinition)
        return self._build_plugin_check(definition)

    def _build_reference_check(self, definition: definitions.ReferenceDefinition) -> Scorer:
        if not (definition.value or self._gold_templates):
            raise ValueError("value is missing, and the task has no gold to use instead")
        if definition.value:
            templates = [self._add_template(source) for source in definition.value]
        else:
            templates = [self._add_template(source, ()) for source in self._gold_templates]
        if isinstance(definition, definitions.ContainsDefinition):
            default_requirement = "all" if definition.value else "any"
            requires_all = (definition.require or default_requirement) == "all"
            return partial(checks.score_contains, templates, definition.ignore_case, requires_all)
        return partial(checks.score_similarity, _create_metric(definition), templates)

    def _build_plugin_check(self, definition: definitions.PluginDefinition) -> Scorer:
        plugin_names = list_plugins(_PLUGIN_KIND)
        if definition.type not in plugin_names:
            known_types = [*definitions.DEFINITION_CLASSES, *plugin_names]
            raise ValueError(format_unknown_name("type", definition.type, known_types))
        plugin = load_plugin(_PLUGIN_KIND, definition.type)
        return create_plugin_scorer(plugin, definition.options, self._location)

    def _add_template(
        self, source: str, sample_variables: Sequence[str] = SAMPLE_VARIABLES
    ) -> ScorerTemplate:
        template = ScorerTemplate(self._compile_template(source, self._location), sample_variables)
        self.templates.append(template)
        return template


def _create_metric(definition: definitions.ReferenceDefinition) -> overlap.Metric:
    if isinstance(definition, definitions.EqualsDefinition):
        return checks.create_equality_metric(definition.ignore_case)
    if isinstance(definition, definitions.RougeDefinition):
        return overlap.create_rouge_metric(definition.variant)
    return overlap.create_chrf_metric() if definition.type == "chrf" else overlap.compute_token_f1


async def _apply_check(scorer: Scorer, negate: bool, context: ScoringContext) -> Score:
    try:
        score = await scorer(context)
    except ScorerError as error:
        return Score(value=None, explanation=str(error))
    if negate and score.value is not None:
        return Score(value=1 - score.value, explanation=score.explanation)
    return score

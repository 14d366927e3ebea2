"""Compile all templates of a task file, and check them against its columns."""

from collections.abc import Iterable

from harness.errors import InputError
from harness.tables.row import Row, create_row, normalize_column_name
from harness.taskfile.spec import TaskFile, is_tool_column
from harness.taskfile.templates import Template, has_template_syntax


class TemplateSet:
    """The compiled templates of `spec`. An optional template is None if its key is absent."""

    def __init__(self, spec: TaskFile, task_name: str, literal_braces: bool) -> None:
        self._literal_braces = literal_braces
        self._spec = spec
        self.task_name = task_name
        prompt_key = spec.get_prompt_key()
        prompt = getattr(spec, prompt_key)
        self.prompt = None if prompt is None else self._compile(prompt_key, prompt)
        self.messages = self._compile_column("messages", spec.messages) if spec.messages else None
        self.images = [self._compile("images", source) for source in spec.images]
        self.golds = [self._compile("gold", source) for source in spec.gold]
        if spec.messages and not spec.gold:
            filter_name = "final_tool_calls" if spec.answer == "tool_call" else "final_reply"
            self.golds = [self._compile_column("messages", spec.messages, filter_name)]
        self.tests = self._compile_optional("tests", spec.tests)
        self.preamble = self._compile_optional("preamble", spec.preamble)
        self.tool_columns = [
            self._compile_column("tools", entry)
            for entry in spec.tools
            if spec.answer == "tool_call" and is_tool_column(entry)
        ]
        self.choices = [self._compile("choices", source) for source in spec.choices]
        self.id = self._compile_optional("id", spec.id)
        self.rubric = None
        if spec.judge and spec.judge.rubric is not None:
            self.rubric = self._compile("judge.rubric", spec.judge.rubric)
        self.example_reply = self._compile_optional(
            "examples.reply", spec.examples.reply if spec.examples else None
        )
        self._system = self._compile_system("system", spec.system)
        self.item_system = self._system if self._system and self._system.columns else None
        shows_choices = spec.choices and "choices" in _collect_columns([self.prompt])
        scores_texts = spec.method == "loglikelihood" and spec.continuation == "text"
        if spec.shuffle is not None and not (shows_choices or scores_texts):
            raise InputError(
                f"{task_name}: shuffle needs `choices:`, and {{{{ choices }}}} in the prompt"
            )

    def get_used_columns(self) -> list[str]:
        """Return the columns that the request and the primary score use."""
        inputs = [self.prompt, self.messages, self.item_system, *self.images, *self.tool_columns]
        scoring = [self.rubric, self.tests, self.preamble, *self.golds, *self.choices]
        return sorted(_collect_columns([*inputs, *scoring]))

    def get_gold_only_columns(self) -> list[str]:
        """Return the columns that a gold or the tests use and that the model is not shown."""
        shown_columns = _collect_columns([self.prompt, self.item_system])
        # A conversation's final turn is a gold.
        gold_columns = _collect_columns([*self.golds, self.messages, self.tests])
        return sorted(gold_columns - (shown_columns - self._get_variable_names()))

    def render_constant_system(self) -> str | None:
        """Return the system prompt, unless it differs by item."""
        if self.item_system:
            return None
        return _render_constant(self._system, self._spec.system)

    def render_judge_system(self) -> str | None:
        """Return the judge's system prompt, which must be the same for every item."""
        source = self._spec.judge.system if self._spec.judge else None
        template = self._compile_system("judge.system", source)
        if template and template.columns:
            raise InputError(
                f"{template.location} cannot use the column {template.columns[0]!r}. Move "
                "per-item text to judge.rubric"
            )
        return _render_constant(template, source)

    def check_placeholders(self, row: Row) -> list[str]:
        """Reject `{column}` in place of `{{ column }}`, and return warnings for doubtful cases."""
        if self._literal_braces:
            return []
        for template in filter(None, (self.prompt, self.tests, *self.golds, *self.images)):
            if not template.columns and row.has_column(template.source):
                raise InputError(
                    f"{template.location} uses no column. Write "
                    f"{{{{ {normalize_column_name(template.source)} }}}}"
                )
        warnings = []
        known_names = row.keys() | self._get_variable_names()
        model_inputs = (self.prompt, self._system)
        others = (self.rubric, self.id, self.example_reply, *self.golds, *self.choices)
        for template in filter(None, (*model_inputs, *others)):
            for name in template.find_single_brace_names():
                column = normalize_column_name(name)
                message = f"{template.location} contains {{{name}}}, which is not replaced"
                if template in model_inputs and column in self.get_gold_only_columns():
                    # Probably a format instruction, such as 'End with "Answer: {answer}"'.
                    warnings.append(f"{message}: the model receives it literally")
                elif column in known_names:
                    raise InputError(
                        f"{message}. Write {{{{ {column} }}}} to insert the value, or "
                        f"{{{{ '{{{name}}}' }}}} to keep the literal text"
                    )
        return warnings

    def _get_variable_names(self) -> set[str]:
        """Return the variables that the task itself gives to the prompt."""
        names = set()
        if self._spec.choices:
            names.add("choices")
        if self._spec.answer == "label":
            names.add("labels")
        return names

    def _compile(self, key: str, source: str) -> Template:
        return Template(source, f"{self.task_name}: {key}")

    def _compile_column(self, key: str, path: str, *filter_names: str) -> Template:
        """Compile a column's name or a nested field's path, with or without double braces."""
        column, dot, field_path = path.strip("{} ").partition(".")
        expression = " | ".join([normalize_column_name(column) + dot + field_path, *filter_names])
        return self._compile(key, "{{ " + expression + " }}")

    def _compile_optional(self, key: str, source: str | None) -> Template | None:
        return self._compile(key, source) if source else None

    def _compile_system(self, key: str, source: str | None) -> Template | None:
        if self._literal_braces:
            return None
        if source and "{#" in source and not has_template_syntax(source):
            return None  # plain text that Jinja would parse as a comment
        return self._compile_optional(key, source)


def _collect_columns(templates: Iterable[Template | None]) -> set[str]:
    return {column for template in templates if template for column in template.columns}


def _render_constant(template: Template | None, source: str | None) -> str | None:
    if template and has_template_syntax(template.source):
        return template.render(create_row((), (), "every row"))
    return source  # not stripped, because stored calls are found by their exact text

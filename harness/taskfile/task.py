"""Load a task file as the task class that its kind of answer needs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness.task import Task
from harness.taskfile.file_task import FileTask
from harness.taskfile.spec import TaskFile, load_spec
from harness.taskfile.template_set import TemplateSet


def load_task_file(
    definition: Path | Mapping[str, Any], overrides: Mapping[str, Any], literal_braces: bool = False
) -> Task:
    """Load the task that a YAML file, or a dict with the same keys, defines.

    Args:
        definition: The file's path, or the dict.
        overrides: Values that replace the definition's, by dotted key such as `judge.rubric`.
        literal_braces: Whether `system` is plain text and `{column}` is accepted as text, as in
            the requests that a run file of format 1 has stored.

    Raises:
        InputError: A key, a template or the data is invalid.
    """
    task_name = str(definition) if isinstance(definition, Path) else "task"
    directory = definition.parent if isinstance(definition, Path) else Path()
    spec = load_spec(definition, overrides, task_name)
    task_class = _select_task_class(spec)
    return task_class(spec, TemplateSet(spec, task_name, literal_braces), directory.resolve())


def _select_task_class(spec: TaskFile) -> type[FileTask]:
    """The subclasses are imported on demand, for start-up time."""
    if spec.answer == "tool_call":
        from harness.taskfile.tool_call_task import ToolCallTask

        return ToolCallTask
    if spec.method == "loglikelihood":
        from harness.taskfile.loglikelihood_task import LogLikelihoodTask

        return LogLikelihoodTask
    if spec.answer == "judge":
        from harness.taskfile.judged_task import JudgedTask

        return JudgedTask
    return FileTask

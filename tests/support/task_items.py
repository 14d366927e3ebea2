"""Load a task file's items without running it."""

from pathlib import Path

from helpers import write_task

from harness.taskfile.task import load_task_file


def load_items(definition, **overrides):
    definition = definition if isinstance(definition, dict) else Path(definition)
    return list(load_task_file(definition, overrides).items())


def summarize_items(data, **keys):
    """Return the id, prompt and gold of each item of a task over the columns `q` and `a`."""
    return [(item.id, item.prompt, item.gold) for item in load_items(write_task(data=data, **keys))]

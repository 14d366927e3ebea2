"""Writes task.schema.json from the models of a task file's keys."""

import json
from pathlib import Path

from harness.taskfile.spec import TaskFile

if __name__ == "__main__":
    text = json.dumps(TaskFile.model_json_schema(), indent=1)
    Path(__file__).with_name("task.schema.json").write_text(text + "\n")

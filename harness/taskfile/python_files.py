"""Load the Python files that a task file names, which must be in or below its directory."""

from pathlib import Path
from types import ModuleType
from typing import Any

from harness.errors import InputError, format_unknown_name
from harness.plugins import get_python_file, load_python_file


class PythonFileLoader:
    """Executes each file once, so that tools and scorers from one file share its state."""

    def __init__(self, task_directory: Path, task_name: str) -> None:
        self._task_directory = task_directory
        self._task_name = task_name
        self._modules: dict[Path, ModuleType] = {}

    def load_module(self, file_name: str | Path) -> ModuleType:
        """Return the module in `file_name`, a path relative to the task's directory."""
        path = (self._task_directory / file_name).resolve()
        if not path.is_relative_to(self._task_directory):
            raise InputError(
                f"{self._task_name}: {file_name} is outside the task's directory, "
                f"{self._task_directory}. Move it there or below"
            )
        if path not in self._modules:
            self._modules[path] = load_python_file(path)
        return self._modules[path]

    def load_object(self, reference: str) -> Any:
        """Return the object that `file.py:name` refers to."""
        path = get_python_file(reference)
        if path is None:
            raise InputError(f"{self._task_name}: expected FILE.py:NAME, not {reference!r}")
        objects = vars(self.load_module(path))
        name = reference.rpartition(":")[2]
        if name not in objects:
            public_names = [key for key in objects if not key.startswith("_")]
            raise InputError(f"{path}: {format_unknown_name('name', name, public_names)}")
        return objects[name]

"""Refuses to run code or send keys as instructed by a run file that this user did not sign."""

import shlex
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from harness.errors import InputError
from harness.plugins import get_python_file, import_guard
from harness.settings import JUDGE_ROLE

_REPEATED_SETTING_ACTIONS = {"base_url": "send requests to", "mcp": "start or call the MCP server"}


class _Permission(NamedTuple):
    """Something that a run file asks for, and the flag that grants it."""

    action: str
    flag: str
    value: str


class TrustCheck:
    """The stored settings that need the user's consent.

    Args:
        command: The shell command that is being run.
        stored: The stored settings, or an empty dict if the file is trusted.
        changes: The user's keywords. A stored value that they replace needs no consent.
    """

    def __init__(self, command: str, stored: Mapping[str, Any], changes: Mapping[str, Any]) -> None:
        self._command = command
        self._stored_task: str = "" if "task" in changes else stored.get("task", "")
        self._permissions = [
            *_iter_permissions(stored, changes, "--"),
            *_iter_permissions(
                stored.get(JUDGE_ROLE) or {}, changes.get(JUDGE_ROLE) or {}, "--judge-"
            ),
        ]

    @contextmanager
    def guard_task_imports(self) -> Iterator[None]:
        """Require consent for the Python files that a stored task file names."""

        def check_import(path: Path) -> None:
            action = f"import {str(path)!r} for the task"
            self._permissions.append(_Permission(action, "--task", self._stored_task))
            self.check_values([self._stored_task])

        with import_guard.set(check_import if self._stored_task else None):
            yield

    def check_values(self, values: Collection[Any]) -> None:
        """Raise `InputError` if one of `values`, which are about to be used, needs consent."""
        if not any(permission.value in values for permission in self._permissions):
            return
        requests = "".join(f"  {each.action} {each.value!r}\n" for each in self._permissions)
        flags = shlex.join(word for each in self._permissions for word in (each.flag, each.value))
        raise InputError(
            f"this run file does not have your signature, and it asks to:\n{requests}"
            f"If you agree, give those values yourself ({flags}), or trust the file:\n"
            f"{self._command} --trust"
        )


def _iter_permissions(
    stored: Mapping[str, Any], changes: Mapping[str, Any], prefix: str
) -> Iterator[_Permission]:
    for name, value in stored.items():
        if name == "options":
            yield from _iter_option_permissions(value, changes.get(name) or {}, prefix)
        if name in changes or not value:
            continue
        flag = prefix + name.replace("_", "-")
        if name in ("task", "backend") and get_python_file(value):
            yield _Permission("import the Python file of", flag, value)
        elif name == "api_key_env":
            yield _Permission("send the key in the variable", flag, value)
        elif name == "ray":
            yield _Permission("connect to the Ray cluster", flag, value)
        elif name in _REPEATED_SETTING_ACTIONS:
            for element in value if isinstance(value, list) else [value]:
                yield _Permission(_REPEATED_SETTING_ACTIONS[name], flag, element)


def _iter_option_permissions(
    stored: Mapping[str, Any], changes: Mapping[str, Any], prefix: str
) -> Iterator[_Permission]:
    """An option such as `trust_remote_code` grants trust, which only this user can do."""
    for name, value in stored.items():
        if "trust" in name.lower() and name not in changes:
            yield _Permission("set the backend option", f"{prefix}option", f"{name}={value}")

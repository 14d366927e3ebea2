"""The errors that users see, and the helpers that format their messages."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib import import_module
from traceback import extract_tb
from types import ModuleType
from typing import Any

_MAX_NAME_LIST_LENGTH = 400
_MAX_EXCEPTION_MESSAGE_LENGTH = 300


class InputError(Exception):
    """Bad usage, input or credentials. The message names the cause and how to resolve it."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a run. Its calls are stored.

    Attributes:
        summary: The `Summary` or `Sweep` of what was finished.
    """

    def __init__(self, summary: Any) -> None:
        super().__init__(f"interrupted\n{summary}")
        self.summary = summary


def format_unknown_name(kind: str, name: str, known_names: Iterable[str]) -> str:
    """Say that there is no `kind` called `name`, suggest the closest one, and list them all."""
    names = sorted(known_names)
    names_by_lower_case = {known_name.lower(): known_name for known_name in names}
    matches = get_close_matches(name.lower(), names_by_lower_case, n=1)
    suggestion = f" Did you mean {names_by_lower_case[matches[0]]!r}?" if matches else ""
    name_list = truncate_text(", ".join(names), _MAX_NAME_LIST_LENGTH) or "none"
    return f"unknown {kind} {name!r}.{suggestion} Known: {name_list}"


def truncate_text(text: str, width: int = 80) -> str:
    """Collapse the whitespace of `text`, and cut it to at most `width` characters."""
    text = " ".join(text[: width * 10].split())
    return text if len(text) <= width else text[: width - 3] + "..."


def describe_exception(error: BaseException) -> str:
    """Describe an exception from a plug-in in one line, with the file and line that raised it."""
    frames = [frame for frame in extract_tb(error.__traceback__) if frame.filename[0] != "<"]
    location = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    message = truncate_text(str(error), _MAX_EXCEPTION_MESSAGE_LENGTH)
    return f"{type(error).__name__}: {message}{location}"


@contextmanager
def wrap_plugin_errors(plugin_name: str) -> Iterator[None]:
    """Convert any exception into an `InputError` that names `plugin_name`."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{plugin_name} failed with {describe_exception(error)}") from error


def import_extra(module: str, extra: str) -> ModuleType:
    """Import `module`, or raise an `InputError` that says how to install `extra`."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"this needs the {extra!r} extra ({error}). In the harness's checkout, run: "
            f'pip install ".[{extra}]"'
        ) from error

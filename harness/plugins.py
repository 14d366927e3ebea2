"""Loads tasks and backends by name or from a file, and instantiates them with user options."""

import importlib.util
import inspect
import json
import sys
from collections.abc import Callable, Collection, Mapping
from contextvars import ContextVar
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from harness.errors import InputError, format_unknown_name, wrap_plugin_errors
from harness.redaction import REDACTED
from harness.signatures import get_parameters, resolve_parameter_type
from harness.stored_settings import redact_setting
from harness.validation import format_validation_error, split_commas

# While an unsigned run file's task is loaded, this function may refuse to import a file.
import_guard = ContextVar[Callable[[Path], None] | None]("import_guard", default=None)
_VARIADIC_KINDS = (inspect.Parameter.VAR_KEYWORD, inspect.Parameter.VAR_POSITIONAL)
_OPTION_CONFIG = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)


def list_plugins(kind: str) -> list[str]:
    """Return the registered names of one `kind` of plug-in, such as "task" or "backend"."""
    return sorted(entry_points(group=f"harness.{kind}s").names)


def get_display_name(reference: Any) -> str:
    """Return a short name for a plug-in: `/a/b/app.py:answer` becomes `app.py:answer`."""
    return Path(str(redact_setting(reference)).removesuffix(f" {REDACTED}")).name


def is_task_file(reference: Any) -> bool:
    """Whether `reference` is the path of a YAML file."""
    return isinstance(reference, str | Path) and str(reference).lower().endswith((".yaml", ".yml"))


def get_python_file(reference: Any) -> Path | None:
    """Return the file of a `file.py:name` reference, or None for any other reference."""
    file_name = str(reference).rpartition(":")[0] if isinstance(reference, str | Path) else ""
    return Path(file_name) if file_name.endswith(".py") else None


def load_plugin(kind: str, reference: str) -> Any:
    """Return the object that a registered name or `file.py:name` refers to."""
    if path := get_python_file(reference):
        return _load_from_file(path, reference.rpartition(":")[2])
    for entry_point in entry_points(group=f"harness.{kind}s", name=reference):
        with wrap_plugin_errors(f"the {kind} plug-in {reference!r}"):
            return entry_point.load()
    if reference.endswith(".py"):
        raise InputError(f"name the {kind} in that file: {reference}:NAME")
    if kind == "task" and Path(reference).is_file():
        raise InputError(f"{reference} is not a task file. To write one: harness init {reference}")
    raise InputError(format_unknown_name(kind, reference, list_plugins(kind)))


def _load_from_file(path: Path, name: str) -> Any:
    module = load_python_file(path)
    if not hasattr(module, name):
        public_names = [key for key in vars(module) if not key.startswith("_")]
        raise InputError(f"{path}: {format_unknown_name('name', name, public_names)}")
    return getattr(module, name)


def load_python_file(path: Path) -> ModuleType:
    """Execute a user's Python file, and return it as a module."""
    if check_import := import_guard.get():
        check_import(path)
    absolute_path = path.resolve()
    # The module gets a private name, because the file may be called `json.py` or `harness.py`.
    spec = importlib.util.spec_from_file_location(f"_harness_user_{path.stem}", absolute_path)
    if spec is None or not path.is_file():
        raise InputError(f"there is no file {path}")
    if str(absolute_path.parent) not in sys.path:
        sys.path.append(str(absolute_path.parent))  # lets the file import its sibling modules
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    with wrap_plugin_errors(str(path)):
        # The bytecode cache is bypassed, because it misses an edit made within the same second.
        exec(compile(path.read_bytes(), str(absolute_path), "exec"), vars(module))
    return module


def instantiate_plugin(
    factory: Any,
    options: Mapping[str, Any],
    plugin_name: str,
    optional_arguments: Mapping[str, Any] | None = None,
) -> Any:
    """Call a class or function with `options`, and with the `optional_arguments` it declares."""
    if not (inspect.isclass(factory) or inspect.isroutine(factory)):
        if options:
            raise InputError(
                f"{plugin_name} is already built, so it can't take {', '.join(options)}"
            )
        return factory
    with wrap_plugin_errors(plugin_name):
        parameters = get_parameters(factory)
        defaults = {
            name: value for name, value in (optional_arguments or {}).items() if name in parameters
        }
        return factory(**bind_options(factory, {**defaults, **options}, plugin_name))


def bind_options(
    function: Callable[..., Any],
    options: Mapping[str, Any],
    plugin_name: str,
    reserved_names: Collection[str] = (),
) -> dict[str, Any]:
    """Convert `options` to the types that `function` declares for its parameters.

    The caller supplies the parameters in `reserved_names`, so they are not options.
    """
    declared = get_parameters(function)
    accepts_any_name = any(each.kind is each.VAR_KEYWORD for each in declared.values())
    parameters = {
        name: parameter
        for name, parameter in declared.items()
        if parameter.kind not in _VARIADIC_KINDS and name not in reserved_names
    }
    arguments = dict(options)
    for name, value in options.items():
        if name in parameters:
            try:
                arguments[name] = _convert_option(
                    value, resolve_parameter_type(function, parameters[name])
                )
            except ValidationError as error:
                raise InputError(f"{plugin_name}: {format_validation_error(error, name)}") from None
        elif not accepts_any_name:
            raise InputError(f"{plugin_name}: {format_unknown_name('parameter', name, parameters)}")
    for name, parameter in parameters.items():
        if name not in arguments and parameter.default is parameter.empty:
            requirement = "--model" if name == "model" else f"a value for {name}"
            raise InputError(f"{plugin_name} needs {requirement}")
    return arguments


def _convert_option(value: Any, option_type: Any) -> Any:
    if option_type is Any or option_type is type(value):
        return value
    # The type is wrapped in a tuple, because pydantic accepts no config for a model or dataclass.
    adapter: TypeAdapter[Any] = TypeAdapter(tuple[option_type], config=_OPTION_CONFIG)
    try:
        return adapter.validate_python([value])[0]
    except ValidationError as error:
        is_container_text = isinstance(value, str) and error.errors()[0]["type"].endswith("_type")
        if not is_container_text:
            raise
    container = parse_json_or_text(value) if value.startswith(("[", "{")) else split_commas(value)
    return adapter.validate_python([container])[0]


def parse_json_or_text(text: str) -> Any:
    """Return `text` parsed as JSON, or unchanged if it is not JSON."""
    try:
        return json.loads(text)
    except ValueError, RecursionError:
        return text

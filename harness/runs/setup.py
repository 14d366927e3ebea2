"""Loads a run's task and backends, and resolves its settings."""

import inspect
from collections.abc import Collection, Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

from harness.client.endpoints import BackendPool, LoadedEndpoint, check_budget_is_enforceable
from harness.client.group import CallFunction
from harness.client.shared_limits import SERVER_SETTINGS
from harness.errors import InputError, wrap_plugin_errors
from harness.execution.context import AskContext, build_judge_identity
from harness.plugins import (
    get_display_name,
    get_python_file,
    instantiate_plugin,
    is_task_file,
    load_plugin,
)
from harness.runs.required_scorers import check_required_scorers
from harness.runs.row_fields import select_backend_fields
from harness.runs.signing import compute_backend_fingerprint, compute_fingerprints
from harness.settings import JUDGE_ROLE, MODEL_ROLE, Settings
from harness.stored_settings import find_withheld_settings, serialize_setting
from harness.task import Task
from harness.tools import Tool

_DEFAULT_BACKEND = "simulator"
PROVIDER_BACKEND = "provider"  # chooses the backend, address and key from PROVIDER/MODEL
_SETTINGS_INHERITED_BY_JUDGE = (
    *SERVER_SETTINGS,
    "api_key_env",
    "headers",
    "options",
    "transport",
    "timeout",
)


class RunSetup:
    """A task and its backends, ready to run.

    Args:
        user_settings: The settings as the user gave them.
        stored_metadata: The metadata of the run file, if the run already exists.

    Attributes:
        user_settings: The settings as the user gave them.
        settings: The same, completed with the task's defaults.
        task: The task.
        endpoints: The loaded endpoints, by role.
        field_names: The columns that each role's backend receives.
        tools: The tools that the run adds to every sample, once its MCP servers are connected.
        warnings: The warnings of the task and the backends.
    """

    def __init__(
        self, user_settings: Settings, stored_metadata: Mapping[str, Any] | None = None
    ) -> None:
        stored_metadata = stored_metadata or {}
        self._literal_braces: bool = stored_metadata.get("literal_braces", False)
        self.user_settings = user_settings
        self.task = load_task(user_settings, self._literal_braces)
        check_required_scorers(list(self.task.get_scorers()))
        self.settings = _apply_task_defaults(user_settings, self.task)
        self._judge_identity = _build_judge_identity(self.settings, stored_metadata)
        self.endpoints: dict[str, LoadedEndpoint] = {}
        self.tools: list[Tool] = []
        self.field_names: dict[str, list[str]] = {}
        self.warnings = list(self.task.warnings)

    def list_summary_warnings(self) -> list[str]:
        """Return `warnings`, after any that concerns only the result."""
        if not self.settings.only_wrong:
            return self.warnings
        subset_warning = (
            f"this run has only the items that were wrong in {self.settings.only_wrong}, so its "
            "accuracy is not the task's"
        )
        return [subset_warning, *self.warnings]

    def load_endpoints(self, pool: BackendPool, skipped_roles: Collection[str] = ()) -> Self:
        """Load the backends of all roles but `skipped_roles`, and check them against the task."""
        self.endpoints = {
            role: self._load_endpoint(pool, role)
            for role in self.settings.endpoints
            if self.task.calls_model and role not in skipped_roles
        }
        check_budget_is_enforceable(self.settings, self.endpoints)
        for role, loaded in self.endpoints.items():
            backend_name = get_display_name(loaded.endpoint.backend)
            self.field_names[role] = select_backend_fields(loaded.backend, backend_name, self.task)
        self.warnings += self._check_items_with_backend()
        return self

    def _load_endpoint(self, pool: BackendPool, role: str) -> LoadedEndpoint:
        try:
            return pool.load_endpoint(role, self.settings)
        except InputError as error:
            if role == MODEL_ROLE:
                raise
            raise InputError(f"for the {role}, whose flags start with --{role}-: {error}") from None

    def _check_items_with_backend(self) -> list[str]:
        model = self.endpoints.get(MODEL_ROLE)
        check_items = getattr(model.backend, "check_items", None) if model else None
        if check_items is None:
            return []
        with wrap_plugin_errors("the task's items()"):
            item_ids = [str(item.id) for item in self.task.items()]
        return list(check_items(item_ids, self.settings.n))

    def build_ask_context(self, call_functions: Mapping[str, CallFunction]) -> AskContext:
        """Return what the samples need to replay stored calls and to make new ones."""
        backends = {role: loaded.backend for role, loaded in self.endpoints.items()}
        return AskContext(
            self.settings,
            backends,
            call_functions,
            self._judge_identity,
            self.field_names,
            self.tools,
        )

    def build_metadata(self) -> dict[str, Any]:
        """Return the run file's record of what is run."""
        user_keywords = self.user_settings.to_keywords()
        resolved_keywords = self.settings.to_keywords(include_defaults=True)
        metadata = {
            "settings": serialize_setting(user_keywords),
            "withheld": list(find_withheld_settings(user_keywords)),
            "resolved": serialize_setting(resolved_keywords),
            "fingerprints": compute_fingerprints(find_withheld_settings(resolved_keywords)),
            "task": {
                "name": get_display_name(self.settings.task),
                "labels": list(self.task.labels),
                "by": list(self.task.by),
                "scorers": list(self.task.get_scorers()),
                "definition": dict(self.task.definition),
            },
            "warnings": self.list_summary_warnings(),
            "literal_braces": self._literal_braces,
            "judge_identity": self._judge_identity,
        }
        for role in self.endpoints:
            key = "backend" if role == MODEL_ROLE else f"{role}_backend"
            metadata[key] = self._describe_backend(role)
        return metadata

    def _describe_backend(self, role: str) -> dict[str, Any]:
        loaded = self.endpoints[role]
        return {
            "name": get_display_name(loaded.endpoint.backend),
            "simulated": loaded.is_simulated,
            "address": getattr(loaded.backend, "address", None),
            "revision": getattr(loaded.backend, "revision", None),
            "source_hash": _hash_backend_code(loaded.endpoint.backend),
            "configuration": compute_backend_fingerprint(loaded.endpoint.backend),
            "fields": self.field_names[role],
            "depends_on_item_id": getattr(loaded.backend, "depends_on_item_id", False),
        }


def _build_judge_identity(
    settings: Settings, stored_metadata: Mapping[str, Any]
) -> dict[str, Any] | None:
    """Keep the run's first `max_tokens`, so that a new limit still finds the complete verdicts."""
    if JUDGE_ROLE not in settings.endpoints:
        return None
    identity = build_judge_identity(settings.endpoints[JUDGE_ROLE])
    stored_judge = stored_metadata.get("resolved", {}).get(JUDGE_ROLE)
    if stored_identity := stored_metadata.get("judge_identity", stored_judge):
        identity["max_tokens"] = stored_identity["max_tokens"]
    return identity


def _hash_backend_code(reference: Any) -> str | None:
    """Hash the file of a `file.py:name` backend, or the bytecode of a function."""
    if source_file := get_python_file(reference):
        return sha256(source_file.read_bytes()).hexdigest()
    if inspect.isfunction(reference):
        code = reference.__code__
        constants = [each for each in code.co_consts if not inspect.iscode(each)]
        return sha256(repr((code.co_code, constants, code.co_names)).encode()).hexdigest()
    return None


def load_task(settings: Settings, literal_braces: bool = False) -> Task:
    """Load the task that `settings` name, with its parameters."""
    source = settings.task
    if isinstance(source, str | Path):
        source = Path(source) if is_task_file(source) else load_plugin("task", str(source))
    if isinstance(source, Path | Mapping):
        from harness.taskfile.task import load_task_file

        return load_task_file(source, settings.params, literal_braces=literal_braces)
    plugin_name = f"the task {get_display_name(settings.task)}"
    task = instantiate_plugin(source, settings.params, plugin_name, {"seed": settings.seed})
    if not isinstance(task, Task):
        raise InputError(f"{plugin_name} is a {type(task).__name__}, not a harness.Task")
    return task


def _apply_task_defaults(settings: Settings, task: Task) -> Settings:
    model = settings.model_endpoint
    if not task.calls_model and (model.backend or model.model or model.base_url or settings.n > 1):
        raise InputError("this task calls no model, so it takes no --backend, --model or -n")
    keywords = {**task.generation, **settings.to_keywords()}
    keywords.setdefault(
        "backend", PROVIDER_BACKEND if _has_provider_prefix(keywords) else _DEFAULT_BACKEND
    )
    if task.judge is not None:
        judge_keywords = {**task.judge, **keywords.get(JUDGE_ROLE, {})}
        keywords[JUDGE_ROLE] = _inherit_model_settings(judge_keywords, keywords)
    elif keywords.pop(JUDGE_ROLE, None):
        raise InputError("this task has no judge, so the --judge flags don't apply")
    return Settings.from_keywords(keywords)


def _has_provider_prefix(keywords: Mapping[str, Any]) -> bool:
    return "/" in (keywords.get("model") or "")


def _inherit_model_settings(judge: dict[str, Any], model: dict[str, Any]) -> dict[str, Any]:
    """Complete a judge's settings. A judge on another server never inherits the model's key."""
    if "backend" in judge:
        return judge
    # Beside an explicit --backend and --model, the judge's name is literal like the model's.
    is_literal = "model" in model and model["backend"] != PROVIDER_BACKEND
    if _has_provider_prefix(judge) and not is_literal and judge["model"] != model.get("model"):
        return {"backend": PROVIDER_BACKEND, **judge}
    if judge.get("base_url"):
        return {"backend": model["backend"], **judge}
    names = list(_SETTINGS_INHERITED_BY_JUDGE)
    if judge.get("model", model.get("model")) == model.get("model"):
        names += ["model", "price"]
    return {name: model[name] for name in names if name in model} | judge

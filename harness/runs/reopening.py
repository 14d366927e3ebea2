"""What `resume` and `rescore` share: they load a run's stored settings with the user's changes."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness.client.endpoints import BackendPool
from harness.command_text import format_command
from harness.errors import InputError
from harness.execution.replay import RequestMismatch
from harness.plugins import get_display_name, get_python_file, is_task_file
from harness.runs.consistency import ScoringMismatch, check_requests
from harness.runs.setup import RunSetup
from harness.runs.signing import is_signed, sign_run
from harness.runs.trust import TrustCheck
from harness.settings import JUDGE_ROLE, MODEL_ROLE, Settings
from harness.storage.run_file import RunFile
from harness.stored_settings import flatten_settings, select_settings
from harness.validation import merge_dicts


class ReopenedRun:
    """An existing run, with its task and backends loaded from its stored settings.

    Args:
        command_name: "resume" or "rescore".
        run: The run file.
        changes: The keywords that override the stored settings.
        trust: Whether to accept an unsigned file's Python files and addresses.
        pool: The pool that loads the backends.
        skipped_roles: The roles whose backends are not needed.
    """

    def __init__(
        self,
        command_name: str,
        run: RunFile,
        changes: Mapping[str, Any],
        trust: bool,
        pool: BackendPool,
        skipped_roles: Collection[str] = (),
    ) -> None:
        self.run = run
        self.changes = {name: value for name, value in changes.items() if value is not None}
        self._was_signed = is_signed(run)
        self._is_trusted = trust or self._was_signed
        stored = run.read_metadata("settings")
        calls_model = MODEL_ROLE not in skipped_roles
        has_judge = bool(run.read_metadata("resolved")[JUDGE_ROLE])
        self._check_withheld_settings(command_name, uses_endpoints=has_judge or calls_model)
        self.keywords = merge_dicts(stored, changes)
        command = format_command(command_name, run.path, self.changes)
        trust_check = TrustCheck(command, {} if self._is_trusted else stored, self.changes)
        settings = Settings.from_keywords(self.keywords)
        self._check_task_exists(command_name, settings.task)
        mcp_servers = settings.mcp if calls_model else ()
        trust_check.check_values([settings.task, *mcp_servers])
        with trust_check.guard_task_imports():
            self.setup = RunSetup(settings, stored_metadata=run.metadata)
        _load_endpoints(self.setup, trust_check, pool, skipped_roles)
        self.metadata = self.setup.build_metadata()

    def _check_withheld_settings(self, command_name: str, uses_endpoints: bool) -> None:
        given_paths = [f"{path}." for path, _ in flatten_settings(self.changes)]
        missing_paths = [
            path
            for path in self.run.read_metadata("withheld")
            if (uses_endpoints or path.startswith(("task", "params")))
            and not any(given.startswith(f"{path}.") for given in given_paths)
        ]
        if missing_paths:
            missing = select_settings(self.run.read_metadata("settings"), missing_paths)
            command = format_command(
                command_name, self.run.path, merge_dicts(missing, self.changes), missing_paths
            )
            raise InputError(
                f"the run file does not hold {', '.join(missing_paths)}, which may be a secret or "
                f"a Python object. Give it again, as you did to `run`:\n{command}"
            )

    def _check_task_exists(self, command_name: str, task: Any) -> None:
        path = Path(task) if is_task_file(task) else get_python_file(task)
        if path and not path.is_file() and "task" not in self.changes:
            command = format_command(
                command_name, self.run.path, {**self.changes, "task": get_display_name(task)}
            )
            raise InputError(
                f"the run's task is no longer at {path}. Give its new path:\n{command}"
            )

    def check_requests(self) -> None:
        """Raise `RequestMismatch` if the changes would alter what the model receives."""
        check_requests(self.run, self.metadata, self._was_signed)

    def store_settings(self) -> None:
        """Replace the run's stored settings with the changed ones."""
        self.run.write_metadata(**self.metadata, totals=None)
        if self._is_trusted:
            sign_run(self.run)

    @contextmanager
    def suggest_commands(self) -> Iterator[None]:
        """End a mismatch error with the command that applies the change."""
        try:
            yield
        except RequestMismatch as error:
            keywords = dict(self.keywords)
            keywords["reuse"] = [str(self.run.path)]
            task = keywords.pop("task")
            command = format_command("run", task, keywords, self.run.read_metadata("withheld"))
            raise InputError(
                f"{error}. Revert the change, or start a new run, which reuses the replies to any "
                f"unchanged requests:\n{command}"
            ) from None
        except ScoringMismatch as error:
            changes = {
                key: value for key, value in self.changes.items() if key not in ("n", "limit")
            }
            command = format_command("rescore", self.run.path, changes)
            raise InputError(
                f"{error}. Revert the change, or apply it to the stored replies:\n{command}"
            ) from None


def _load_endpoints(
    setup: RunSetup, trust_check: TrustCheck, pool: BackendPool, skipped_roles: Collection[str]
) -> None:
    """Load the backends, and check each stored value before it is used."""
    for role, endpoint in setup.settings.endpoints.items():
        if role not in skipped_roles:
            trust_check.check_values(
                [f"{name}={value}" for name, value in endpoint.options.items()]
            )
            trust_check.check_values([endpoint.backend, endpoint.api_key_env, setup.settings.ray])
    setup.load_endpoints(pool, skipped_roles)
    for loaded in setup.endpoints.values():
        if getattr(loaded.backend, "sends_credentials", True):
            trust_check.check_values(loaded.endpoint.base_url)

"""What all samples of a run share, and the parts of a request that derive from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from harness.backend import Backend, Request
from harness.client.credentials import build_redactor
from harness.client.group import CallFunction
from harness.errors import InputError
from harness.item import Item
from harness.plugins import get_display_name
from harness.redaction import Redactor
from harness.settings import Endpoint, Settings
from harness.stored_settings import serialize_setting
from harness.tools import Tool

# These settings are part of a judge's stored requests, in this order.
_JUDGE_IDENTITY_SETTINGS = (
    "model",
    "system",
    "temperature",
    "reasoning_effort",
    "max_tokens",
    "extra_body",
    "options",
)
_SEED_OFFSET_PER_OCCURRENCE = 1_000_003
_SEED_OFFSET_PER_JUDGE_ROUND = 100_003


class UnsupportedRequest(InputError):
    """The backend cannot serve a request, which was therefore not sent."""


@dataclass(frozen=True)
class AskContext:
    """The settings and services of a run.

    Attributes:
        settings: The resolved settings.
        backends: The backends that requests are checked against, by role.
        call_functions: The function that makes a call, by role. Other roles only replay.
        judge_identity: The settings that distinguish the judge's stored calls.
        field_names: The columns that each role's backend receives.
        tools: The tools that the run adds to every sample.
    """

    settings: Settings
    backends: Mapping[str, Backend]
    call_functions: Mapping[str, CallFunction]
    judge_identity: dict[str, Any] | None
    field_names: Mapping[str, Sequence[str]]
    tools: Sequence[Tool]

    @cached_property
    def redactor(self) -> Redactor:
        """Removes the run's credentials from the output of tasks, tools and scorers."""
        return build_redactor(self.settings.endpoints.values(), self.settings.mcp)

    def check_request(self, role: str, request: Request) -> None:
        """Raise `UnsupportedRequest` if the backend of `role` cannot serve `request`."""
        backend = self.backends.get(role)
        if backend is None:
            return
        for capability in sorted(
            request.list_capabilities() - set(getattr(backend, "capabilities", ()))
        ):
            backend_name = get_display_name(self.settings.endpoints[role].backend)
            raise UnsupportedRequest(
                f"item {request.item} needs the capability {capability.value!r}, which the backend "
                f"{backend_name} does not have"
            )
        if check_request := getattr(backend, "check_request", None):
            try:
                check_request(request)
            except InputError as error:
                raise UnsupportedRequest(f"item {request.item}: {error}") from None


def build_judge_identity(judge: Endpoint) -> dict[str, Any]:
    """Return the settings that distinguish one judge's stored verdicts from another's."""
    values = {name: getattr(judge, name) for name in _JUDGE_IDENTITY_SETTINGS}
    return {"backend": get_display_name(judge.backend), **serialize_setting(values)}


def select_fields(item: Item, names: Sequence[str]) -> dict[str, Any] | None:
    """Return the value of `Request.fields` for a backend that receives the columns `names`."""
    return {name: item.fields[name] for name in names if name in item.fields} if names else None


def compute_seed(run_seed: int, sample_index: int, occurrence: int, judge_round: int = 0) -> int:
    """Return a call's seed, which differs for each repetition of a prompt."""
    return (
        run_seed
        + sample_index
        + occurrence * _SEED_OFFSET_PER_OCCURRENCE
        + judge_round * _SEED_OFFSET_PER_JUDGE_ROUND
    )

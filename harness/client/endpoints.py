"""Loads the backend of each endpoint, and looks up its prices and its output limit."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from harness.backend import Backend, BatchBackend, Capability
from harness.client.loading import load_backend
from harness.client.pricing import PriceTable, get_model_name
from harness.client.replicas import close_backend
from harness.errors import InputError
from harness.settings import MODEL_ROLE, Endpoint, Settings


@dataclass(frozen=True)
class LoadedEndpoint:
    """An endpoint with its backend."""

    endpoint: Endpoint
    backend: Backend
    prices: PriceTable

    @property
    def output_limit(self) -> int | None:
        """The user's `max_tokens`, or else the backend's default, if it has one."""
        return self.endpoint.max_tokens or getattr(self.backend, "max_tokens", None)

    @property
    def concurrency(self) -> int | None:
        """The user's concurrency limit, else the backend's default, or None to adapt it."""
        return self.endpoint.concurrency or getattr(self.backend, "default_concurrency", None)

    @property
    def timeout(self) -> float:
        """The user's timeout in seconds, else the backend's default, else the general default."""
        if "timeout" in self.endpoint.model_fields_set:
            return self.endpoint.timeout
        return getattr(self.backend, "default_timeout", None) or self.endpoint.timeout

    @property
    def address(self) -> str | None:
        """The server's address, if the backend has one."""
        return getattr(self.backend, "address", None)

    @property
    def is_simulated(self) -> bool:
        """Whether the backend stands in for a real model."""
        return bool(getattr(self.backend, "simulated", False))

    @property
    def is_rate_limited(self) -> bool:
        """Whether the request rate must adapt to a server's limit, or to the user's."""
        has_user_limit = bool(self.endpoint.rpm or self.endpoint.tpm)
        has_server_limit = getattr(self.backend, "has_rate_limit", True)
        return (has_user_limit or has_server_limit) and not self.is_simulated

    @property
    def is_offline(self) -> bool:
        """Whether the backend answers at once and for free."""
        return bool(getattr(self.backend, "offline", False))


class BackendPool:
    """The backends of one or more runs. Runs with the same endpoint share one backend."""

    def __init__(self) -> None:
        self._backends: dict[tuple[str, str], Backend] = {}

    def load_endpoint(self, role: str, settings: Settings) -> LoadedEndpoint:
        """Load the endpoint of `role`, or raise `InputError` if its settings are invalid."""
        endpoint = settings.endpoints[role]
        key = (role, repr(endpoint))
        if key not in self._backends:
            self._backends[key] = _load_backend_for_role(role, settings)
        backend = self._backends[key]
        is_batched = settings.batch and role == MODEL_ROLE
        if is_batched and not isinstance(backend, BatchBackend):
            raise InputError("--batch needs one backend with a batch API: openai or anthropic")
        if endpoint.choices_per_request > 1 and role == MODEL_ROLE:
            _check_multiple_choices(backend, is_batched)
        address = getattr(backend, "address", None)
        model = get_model_name(backend) or endpoint.model
        fixed_prices = endpoint.price or (
            [0.0, 0.0] if getattr(backend, "is_free", False) else None
        )
        prices = PriceTable(fixed_prices, model, address, is_batched, endpoint.extra_body)
        return LoadedEndpoint(endpoint, backend, prices)

    async def aclose(self) -> None:
        """Close all backends. An error in doing so does not affect the stored results."""
        for backend in self._backends.values():
            with suppress(Exception):
                await close_backend(backend)


def _check_multiple_choices(backend: Backend, is_batched: bool) -> None:
    if is_batched:
        raise InputError("--choices-per-request can't be combined with --batch")
    if Capability.MULTIPLE_CHOICES not in getattr(backend, "capabilities", ()):
        raise InputError(
            "--choices-per-request needs a backend with the capability 'multiple_choices', such "
            "as openai. Omit the flag to send one request for each sample"
        )


def _load_backend_for_role(role: str, settings: Settings) -> Backend:
    if settings.ray and role == MODEL_ROLE:
        from harness.client.ray_pool import connect_through_ray

        return connect_through_ray(settings)
    return load_backend(settings.endpoints[role])


def check_budget_is_enforceable(
    settings: Settings, endpoints: Mapping[str, LoadedEndpoint]
) -> None:
    """Raise `InputError` if a call's maximum cost or size is unknown and the budget needs it."""
    for role, loaded in endpoints.items():
        prefix = "--" if role == MODEL_ROLE else f"--{role}-"
        if settings.max_cost and loaded.prices.compute_max_cost(1, 1) is None:
            raise InputError(
                f"--max-cost can't be enforced, because the {role}'s price is unknown. Give "
                f"{prefix}price INPUT,OUTPUT in US dollars per million tokens"
            )
        if (settings.max_cost or settings.max_tokens_total) and not loaded.output_limit:
            raise InputError(
                "a limit on tokens or cost can't be enforced while the length of a reply is "
                f"unlimited. Give {prefix}max-tokens"
            )

"""`--ray`: builds the backend inside each of a pool of Ray actors. The driver does the rest."""

import os
from collections.abc import Mapping
from typing import Any

from harness.backend import Backend, BackendError, Reply, Request, Unreachable
from harness.client.loading import load_backend
from harness.client.pricing import get_model_name
from harness.client.replicas import ReplicaPool
from harness.errors import InputError, import_extra, wrap_plugin_errors
from harness.settings import Endpoint, Settings
from harness.stored_settings import serialize_setting

_FORWARDED_ATTRIBUTES = (
    "simulated",
    "address",
    "max_tokens",
    "field_names",
    "required_field_names",
    "depends_on_item_id",
    "capabilities",
    "warms_cache_first",
    "default_concurrency",
    "default_timeout",
    "has_rate_limit",
    "is_free",
    "revision",
)
_UNLIMITED_RESTARTS = -1


class _BackendActor:
    """Runs in a Ray worker. It returns its errors, because Ray wraps those that are raised."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._backend: Backend | None = None
        self._load_error = ""
        try:
            self._backend = load_backend(endpoint)
        except InputError as error:
            self._load_error = str(error)

    async def get_attributes(self) -> dict[str, Any] | InputError:
        if self._backend is None:
            return InputError(f"in a Ray actor, {self._load_error}")
        names = [name for name in _FORWARDED_ATTRIBUTES if hasattr(self._backend, name)]
        attributes = {name: getattr(self._backend, name) for name in names}
        return attributes | {"model": get_model_name(self._backend)}

    async def complete(self, request: Request) -> Reply | BackendError:
        if self._backend is None:
            return Unreachable(self._load_error)
        try:
            return await self._backend.complete(request)
        except BackendError as error:
            return error


class _ActorProxy:
    """The driver's backend for one actor."""

    sends_credentials = True  # a node may have keys that the driver cannot inspect

    def __init__(self, ray: Any, handle: Any, attributes: Mapping[str, Any]) -> None:
        self._ray = ray
        self._handle = handle
        vars(self).update(attributes)

    async def complete(self, request: Request) -> Reply:
        try:
            result: Reply | BackendError = await self._handle.complete.remote(request)
        except self._ray.exceptions.RayActorError as error:
            raise Unreachable(f"a Ray actor is unavailable ({type(error).__name__})") from None
        if isinstance(result, BackendError):
            raise result
        return result

    async def aclose(self) -> None:
        self._ray.kill(self._handle)


def connect_through_ray(settings: Settings) -> Backend:
    """Start the actors, and return a backend that balances calls over them.

    Raises:
        InputError: Ray is not installed, the actors do not fit, or the backend fails to load.
    """
    ray = _initialize_ray(settings.ray)
    actor_count = _choose_actor_count(ray, settings)
    endpoint = settings.model_endpoint.model_copy()
    if isinstance(endpoint.backend, str):
        endpoint.backend = serialize_setting(endpoint.backend)  # makes a file's path absolute
    actor_class = ray.remote(_BackendActor).options(
        num_cpus=settings.ray_cpus,
        num_gpus=settings.ray_gpus,
        max_restarts=_UNLIMITED_RESTARTS,
        scheduling_strategy="SPREAD",
    )
    with wrap_plugin_errors("starting the Ray actors"):
        handles = [actor_class.remote(endpoint) for _ in range(actor_count)]
        references = [handle.get_attributes.remote() for handle in handles]
        results = ray.get(references, timeout=endpoint.timeout)
    for result in results:
        if isinstance(result, InputError):
            raise result
    return ReplicaPool([_ActorProxy(ray, handle, results[0]) for handle in handles])


def _initialize_ray(address: str | None) -> Any:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    ray = import_extra("ray", "ray")
    if not ray.is_initialized():
        options = {"include_dashboard": False} if address == "local" else {}
        with wrap_plugin_errors(f"connecting to Ray at {address}"):
            ray.init(address=address, logging_level="ERROR", log_to_driver=False, **options)
    return ray


def _choose_actor_count(ray: Any, settings: Settings) -> int:
    resources = {"CPU": settings.ray_cpus, "GPU": settings.ray_gpus}
    requirements = {name: amount for name, amount in resources.items() if amount}
    capacity = 0
    for node in ray.nodes():
        if node["Alive"]:
            available = node["Resources"]
            ratios = [available.get(name, 0) / amount for name, amount in requirements.items()]
            capacity += int(min(ratios, default=1))
    actor_count = settings.ray_actors or capacity
    if not actor_count or (requirements and actor_count > capacity):
        raise InputError(
            f"the Ray cluster has capacity for {capacity} actors of {settings.ray_cpus:g} CPUs and "
            f"{settings.ray_gpus:g} GPUs. Lower --ray-actors, --ray-cpus or --ray-gpus"
        )
    return actor_count

"""Balances calls over several copies of a backend."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from harness.backend import (
    Backend,
    BackendError,
    RateLimited,
    Reply,
    Request,
    Transient,
    Unreachable,
)

_MAX_CONSECUTIVE_FAILURES = 3
_MIN_COOLDOWN_SECONDS = 0.5
_MAX_COOLDOWN_SECONDS = 5.0
_COOLDOWN_GROWTH_FACTOR = 1.5


@dataclass
class _Replica:
    backend: Backend
    in_flight_count: int = 0
    failure_count: int = 0
    cooldown_seconds: float = 0.0
    cooldown_end_time: float = 0.0
    last_call_time: float = 0.0

    @property
    def is_healthy(self) -> bool:
        return not self.cooldown_seconds

    def record_reply(self) -> None:
        self.failure_count = 0
        self.cooldown_seconds = 0.0
        self.cooldown_end_time = 0.0

    def record_failure(self, is_unavailable: bool) -> None:
        self.failure_count += 1
        if is_unavailable or self.failure_count >= _MAX_CONSECUTIVE_FAILURES:
            cooldown = max(self.cooldown_seconds * _COOLDOWN_GROWTH_FACTOR, _MIN_COOLDOWN_SECONDS)
            self.cooldown_seconds = min(cooldown, _MAX_COOLDOWN_SECONDS)
            self.cooldown_end_time = time.monotonic() + self.cooldown_seconds


class ReplicaPool:
    """A backend that sends each call to the healthy replica with the fewest calls in flight.

    Its optional attributes are those of the first replica, except for `sends_credentials` and
    `default_concurrency`.
    """

    def __init__(self, backends: Sequence[Backend]) -> None:
        self._replicas = [_Replica(backend) for backend in backends]
        self.sends_credentials = any(
            getattr(backend, "sends_credentials", True) for backend in backends
        )
        limits = [getattr(backend, "default_concurrency", None) or 0 for backend in backends]
        self.default_concurrency = sum(limits) or None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._replicas[0].backend, name)

    async def complete(self, request: Request) -> Reply:
        """Return one replica's reply. Its error has `retry_now` if another replica is healthy."""
        replica = self._select_replica()
        replica.in_flight_count += 1
        try:
            reply = await replica.backend.complete(request)
        except (Transient, RateLimited) as error:
            replica.record_failure(is_unavailable=isinstance(error, Unreachable | RateLimited))
            has_healthy_replica = any(other.is_healthy for other in self._replicas)
            error.retry_now = has_healthy_replica and not replica.is_healthy
            raise
        except BackendError:  # it concerns the request, not the replica
            raise
        except (Exception, asyncio.CancelledError) as error:
            # The timeout of a call cancels it.
            replica.record_failure(is_unavailable=isinstance(error, asyncio.CancelledError))
            raise
        finally:
            replica.in_flight_count -= 1
        replica.record_reply()
        return reply

    def _select_replica(self) -> _Replica:
        now = time.monotonic()

        def compute_priority(replica: _Replica) -> tuple[bool, int, float]:
            return replica.cooldown_end_time > now, replica.in_flight_count, replica.last_call_time

        replica = min(self._replicas, key=compute_priority)
        replica.last_call_time = now
        if not replica.is_healthy:  # this call probes it, and others avoid it meanwhile
            replica.cooldown_end_time = now + _MAX_COOLDOWN_SECONDS
        return replica

    async def aclose(self) -> None:
        """Close every replica."""
        for replica in self._replicas:
            await close_backend(replica.backend)


async def close_backend(backend: Backend) -> None:
    """Call the optional `aclose` method of `backend`."""
    if aclose := getattr(backend, "aclose", None):
        await aclose()

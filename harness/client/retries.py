"""Decides which failed attempts of a call are retried, and after what delay."""

import random
import time

from harness.backend import BackendError, Blocked, RateLimited, Refused, Rejected
from harness.client.health import HealthMonitor

MAX_REJECTION_RETRIES = 2
_MAX_IMMEDIATE_RETRIES = 10
_INITIAL_BACKOFF_SECONDS = 0.25
_MAX_BACKOFF_SECONDS = 10.0
_MAX_BACKOFF_DOUBLINGS = 16
# With this little jitter, the default 8 retries span more than 25 seconds.
_MIN_JITTER_FACTOR = 0.75
_MAX_RETRY_AFTER_JITTER_SHARE = 0.25


def compute_backoff(failure_count: int) -> float:
    """Return the jittered exponential delay after `failure_count` failed attempts."""
    backoff = _INITIAL_BACKOFF_SECONDS * 2.0 ** min(failure_count - 1, _MAX_BACKOFF_DOUBLINGS)
    return min(backoff, _MAX_BACKOFF_SECONDS) * random.uniform(_MIN_JITTER_FACTOR, 1)


def is_permanent_error(error: BackendError) -> bool:
    """Whether sending the same request again cannot succeed."""
    if not error.should_retry:
        return True
    return isinstance(error, Refused | Blocked) and not isinstance(error, Rejected)


class RetryPolicy:
    """Counts the retries of one call.

    Args:
        max_retries: The value of `--retries`.
        health: The backend's health monitor, or None if the backend is offline.
    """

    def __init__(self, max_retries: int, health: HealthMonitor | None) -> None:
        self._max_retries = max_retries
        self._health = health
        self._retry_count = 0
        self._immediate_retry_count = 0
        self._rejection_count = 0

    def should_retry(self, error: BaseException) -> bool:
        """Count an attempt that raised `error`, and return whether to make another one."""
        if not isinstance(error, BackendError) or is_permanent_error(error):
            return False
        if error.retry_now:
            self._immediate_retry_count += 1
            if self._immediate_retry_count <= _MAX_IMMEDIATE_RETRIES:
                return True
        if isinstance(error, Rejected):
            self._rejection_count += 1
            if self._rejection_count > MAX_REJECTION_RETRIES:
                return False
        if self._is_bounded_by_outage_deadline(error):
            return True
        self._retry_count += 1
        return self._retry_count <= self._max_retries

    def _is_bounded_by_outage_deadline(self, error: BackendError) -> bool:
        """Whether `error` says nothing about this request, so that it uses up no retry."""
        if self._health is None or not self._max_retries:
            return False
        return isinstance(error, RateLimited) or self._health.is_in_outage(time.monotonic())

    def compute_delay(self, error: BaseException | None, failure_count: int) -> float:
        """Return the seconds to wait after `error`."""
        if self._health is None or not isinstance(error, BackendError) or error.retry_now:
            return 0.0
        backoff = compute_backoff(failure_count)
        deadline = self._health.compute_outage_deadline()
        now = time.monotonic()
        if deadline is not None and deadline > now:
            backoff = min(backoff, deadline - now)  # so that an outage stops the run on time
        if retry_after := error.retry_after:
            return retry_after + min(backoff, retry_after * _MAX_RETRY_AFTER_JITTER_SHARE)
        return backoff

"""Distinguishes failures of single items from failures of the whole backend."""

from collections import Counter
from dataclasses import dataclass, field

from harness.backend import BackendError, Blocked, RateLimited, Refused, Rejected, Unreachable
from harness.client.cancellation import CancellationToken, StopReason
from harness.client.invocation import UnexpectedException

_UNREACHABLE_TIMEOUT_SECONDS = 8.0  # no connection, or only errors since the start
_OUTAGE_TIMEOUT_SECONDS = 75.0  # longer than the window of a per-minute rate limit
_MIN_OUTAGE_SECONDS = 1.0
_MAX_RETRY_AFTER_SECONDS = 600.0
_CONNECT_SECONDS = 6.0  # an older call has connected, so the server is processing it
_MIN_OUTAGE_FAILURES = 3
_MIN_OUTAGE_ITEMS = 3

# The numbers of consecutive items that stop a run.
_MAX_REFUSED_ITEMS = 25
_MAX_BLOCKED_ITEMS = 25
_MAX_REJECTED_ITEMS = 5
_MAX_ITEMS_WITH_EXCEPTION = 3
_MAX_EXCEPTIONS_PER_ITEM = 3


@dataclass
class _FailureStreak:
    """The failed attempts since the backend last answered or refused a request."""

    start_time: float
    earliest_deadline: float
    failure_count: int = 0
    item_indices: set[int] = field(default_factory=set)
    has_server_wide_error: bool = False  # a rate limit or a connection error
    is_temporary: bool = False  # the server reported a rate limit or an overload
    unreachable_since: float | None = None

    @property
    def is_server_wide(self) -> bool:
        return self.has_server_wide_error or len(self.item_indices) >= _MIN_OUTAGE_ITEMS


class HealthMonitor:
    """Stops the run when the failures of one backend do not depend on the item.

    An item that failed while others were answered is a known failing item. Its further failures
    are no evidence about the backend, even if no other item is left.

    Args:
        cancellation: The token that stops the run.
        has_stored_replies: Whether the backend answered before this run was resumed.
        retries: The value of `--retries`.

    Attributes:
        has_replied: Whether the backend has answered since this monitor was created.
    """

    def __init__(
        self, cancellation: CancellationToken, has_stored_replies: bool, retries: int
    ) -> None:
        self.has_replied = False
        self._cancellation = cancellation
        self._has_stored_replies = has_stored_replies
        self._max_exceptions_per_item = min(_MAX_EXCEPTIONS_PER_ITEM, retries + 1)
        self._streak: _FailureStreak | None = None
        self._known_failing_items: set[int] = set()
        # These cover the time since the last reply.
        self._failing_items: set[int] = set()
        self._refused_items: set[int] = set()
        self._rejected_items: set[int] = set()
        self._blocked_items: set[int] = set()
        self._exception_counts: Counter[int] = Counter()  # by item; the maximum over its calls

    def record_reply(self) -> None:
        """Record that a call was answered."""
        self.has_replied = True
        self._streak = None
        if self._failing_items:
            self._known_failing_items |= self._failing_items
            self._failing_items.clear()
            self._refused_items.clear()
            self._rejected_items.clear()
            self._exception_counts.clear()

    def record_stored_failure(self, item_index: int) -> None:
        """Record that a call of this item had failed before the run was resumed."""
        if self._has_stored_replies:
            self._known_failing_items.add(item_index)

    def record_failed_attempt(
        self,
        error: BackendError,
        item_index: int,
        start_time: float,
        now: float,
        oldest_start_time: float | None,
    ) -> None:
        """Record an attempt that failed, and stop the run if an outage has lasted too long.

        `oldest_start_time` is that of the oldest call still in flight.
        """
        self._failing_items.add(item_index)
        if isinstance(error, Refused | Blocked):
            self._streak = None
            return
        if error.retry_after > _MAX_RETRY_AFTER_SECONDS:
            message = f"the server asks to wait {error.retry_after:.0f} s: {error}"
            self._cancellation.stop(StopReason.OUTAGE, message)
        streak = self._extend_streak(error, item_index, start_time, now)
        deadline = self.compute_outage_deadline()
        if deadline is None or now < deadline or streak.failure_count < _MIN_OUTAGE_FAILURES:
            return
        is_processing = oldest_start_time is not None and now - oldest_start_time > _CONNECT_SECONDS
        # If this call hung although it was sent after the deadline, the others hang too.
        is_hanging = now - start_time > _CONNECT_SECONDS and start_time > deadline
        if is_hanging or not is_processing:
            self._cancellation.stop(StopReason.OUTAGE, f"the backend keeps failing: {error}")

    def _extend_streak(
        self, error: BackendError, item_index: int, start_time: float, now: float
    ) -> _FailureStreak:
        if self._streak is None:
            earliest_deadline = now + max(error.retry_after, _MIN_OUTAGE_SECONDS)
            self._streak = _FailureStreak(start_time, earliest_deadline)
        streak = self._streak
        streak.failure_count += 1
        if item_index not in self._known_failing_items:
            streak.item_indices.add(item_index)
        if isinstance(error, RateLimited | Unreachable):
            streak.has_server_wide_error = True
        if isinstance(error, RateLimited) or error.is_overload or error.retry_after:
            streak.is_temporary = True
        if not isinstance(error, Unreachable):
            streak.unreachable_since = None
        elif streak.unreachable_since is None:
            streak.unreachable_since = start_time
        return streak

    def compute_outage_deadline(self) -> float | None:
        """Return the time after which a failure stops the run, or None if there is no outage."""
        streak = self._streak
        if streak is None or not streak.is_server_wide:
            return None
        may_recover = self.has_replied or streak.is_temporary
        timeout = _OUTAGE_TIMEOUT_SECONDS if may_recover else _UNREACHABLE_TIMEOUT_SECONDS
        deadline = streak.start_time + timeout
        if streak.unreachable_since is not None:
            deadline = min(deadline, streak.unreachable_since + _UNREACHABLE_TIMEOUT_SECONDS)
        return max(deadline, streak.earliest_deadline)

    def is_in_outage(self, now: float) -> bool:
        """Whether every call has failed for a while, and the outage deadline is still ahead."""
        deadline = self.compute_outage_deadline()
        if deadline is None or self._streak is None:
            return False
        return self._streak.start_time + _UNREACHABLE_TIMEOUT_SECONDS <= now < deadline

    def record_failed_call(self, error: BackendError, item_index: int) -> None:
        """Record a call whose last attempt failed, and stop the run if every item fails so."""
        if item_index in self._known_failing_items:
            return
        if isinstance(error, Blocked) and not self.has_replied:
            self._blocked_items.add(item_index)
            if len(self._blocked_items) >= _MAX_BLOCKED_ITEMS:
                self._stop_for_items(len(self._blocked_items), "blocked", error)
        if isinstance(error, Rejected):
            self._rejected_items.add(item_index)
            if len(self._rejected_items) >= _MAX_REJECTED_ITEMS:
                self._stop_for_items(len(self._rejected_items), "refused", error)
        if isinstance(error, Refused) and not (self.has_replied or self._has_stored_replies):
            self._refused_items.add(item_index)
            if len(self._refused_items) >= _MAX_REFUSED_ITEMS:
                self._stop_for_items(len(self._refused_items), "refused", error)

    def _stop_for_items(self, item_count: int, verb: str, error: BackendError) -> None:
        message = f"the server {verb} {item_count} consecutive items: {error}"
        self._cancellation.stop(StopReason.FATAL, message)

    def record_exception(self, item_index: int, attempt_count: int) -> None:
        """Record that the backend raised on attempt number `attempt_count` of a call."""
        if not self.has_replied and item_index not in self._known_failing_items:
            self._failing_items.add(item_index)
            counts = self._exception_counts
            counts[item_index] = max(counts[item_index], attempt_count)

    @property
    def suspects_bug(self) -> bool:
        """Whether the backend has raised on several items, and has not answered any."""
        return len(self._exception_counts) >= _MAX_ITEMS_WITH_EXCEPTION

    @property
    def has_confirmed_bug(self) -> bool:
        """Whether the backend has also raised on the retries of several items."""
        counts = self._exception_counts.values()
        item_count = sum(count >= self._max_exceptions_per_item for count in counts)
        return item_count >= _MAX_ITEMS_WITH_EXCEPTION

    def stop_for_bug(self, error: UnexpectedException) -> None:
        """Stop the run with the traceback of `error`."""
        self._cancellation.stop(
            StopReason.FATAL,
            f"the backend raised an exception on each of the first {len(self._exception_counts)} "
            f"items, and answered none:\n{error.traceback_text}",
        )

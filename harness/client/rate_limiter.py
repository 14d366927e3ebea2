"""Estimates the request rate that a server accepts, and spaces requests to match it.

The limiter receives the current time as an argument and never sleeps, so it can be tested in
simulated time. docs/paid-calls.md describes the algorithm.
"""

from collections import deque
from dataclasses import dataclass
from enum import Enum, auto
from math import inf

from harness.backend import Allowance, Limits

# Slow start. Rates are in requests per second.
_INITIAL_RATE = 100.0
_RATE_INCREASE_PER_REQUEST = 7.5
_RATE_INCREASE_PER_REPLY = 22.5
_REQUESTS_BEFORE_REPLY_INCREASE = 30
_INITIAL_TOLERATED_REJECTIONS = 8
_TOLERATED_REJECTIONS_GROWTH = 4
_INITIAL_REJECTION_WINDOW_SIZE = 3
_MAX_REJECTION_WINDOW_SIZE = 24
_MAX_REQUESTS_PER_CLUSTERED_REJECTION = 1.2

# Rate decrease.
_HEADROOM_FACTOR = 0.98
_MIN_DECREASE_FACTOR = 0.5
_MAX_INEFFECTIVE_DECREASES = 7
_MEASUREMENT_SECONDS = 1.0
_MIN_MEASURED_REQUESTS = 10
_MAX_HISTORY_LENGTH = 20_000

# A temporary factor on the rate, applied after repeated decreases.
_THROTTLE_STEP_FACTOR = 0.8
_MIN_THROTTLE_FACTOR = 0.1
_THROTTLE_RECOVERY_PER_SECOND = 1.5

# Probing for a higher rate.
_LINEAR_GROWTH_PER_SECOND = 0.01
_RATE_DOUBLING_SECONDS = 6.5
_GROWTH_EXPONENT = 5
# Below this rate, growth follows the request count and not the time, which limits the rejections.
_MIN_PROBE_CLOCK_RATE = 30
_PROBE_CLOCK_RAMP_SECONDS = 8

# Pauses while every request is rejected.
_MIN_PAUSE_SECONDS = 0.05
_MIN_PAUSE_REQUEST_INTERVALS = 3
_MIN_PAUSE_REFERENCE_RATE = 15
_PAUSE_GROWTH_FACTOR = 1.5
_RETRY_AFTER_TRUST_SECONDS = 0.75
_MAX_PAUSE_WITHOUT_RETRY_AFTER_SECONDS = 8.0
_MAX_PAUSE_SECONDS = 60.0

_TIMER_SLACK_SECONDS = 0.004  # a timer's lateness is compensated up to this duration
_RESERVED_REQUEST_COUNT = 2  # an allowance counts as nearly exhausted this many requests early


class Phase(Enum):
    """The state of an `AdaptiveRateLimiter`."""

    SLOW_START = auto()  # the rate grows exponentially until rejections cluster
    PROBING = auto()  # the rate grows from just below the last accepted rate
    BLOCKED = auto()  # too few requests were accepted to measure; a reply restarts slow start


@dataclass(slots=True, eq=False)
class RequestRecord:
    """A request that the limiter has admitted."""

    sequence_number: int
    start_time: float
    is_rejected: bool = False


class AdaptiveRateLimiter:
    """Adapts the request rate to rejections, rate-limit headers and the user's limits.

    Args:
        rpm: The user's limit on requests per minute.
        tpm: The user's limit on tokens per minute.

    Attributes:
        rate: The estimated limit, in requests per second.
        phase: The current phase.
    """

    def __init__(self, rpm: float | None = None, tpm: float | None = None) -> None:
        self.rate = _INITIAL_RATE
        self.phase = Phase.SLOW_START
        self._configured_interval = 60 / rpm if rpm else 0.0
        self._seconds_per_token = 60 / tpm if tpm else 0.0
        self._header_interval = 0.0
        self._next_request_time = -inf
        self._next_token_time = -inf
        self._pause_end_time = -inf

        self._history: deque[RequestRecord] = deque(maxlen=_MAX_HISTORY_LENGTH)
        self._request_count = 0
        self._rejection_count = 0
        self._rejection_window: deque[int] = deque(maxlen=_INITIAL_REJECTION_WINDOW_SIZE)
        self._tolerated_rejections = _INITIAL_TOLERATED_REJECTIONS
        self._remaining_tolerated_rejections = _INITIAL_TOLERATED_REJECTIONS

        self._request_count_at_decrease = -1
        self._rate_after_decrease = 0.0
        self._seconds_since_decrease = 0.0
        self._ineffective_decrease_count = 0
        self._throttle_factor = 1.0
        self._measured_rate = 0.0
        self._measurement_time = 0.0

    def compute_delay(self, now: float) -> float:
        """Return the seconds until the next request may be sent, which may be negative."""
        return max(self._next_request_time, self._next_token_time, self._pause_end_time) - now

    def record_request(self, now: float, estimated_tokens: float) -> RequestRecord:
        """Record that a request is being sent, and schedule the next one."""
        adaptive_interval = 1 / (self.rate * self._throttle_factor)
        interval = max(adaptive_interval, self._configured_interval, self._header_interval)
        earliest_time = now - _TIMER_SLACK_SECONDS
        self._next_request_time = max(self._next_request_time, earliest_time) + interval
        self._next_token_time = max(self._next_token_time, earliest_time)
        self.record_tokens(estimated_tokens)
        if self.phase is Phase.SLOW_START:
            self.rate += _RATE_INCREASE_PER_REQUEST
        else:
            self._probe_higher_rate(interval)
        self._request_count += 1
        record = RequestRecord(self._request_count, now)
        self._history.append(record)
        return record

    def record_reply(self) -> None:
        """Record that a request was answered."""
        if self.phase is Phase.BLOCKED:
            self._enter_slow_start()
            self.rate = _INITIAL_RATE
            self._pause_end_time = -inf
            self._next_request_time = -inf
        if self.phase is Phase.SLOW_START and self._request_count > _REQUESTS_BEFORE_REPLY_INCREASE:
            self.rate += _RATE_INCREASE_PER_REPLY

    def record_rejection(self, record: RequestRecord, now: float, retry_after: float) -> None:
        """Record that a request was rate-limited, and decrease the rate if that is new evidence."""
        record.is_rejected = True
        self._rejection_count += 1
        self._rejection_window.append(record.sequence_number)
        if record.sequence_number <= self._request_count_at_decrease:
            return  # it was already in flight at the last decrease
        if self.phase is Phase.SLOW_START:
            self._remaining_tolerated_rejections -= 1
            if self._remaining_tolerated_rejections > 0 and not self._has_clustered_rejections():
                return

        if record.sequence_number == self._request_count_at_decrease + 1:
            self._pause_requests(now, retry_after)
            self._decrease_rate(record, now, self._measured_rate)
            return
        self._count_ineffective_decrease()
        if self._ineffective_decrease_count == _MAX_INEFFECTIVE_DECREASES:
            self._increase_rejection_tolerance()
            return
        self._measurement_time = now
        self._measured_rate = self._measure_accepted_rate(record.start_time)
        self._decrease_rate(record, now, min(self.rate, self._measured_rate))

    def record_tokens(self, token_count: float) -> None:
        """Count tokens against `tpm`. A negative `token_count` corrects an overestimate."""
        self._next_token_time += token_count * self._seconds_per_token

    def apply_rate_limits(
        self, limits: Limits, in_flight_count: int, tokens_per_request: float
    ) -> None:
        """Limit the rate to the server's refill rate while an allowance is nearly exhausted."""
        self._header_interval = max(
            _compute_refill_interval(limits.requests, 1, in_flight_count),
            _compute_refill_interval(limits.tokens, tokens_per_request, in_flight_count),
        )

    def _enter_slow_start(self) -> None:
        self.phase = Phase.SLOW_START
        self._throttle_factor = 1.0
        self._remaining_tolerated_rejections = self._tolerated_rejections

    def _probe_higher_rate(self, interval: float) -> None:
        min_clock_rate = min(_MIN_PROBE_CLOCK_RATE, self._request_count / _PROBE_CLOCK_RAMP_SECONDS)
        self._seconds_since_decrease += 1 / max(self.rate, min_clock_rate)
        recovered_share = min(interval * _THROTTLE_RECOVERY_PER_SECOND, 1)
        self._throttle_factor += (1 - self._throttle_factor) * recovered_share
        linear_growth = _LINEAR_GROWTH_PER_SECOND * self._seconds_since_decrease
        late_growth = (self._seconds_since_decrease / _RATE_DOUBLING_SECONDS) ** _GROWTH_EXPONENT
        self.rate = self._rate_after_decrease * (1 + linear_growth + late_growth)

    def _has_clustered_rejections(self) -> bool:
        """Whether the most recent rejections hit nearly consecutive requests."""
        window = self._rejection_window
        if len(window) != window.maxlen:
            return False
        return max(window) - min(window) <= len(window) * _MAX_REQUESTS_PER_CLUSTERED_REJECTION + 1

    def _pause_requests(self, now: float, retry_after: float) -> None:
        """Pause because the first request after a decrease was also rejected.

        Servers often round `retry_after` up, so the first pauses are shorter than it.
        """
        blocked_seconds = now - self._measurement_time
        reference_rate = max(self._measured_rate, _MIN_PAUSE_REFERENCE_RATE)
        pause = max(
            _MIN_PAUSE_SECONDS,
            _MIN_PAUSE_REQUEST_INTERVALS / reference_rate,
            blocked_seconds * _PAUSE_GROWTH_FACTOR,
            retry_after if blocked_seconds > _RETRY_AFTER_TRUST_SECONDS else 0.0,
        )
        max_pause = min(retry_after or _MAX_PAUSE_WITHOUT_RETRY_AFTER_SECONDS, _MAX_PAUSE_SECONDS)
        self._pause_end_time = now + min(pause, max_pause)

    def _count_ineffective_decrease(self) -> None:
        is_recent = self._seconds_since_decrease < _MEASUREMENT_SECONDS
        if is_recent or self.rate < self._measured_rate:
            self._ineffective_decrease_count += 1
        else:
            self._ineffective_decrease_count = 0
        if self._ineffective_decrease_count > 1:
            # The measurement lags behind a limit that fell, or a burst allowance that ran out.
            reduced_factor = self._throttle_factor * _THROTTLE_STEP_FACTOR
            self._throttle_factor = max(reduced_factor, _MIN_THROTTLE_FACTOR)

    def _increase_rejection_tolerance(self) -> None:
        """Return to slow start, because the rejections do not depend on the rate."""
        window_size = min((self._rejection_window.maxlen or 0) * 2, _MAX_REJECTION_WINDOW_SIZE)
        self._rejection_window = deque(maxlen=window_size)
        self._tolerated_rejections *= _TOLERATED_REJECTIONS_GROWTH
        self._ineffective_decrease_count = 0
        self._enter_slow_start()

    def _decrease_rate(self, record: RequestRecord, now: float, accepted_rate: float) -> None:
        target_rate = accepted_rate * _HEADROOM_FACTOR
        # An initial burst is a poor measurement, so the rate at most halves in one step.
        current_rate = self.rate
        if self.phase is Phase.SLOW_START:
            current_rate = min(current_rate, self._measure_send_rate())
        self.rate = min(self.rate, max(target_rate, current_rate * _MIN_DECREASE_FACTOR))
        self._rate_after_decrease = self.rate
        self._seconds_since_decrease = 0.0
        self._request_count_at_decrease = self._request_count
        self.phase = Phase.BLOCKED if self._is_blocked(record, now) else Phase.PROBING

    def _is_blocked(self, record: RequestRecord, now: float) -> bool:
        accepted_count = record.sequence_number - self._rejection_count
        if now - self._measurement_time > _MEASUREMENT_SECONDS:
            return accepted_count < _MIN_MEASURED_REQUESTS
        return accepted_count <= 0

    def _measure_accepted_rate(self, end_time: float) -> float:
        """Return the accepted rate in the second before `end_time`, or longer at a low rate."""
        accepted_count = 0
        duration = _MEASUREMENT_SECONDS
        for record in reversed(self._history):
            age = end_time - record.start_time
            if age > duration and accepted_count >= _MIN_MEASURED_REQUESTS:
                return accepted_count / (duration if duration == _MEASUREMENT_SECONDS else age)
            if age >= 0 and not record.is_rejected:
                accepted_count += 1
                duration = max(duration, age)
        return max(accepted_count, 1) / duration

    def _measure_send_rate(self) -> float:
        """Return the recent request rate, which concurrency or CPU time may hold below `rate`."""
        request_count = min(len(self._history), _MIN_MEASURED_REQUESTS)
        duration = self._history[-1].start_time - self._history[-request_count].start_time
        return (request_count - 1) / duration if duration > 0 else inf


def _compute_refill_interval(
    allowance: Allowance | None, cost_per_request: float, in_flight_count: int
) -> float:
    """Return the seconds in which one request's cost is refilled, or 0 if enough remains."""
    if allowance is None:
        return 0.0
    used = allowance.limit - allowance.remaining
    required = cost_per_request * (in_flight_count + _RESERVED_REQUEST_COUNT)
    if used <= 0 or allowance.remaining >= required:
        return 0.0
    return min(cost_per_request * allowance.full_in / used, _MAX_PAUSE_SECONDS)

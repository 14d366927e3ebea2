"""Admits calls to one server within its concurrency limit and its rate limit."""

import asyncio
import time

from harness.backend import BackendError, RateLimited, Reply, Request, Transient
from harness.client.cancellation import CancellationToken, ChangeNotifier
from harness.client.concurrency import ConcurrencyController
from harness.client.endpoints import LoadedEndpoint
from harness.client.rate_limiter import AdaptiveRateLimiter, RequestRecord
from harness.client.token_estimates import CHARACTERS_PER_TOKEN, estimate_input_tokens

_INITIAL_OUTPUT_TOKEN_ESTIMATE = 256
_OUTPUT_ESTIMATE_SMOOTHING = 0.25


class AdmissionController:
    """Decides when the next call may be sent, and adapts to the result of each call.

    Attributes:
        lock: Held from `wait_for_slot` to `acquire_slot`, so that calls are admitted in order.
        in_flight: The estimated tokens of each call in flight, oldest first.
        is_waiting_for_rate_limit: Whether the rate limiter is delaying a call.
    """

    def __init__(self, loaded: LoadedEndpoint, notifier: ChangeNotifier) -> None:
        endpoint = loaded.endpoint
        self.concurrency = ConcurrencyController(loaded.concurrency, loaded.timeout)
        self.rate_limiter = AdaptiveRateLimiter(endpoint.rpm, endpoint.tpm)
        self.lock = asyncio.Lock()
        self.in_flight: dict[RequestRecord, float] = {}
        self.is_waiting_for_rate_limit = False
        self._is_rate_limited = loaded.is_rate_limited
        self._notifier = notifier
        self._output_token_estimate: float = _INITIAL_OUTPUT_TOKEN_ESTIMATE
        if endpoint.max_tokens:
            self._output_token_estimate = min(endpoint.max_tokens, _INITIAL_OUTPUT_TOKEN_ESTIMATE)

    def can_admit_now(self) -> bool:
        """Whether no call is blocked in `wait_for_slot`, and a new call would not block either."""
        if self.lock.locked() or len(self.in_flight) >= self.concurrency.limit:
            return False
        return self.rate_limiter.compute_delay(time.monotonic()) <= 0

    async def wait_for_slot(self, cancellation: CancellationToken) -> None:
        """Wait until both limits allow another call, or the run stops."""
        while not cancellation.reason:
            if len(self.in_flight) >= self.concurrency.limit:
                await cancellation.wait_for_change()
                continue
            delay = self.rate_limiter.compute_delay(time.monotonic())
            if delay <= 0 or not self._is_rate_limited:
                break
            self.is_waiting_for_rate_limit = True
            await cancellation.sleep(delay)
        self.is_waiting_for_rate_limit = False

    def acquire_slot(self, request: Request) -> RequestRecord:
        """Count `request` as in flight, and return the record to pass to `release_slot`."""
        estimated_tokens = estimate_input_tokens(request) + self._output_token_estimate
        record = self.rate_limiter.record_request(time.monotonic(), estimated_tokens)
        self.in_flight[record] = estimated_tokens
        if len(self.in_flight) >= self.concurrency.limit:
            self.concurrency.is_saturated = True
        return record

    def release_slot(self, record: RequestRecord, now: float, result: Reply | BackendError) -> None:
        """End the call of `record`, and update both limits from its `result`."""
        estimated_tokens = self.in_flight.pop(record)
        self._notifier.notify()
        usage = result.usage
        if usage:
            self.rate_limiter.record_tokens(usage.input + usage.output - estimated_tokens)
        if result.limits:
            in_flight_count = len(self.in_flight)
            self.rate_limiter.apply_rate_limits(result.limits, in_flight_count, estimated_tokens)
        if isinstance(result, Reply):
            output_tokens = usage.output if usage else len(result.text) // CHARACTERS_PER_TOKEN
            estimate_error = output_tokens - self._output_token_estimate
            self._output_token_estimate += estimate_error * _OUTPUT_ESTIMATE_SMOOTHING
            self.concurrency.record_call(record.start_time, now, output_tokens)
            self.rate_limiter.record_reply()
        elif isinstance(result, RateLimited) and not result.retry_now:
            self.rate_limiter.record_rejection(record, now, result.retry_after)
        elif isinstance(result, Transient):
            self.concurrency.record_call(record.start_time, now, None)

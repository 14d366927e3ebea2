"""Makes the calls to one backend, with admission control, budget checks, storage and retries."""

import asyncio
import itertools
import sqlite3
import time
from collections.abc import Sequence
from contextlib import nullcontext

from harness.backend import (
    Adjusted,
    BackendError,
    Blocked,
    Fatal,
    Refused,
    Reply,
    Request,
    Transient,
)
from harness.client.admission import AdmissionController
from harness.client.budget import ExceededLimit, Spend
from harness.client.cancellation import CancellationToken, SampleSuspended, StopReason
from harness.client.endpoints import LoadedEndpoint
from harness.client.health import HealthMonitor
from harness.client.invocation import BackendInvoker, UnexpectedException
from harness.client.prompt_truncation import PromptTruncationDetector
from harness.client.rate_limiter import RequestRecord
from harness.client.retries import RetryPolicy
from harness.client.usage import UsageRecorder
from harness.storage.calls import has_reply
from harness.storage.records import CallKey

_ABANDONED = BackendError("the call was abandoned before its reply arrived")


class BackendClient:
    """Sends the calls of one role.

    Attributes:
        in_flight: The calls that were sent and have not ended, oldest first.
        backoff_count: The number of calls that are waiting to be retried.
        wait_description: What a call is waiting for, for the progress display.
        last_error_message: The message of the most recent failed attempt.
    """

    def __init__(
        self,
        role: str,
        loaded: LoadedEndpoint,
        admission: AdmissionController,
        recorder: UsageRecorder,
        cancellation: CancellationToken,
        retries: int,
    ) -> None:
        self.admission = admission
        self.recorder = recorder
        self.cancellation = cancellation
        self.retries = retries
        self.is_offline = loaded.is_offline
        self.invoker = BackendInvoker(loaded.backend, loaded.endpoint)
        self.health = HealthMonitor(cancellation, has_reply(recorder.run, role), retries)
        self.truncation_detector = PromptTruncationDetector(recorder.run, role)
        self.in_flight: dict[RequestRecord, None] = {}
        self.backoff_count = 0
        self.wait_description = ""
        self.last_error_message = ""
        self._timeout = loaded.timeout
        self._is_simulated = loaded.is_simulated
        self._first_call_lock = asyncio.Lock()

    async def make_call(
        self, key: CallKey, request: Request, shared_keys: Sequence[CallKey] = ()
    ) -> Reply:
        """Return the reply to `request`, retrying as needed.

        The reply's other completions are stored under `shared_keys`, as far as there are any.

        Raises:
            BackendError: The error of the last attempt.
            SampleSuspended: The run has stopped.
        """
        if key.attempt:
            self.health.record_stored_failure(key.item)
        try:
            return await self._make_attempt(key, request, shared_keys, attempt_count=1)
        except BackendError as error:
            first_error = error
        try:
            return await self._retry_call(key, request, shared_keys, first_error)
        except BackendError as error:
            if not self.is_offline:
                self.health.record_failed_call(error, key.item)
            raise

    async def _retry_call(
        self,
        key: CallKey,
        request: Request,
        shared_keys: Sequence[CallKey],
        first_error: BackendError,
    ) -> Reply:
        # tenacity starts only after a failure, because its setup costs more than an offline call.
        import tenacity

        retry_counts = itertools.count()
        policy = RetryPolicy(self.retries, None if self.is_offline else self.health)

        async def make_next_attempt() -> Reply:
            retry_count = next(retry_counts)
            if not retry_count:
                raise first_error
            retry_key = key._replace(attempt=key.attempt + retry_count)
            return await self._make_attempt(retry_key, request, shared_keys, retry_count + 1)

        def compute_delay(state: tenacity.RetryCallState) -> float:
            if self._is_simulated or state.outcome is None:
                return 0.0
            return policy.compute_delay(state.outcome.exception(), state.attempt_number)

        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(policy.should_retry),
            wait=compute_delay,
            sleep=self._wait_before_retry,
        )
        return await retrying(make_next_attempt)

    async def _wait_before_retry(self, seconds: float) -> None:
        if not seconds:
            return
        self.backoff_count += 1
        self.cancellation.notify()  # the scheduler may start another sample
        try:
            await self.cancellation.sleep(seconds)
        finally:
            self.backoff_count -= 1

    async def _make_attempt(
        self, key: CallKey, request: Request, shared_keys: Sequence[CallKey], attempt_count: int
    ) -> Reply:
        if self.is_offline:
            reservation = await self._wait_for_budget(request)
            row_id = self.recorder.start_call(key, request, reservation)
            result = await self.invoker.invoke_backend(request)
            self.recorder.release_reservation(request, reservation, result.usage)
            self.recorder.record_result(row_id, reservation, result)
            if isinstance(result, Reply):
                self.health.record_reply()
        elif self.recorder.budget.limits_usage and not self.health.has_replied:
            result = await self._send_first_request(key, request, shared_keys)
        else:
            result = await self._send_request(key, request, shared_keys)
        if isinstance(result, Reply):
            return result
        if isinstance(result, Fatal):
            raise self.cancellation.stop(StopReason.FATAL, str(result))
        if request.completion_count > 1 and isinstance(result, Refused | Blocked):
            request.completion_count = 1  # the number of completions may be the cause
            raise Adjusted(str(result))
        if isinstance(result, UnexpectedException):
            self.health.record_exception(key.item, attempt_count)
            await self._check_for_bug(result)
        raise result

    async def _check_for_bug(self, error: UnexpectedException) -> None:
        # An exception can arrive sooner than a reply, so the calls in flight must end first.
        while self.health.has_confirmed_bug and not self.cancellation.reason:
            if not self.in_flight:
                self.health.stop_for_bug(error)
                raise SampleSuspended
            await self.cancellation.wait_for_change()

    async def _send_first_request(
        self, key: CallKey, request: Request, shared_keys: Sequence[CallKey]
    ) -> Reply | BackendError:
        """Send one call at a time, until a reply shows whether reservations are sufficient."""
        async with self._first_call_lock:
            if not self.health.has_replied:
                return await self._send_request(key, request, shared_keys)
        return await self._send_request(key, request, shared_keys)

    async def _send_request(
        self, key: CallKey, request: Request, shared_keys: Sequence[CallKey]
    ) -> Reply | BackendError:
        admission = self.admission
        # A contended lock admits one call per event loop iteration, so no calls share a commit.
        may_block = self.recorder.budget.is_limited or not admission.can_admit_now()
        async with admission.lock if may_block else nullcontext():
            await admission.wait_for_slot(self.cancellation)
            reservation = await self._wait_for_budget(request)
            row_id = self.recorder.start_call(key, request, reservation)
            record = admission.acquire_slot(request)
            self.in_flight[record] = None
        result: Reply | BackendError = _ABANDONED
        try:
            await self._yield_and_commit()
            async with asyncio.timeout(self._timeout):
                result = await self.invoker.invoke_backend(request)
        except TimeoutError:
            result = Transient(f"no reply within {self._timeout:g} s (--timeout)")
        finally:
            now = time.monotonic()
            del self.in_flight[record]
            admission.release_slot(record, now, result)
            seconds = now - record.start_time
            self.recorder.release_reservation(request, reservation, result.usage)
            if shared_keys and isinstance(result, Reply):
                result = self.recorder.record_completions(
                    row_id, reservation, result, seconds, shared_keys
                )
            else:
                self.recorder.record_result(row_id, reservation, result, seconds)
        if isinstance(result, Reply):
            self._record_reply(request, result)
        else:
            self._record_error(result, key.item, record.start_time, now)
        await self._yield_and_commit()
        return result

    def _record_reply(self, request: Request, reply: Reply) -> None:
        self.health.record_reply()
        if reply.usage:
            self.truncation_detector.record_prompt(request, reply.usage.input)
            if message := self.truncation_detector.message:
                self.cancellation.stop(StopReason.FATAL, message)

    def _record_error(
        self, error: BackendError, item_index: int, start_time: float, now: float
    ) -> None:
        self.last_error_message = str(error)
        if not (error.retry_now or isinstance(error, Fatal)):
            oldest_start_time = next((record.start_time for record in self.in_flight), None)
            self.health.record_failed_attempt(error, item_index, start_time, now, oldest_start_time)

    async def _yield_and_commit(self) -> None:
        await asyncio.sleep(0)  # the calls of one event loop iteration share a commit
        try:
            self.recorder.run.commit()
        except sqlite3.Error as error:
            self.cancellation.stop_for_storage_error(error)
        # The failed commit of another call may have rolled back this call's row.
        if self.cancellation.reason is StopReason.DISK:
            raise SampleSuspended

    async def _wait_for_budget(self, request: Request) -> Spend:
        """Wait until the budget covers `request`, and return the amount to reserve."""
        budget = self.recorder.budget
        while not self.cancellation.reason:
            reservation = self.recorder.compute_reservation(request)
            if not budget.is_limited:
                return reservation
            exceeded = budget.find_exceeded_limit(reservation)
            if exceeded is None:
                self.wait_description = ""
                return reservation
            if not budget.reservation_count:
                raise self._stop_for_budget(exceeded)
            self.wait_description = "calls in flight to release their budget reservations"
            await self.cancellation.wait_for_change()
        raise SampleSuspended

    def _stop_for_budget(self, exceeded: ExceededLimit) -> SampleSuspended:
        message = exceeded.format_stop_message()
        if self.last_error_message and not self.health.has_replied:
            message += f". No call has succeeded: {self.last_error_message}"
        return self.cancellation.stop(StopReason.BUDGET, message, exceeded.flag)

"""`--batch`: each pass of the scheduler queues the calls that it lacks, and submits them together.

The next pass replays their replies from the run file, so multi-turn tasks and early stopping need
no special handling.
"""

import time
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from hashlib import sha256
from math import inf
from typing import NamedTuple

from harness.backend import (
    BackendError,
    BatchBackend,
    Fatal,
    RateLimited,
    Rejected,
    Reply,
    Request,
    Transient,
    Usage,
)
from harness.client import retries
from harness.client.backend_client import BackendClient
from harness.client.budget import ExceededLimit, Spend
from harness.client.cancellation import SampleSuspended, StopReason
from harness.client.token_estimates import count_request_bytes
from harness.storage.batches import (
    BatchLine,
    OpenBatch,
    delete_batch,
    insert_batch,
    mark_batch_collected,
    read_batch_lines,
    read_open_batches,
    write_remote_id,
)
from harness.storage.calls import insert_call
from harness.storage.records import CallKey

_MAX_BATCH_LINES = 10_000
_MAX_BATCH_BYTES = 30_000_000  # within the providers' limits even after JSON escaping
_MAX_RESUBMISSIONS = 3  # fewer than the retries of a direct call, since a batch can take a day
_DEFAULT_RETENTION_DAYS = 31
_SECONDS_PER_DAY = 24 * 3600
_IDENTIFIER_LENGTH = 32
_WHOLE_BATCH_KEY = ""  # the key of an error that applies to every line without its own result

_SEARCH_TIMEOUT_SECONDS = 20.0  # how long a new batch may be absent from the provider's list
_SEARCH_INTERVAL_SECONDS = 2.0
_INITIAL_POLL_SECONDS = 0.2
_MAX_POLL_SECONDS = 60.0
_POLL_GROWTH_FACTOR = 1.5
_INITIAL_QUEUE_WAIT_SECONDS = 5.0
_MAX_QUEUE_WAIT_SECONDS = 1800.0
_QUEUE_TIMEOUT_HOURS = 25  # longer than the completion window of the batches that fill the queue

type _Results = Mapping[str, Reply | BackendError]
type _LineKey = tuple[int, int, int]  # item index, sample index and step


class _QueuedCall(NamedTuple):
    key: CallKey
    request: Request
    reservation: Spend


class _QueueCapacity:
    """Estimates how many lines the provider's queue accepts.

    Attributes:
        max_line_count: The most lines to submit in one pass.
        pending_wait_seconds: How long to wait before the next pass.
        total_wait_seconds: The time spent waiting since a batch was last accepted.
    """

    def __init__(self) -> None:
        self.max_line_count: float = inf
        self.pending_wait_seconds = 0.0
        self.total_wait_seconds = 0.0

    def record_acceptance(self) -> None:
        self.max_line_count *= 2
        self.total_wait_seconds = 0.0

    def record_rejection(self, line_count: int) -> None:
        if line_count > 1:
            self.max_line_count = min(self.max_line_count, line_count // 2)
            return
        # Not even one line fits, so the size is not the cause: other batches fill the queue.
        self.max_line_count = inf
        wait_seconds = max(self.total_wait_seconds, _INITIAL_QUEUE_WAIT_SECONDS)
        self.pending_wait_seconds = min(wait_seconds, _MAX_QUEUE_WAIT_SECONDS)
        self.total_wait_seconds += self.pending_wait_seconds


class BatchClient:
    """Sends the model's calls through a batch API.

    Args:
        client: The model's client.
        backend: The model's backend.
        judge: The judge's client, whose calls are direct but share the budget.
    """

    def __init__(
        self, client: BackendClient, backend: BatchBackend, judge: BackendClient | None
    ) -> None:
        self._client = client
        self._backend = backend
        self._judge = judge
        self._run = client.recorder.run
        self._budget = client.recorder.budget
        self._cancellation = client.cancellation
        self._run_id = self._run.read_metadata("id")
        self._max_resubmissions = min(client.retries, _MAX_RESUBMISSIONS)
        self._capacity = _QueueCapacity()
        self._queued_calls: list[_QueuedCall] = []
        self._queued_byte_count = 0
        self._failed_submission_count = 0
        self._last_submission_failure_time = 0.0
        self._failure_counts: Counter[_LineKey] = Counter()
        self._final_errors: dict[_LineKey, BackendError] = {}
        # The state of the current pass.
        self._line_count = 0
        self._exceeded_limit: ExceededLimit | None = None
        self._has_discarded_batch = False

    async def make_call(self, key: CallKey, request: Request) -> Reply:
        """Queue `request` for the next batch.

        Raises:
            SampleSuspended: A later pass continues the sample.
            BackendError: The request has failed in earlier batches, and is not sent again.
        """
        if error := self._final_errors.get((key.item, key.sample, key.step)):
            raise error
        reservation = self._client.recorder.compute_reservation(request)
        await self._check_budget(request, reservation)
        if not self._exceeded_limit and self._line_count < self._capacity.max_line_count:
            self._line_count += 1
            self._queued_calls.append(_QueuedCall(key, request, reservation))
            self._budget.add_spend(reservation)  # as `resume` would count the open batch
            self._queued_byte_count += count_request_bytes(request)
            has_max_lines = len(self._queued_calls) >= _MAX_BATCH_LINES
            if has_max_lines or self._queued_byte_count >= _MAX_BATCH_BYTES:
                await self._submit_queued_calls()
        raise SampleSuspended

    async def _check_budget(self, request: Request, reservation: Spend) -> None:
        required = reservation
        if self._judge and self._budget.is_limited:
            # The lock lets earlier replies be judged first. New lines leave budget for verdicts.
            async with self._judge.admission.lock:
                verdict_count = self._line_count + 1 if self._line_count else 0
                verdict_reservation = self._judge.recorder.compute_reservation(request)
                required = reservation.add(verdict_reservation, verdict_count)
        self._exceeded_limit = self._exceeded_limit or self._budget.find_exceeded_limit(required)

    async def run_passes(self, run_pass: Callable[[], Awaitable[None]]) -> None:
        """Alternate between collecting batches and `run_pass`, until no call is missing."""
        try:
            while not self._cancellation.reason:
                for batch in read_open_batches(self._run):
                    await self._collect_batch(batch)
                await self._wait_for_queue()
                self._line_count = 0
                self._exceeded_limit = None
                self._has_discarded_batch = False
                await run_pass()
                await self._submit_queued_calls()
                if not (read_open_batches(self._run) or self._has_discarded_batch):
                    break
        except SampleSuspended:
            return
        if exceeded := self._exceeded_limit:
            message = exceeded.format_stop_message()
            self._cancellation.stop(StopReason.BUDGET, message, exceeded.flag)

    async def _wait_for_queue(self) -> None:
        if seconds := self._capacity.pending_wait_seconds:
            self._capacity.pending_wait_seconds = 0.0
            self._client.wait_description = "capacity in the provider's batch queue"
            await self._cancellation.sleep(seconds)
            self._client.wait_description = ""

    def _build_identifier(self, kind: str, row_id: int) -> str:
        """Return an id that is unique to this run. Open batches depend on its exact form."""
        return sha256(f"{self._run_id} {kind} {row_id}".encode()).hexdigest()[:_IDENTIFIER_LENGTH]

    async def _submit_queued_calls(self) -> None:
        calls = self._queued_calls
        self._queued_calls = []
        self._queued_byte_count = 0
        if not calls or self._cancellation.reason:
            return
        batch_id = insert_batch(self._run)
        requests = {}
        for key, request, reservation in calls:
            tokens = int(reservation.tokens)
            row_id = insert_call(self._run, key, tokens, reservation.cost, batch_id)
            requests[self._build_identifier("call", row_id)] = request
        self._run.commit()
        tag = self._build_identifier("batch", batch_id)
        try:
            remote_id = await self._backend.submit(requests, tag)
        except Exception as exception:
            error = self._client.invoker.convert_exception(exception)
            await self._handle_failed_submission(batch_id, len(calls), error)
            return
        self._failed_submission_count = 0
        write_remote_id(self._run, batch_id, remote_id)
        self._run.commit()

    async def _handle_failed_submission(
        self, batch_id: int, line_count: int, error: BackendError
    ) -> None:
        # Without usage the batch may have been created, so `_collect_batch` searches for it.
        if error.usage is not None:
            self._discard_batch(batch_id)
        self._last_submission_failure_time = time.time()
        self._failed_submission_count += 1
        message = f"the batch can't be submitted: {error}"
        if isinstance(error, Fatal | Rejected) or retries.is_permanent_error(error):
            raise self._cancellation.stop(StopReason.FATAL, message)
        if self._failed_submission_count <= self._max_resubmissions:
            backoff = retries.compute_backoff(self._failed_submission_count)
            await self._cancellation.sleep(error.retry_after or backoff)
        elif isinstance(error, RateLimited) and self._max_resubmissions:
            self._handle_full_queue(line_count, error)
            await self._cancellation.sleep(error.retry_after)
        else:
            raise self._cancellation.stop(StopReason.OUTAGE, message)

    def _handle_full_queue(self, line_count: int, error: BackendError) -> None:
        if self._capacity.total_wait_seconds > _QUEUE_TIMEOUT_HOURS * 3600:
            message = f"the batch queue was full for {_QUEUE_TIMEOUT_HOURS} hours: {error}"
            raise self._cancellation.stop(StopReason.OUTAGE, message)
        self._capacity.record_rejection(line_count)

    def _discard_batch(self, batch_id: int) -> None:
        """Delete a batch that the provider never accepted, and release its budget."""
        for line in read_batch_lines(self._run, batch_id):
            self._budget.add_spend(_get_reservation(line), -1)
        delete_batch(self._run, batch_id)
        self._run.commit()
        self._has_discarded_batch = True

    async def _collect_batch(self, batch: OpenBatch) -> None:
        lines = {
            self._build_identifier("call", line.row_id): line
            for line in read_batch_lines(self._run, batch.batch_id)
        }
        results: _Results | None
        retention_days = getattr(self._backend, "batch_retention_days", _DEFAULT_RETENTION_DAYS)
        if time.time() - batch.created > retention_days * _SECONDS_PER_DAY:
            message = f"the provider keeps a batch's results for only {retention_days} days"
            results = {_WHOLE_BATCH_KEY: Transient(message)}
        elif batch.remote_id:
            results = await self._wait_for_results(batch.remote_id)
        else:
            results = await self._search_for_results(batch, lines)

        if results is None:
            self._discard_batch(batch.batch_id)
        elif isinstance(error := results.get(_WHOLE_BATCH_KEY), RateLimited):
            self._discard_batch(batch.batch_id)
            self._handle_full_queue(len(lines), self._client.invoker.convert_exception(error))
        else:
            self._capacity.record_acceptance()
            self._store_results(batch.batch_id, lines, results)

    async def _search_for_results(
        self, batch: OpenBatch, lines: Mapping[str, BatchLine]
    ) -> _Results | None:
        """Search the provider's list for a batch whose id was lost. Return None if it is absent."""
        tag = self._build_identifier("batch", batch.batch_id)
        find_candidates = partial(self._backend.find, tag, len(lines), batch.created)
        deadline = max(batch.created, self._last_submission_failure_time) + _SEARCH_TIMEOUT_SECONDS
        while True:
            is_last_search = time.time() > deadline
            for remote_id in await self._call_with_retries(find_candidates):
                results = await self._wait_for_results(remote_id)
                if lines.keys() & results.keys() or results.keys() == {_WHOLE_BATCH_KEY}:
                    return results
            if is_last_search:
                return None
            self._client.wait_description = "a batch whose id was lost"
            await self._cancellation.sleep(_SEARCH_INTERVAL_SECONDS)

    async def _wait_for_results(self, remote_id: str) -> _Results:
        self._client.wait_description = f"batch {remote_id} (after Ctrl-C, `resume` collects it)"
        fetch_results = partial(self._backend.collect, remote_id)
        poll_seconds = _INITIAL_POLL_SECONDS
        while (results := await self._call_with_retries(fetch_results)) is None:
            await self._cancellation.sleep(poll_seconds)
            poll_seconds = min(poll_seconds * _POLL_GROWTH_FACTOR, _MAX_POLL_SECONDS)
        self._client.wait_description = ""
        return results

    async def _call_with_retries[Result](self, fetch: Callable[[], Awaitable[Result]]) -> Result:
        """Await `fetch`, which reads from the batch API. Stop the run if it keeps failing."""
        import tenacity

        async def make_attempt() -> Result:
            if self._cancellation.reason:
                raise SampleSuspended
            return await fetch()

        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type((Transient, RateLimited)),
            stop=tenacity.stop_after_attempt(self._client.retries + 1),
            wait=lambda state: retries.compute_backoff(state.attempt_number),
            sleep=self._cancellation.sleep,
            reraise=True,
        )
        try:
            return await retrying(make_attempt)
        except SampleSuspended:
            raise
        except Exception as exception:
            error = self._client.invoker.convert_exception(exception)
            reason = StopReason.FATAL if isinstance(error, Fatal) else StopReason.OUTAGE
            raise self._cancellation.stop(reason, f"the batch can't be fetched: {error}") from None

    def _store_results(
        self, batch_id: int, lines: Mapping[str, BatchLine], results: _Results
    ) -> None:
        missing_result = Transient("the batch has no result for this request", Usage())
        default_result = results.get(_WHOLE_BATCH_KEY, missing_result)
        for identifier, line in lines.items():
            result = results.get(identifier, default_result)
            if isinstance(result, Reply):
                result = self._client.invoker.redact_reply(result)
            else:
                result = self._client.invoker.convert_exception(result)
                self._record_failed_line(line, result)
            reservation = _get_reservation(line)
            self._budget.add_spend(reservation, -1)
            self._client.recorder.record_result(line.row_id, reservation, result)
            if result.usage:
                self._client.recorder.update_extra_output_tokens(result.usage.output)
        mark_batch_collected(self._run, batch_id)
        self._run.commit()

    def _record_failed_line(self, line: BatchLine, error: BackendError) -> None:
        if isinstance(error, Fatal):
            self._cancellation.stop(StopReason.FATAL, str(error))
            return
        key = (line.item, line.sample, line.step)
        self._failure_counts[key] += 1
        max_resubmissions = self._max_resubmissions
        if isinstance(error, Rejected):
            max_resubmissions = min(max_resubmissions, retries.MAX_REJECTION_RETRIES)
        if retries.is_permanent_error(error):
            self._final_errors[key] = error
        elif self._failure_counts[key] > max_resubmissions:
            # A rate-limited line is a failed sample, not a dropped one.
            is_rate_limited = isinstance(error, RateLimited)
            self._final_errors[key] = Transient(str(error)) if is_rate_limited else error


def _get_reservation(line: BatchLine) -> Spend:
    return Spend(1, line.reserved_tokens, line.reserved_cost)

"""Collects concurrent requests into batches, and runs them on a background thread."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from itertools import groupby
from typing import Any, NamedTuple, Protocol

from harness import Blocked, Reply, Request, Usage

_ARRIVAL_GAP_SECONDS = 0.03  # a batch starts once no request has arrived for this long
# One thread serves all backends, since the runs of a sweep share a model and its device.
_EXECUTOR = ThreadPoolExecutor(max_workers=1, thread_name_prefix="hf")


class Engine[Input](Protocol):
    """A model that answers requests in batches."""

    def encode_request(self, request: Request) -> Input:
        """Tokenize `request`, or raise a `BackendError`."""

    def get_sort_key(self, model_input: Input) -> Any:
        """Return a key under which the inputs that batch well together are adjacent."""

    def run_batch(self, inputs: Sequence[Input], batch_size: int) -> Iterator[Mapping[int, Reply]]:
        """Compute step by step, and yield the replies that each step finished, by input index.

        The inputs are all of one type. `batch_size` is the current limit on their number, from
        which the engine derives its other limits on memory.
        """


class _Job(NamedTuple):
    model_input: Any
    future: Future[Reply]

    @property
    def input_type(self) -> str:
        return type(self.model_input).__name__


class BatchWorker:
    """Runs an engine's batches, and halves their size when the device is out of memory."""

    def __init__(
        self,
        engine: Engine[Any],
        batch_size: int,
        is_out_of_memory: Callable[[Exception], bool],
    ) -> None:
        self._engine = engine
        self._max_batch_size = batch_size
        self._batch_size = batch_size
        self._is_out_of_memory = is_out_of_memory
        self._queue: deque[tuple[Request, Future[Reply]]] = deque()
        self._start_timer: asyncio.TimerHandle | None = None

    async def submit_request(self, request: Request) -> Reply:
        """Return the reply to `request`. Cancelling the call removes it from its batch."""
        future: Future[Reply] = Future()
        self._queue.append((request, future))
        if self._start_timer:
            self._start_timer.cancel()
        loop = asyncio.get_running_loop()
        self._start_timer = loop.call_later(_ARRIVAL_GAP_SECONDS, self._start_processing)
        return await asyncio.wrap_future(future)

    def _start_processing(self) -> None:
        self._start_timer = None  # its reference cycle would keep the model in memory
        _EXECUTOR.submit(self._process_queue)

    def _process_queue(self) -> None:
        jobs = list(self._encode_requests())
        jobs.sort(key=lambda job: (job.input_type, self._engine.get_sort_key(job.model_input)))
        for _, group in groupby(jobs, key=lambda job: job.input_type):
            self._run_jobs(list(group))

    def _encode_requests(self) -> Iterator[_Job]:
        while self._queue:
            request, future = self._queue.popleft()
            try:
                yield _Job(self._engine.encode_request(request), future)
            except Exception as error:
                _set_error(future, error)

    def _run_jobs(self, jobs: list[_Job]) -> None:
        while jobs := [job for job in jobs if not job.future.done()]:
            batch = jobs[: self._batch_size]
            try:
                self._run_batch(batch)
            except Exception as error:
                self._handle_error(batch, error)

    def _run_batch(self, batch: list[_Job]) -> None:
        inputs = [job.model_input for job in batch]
        for replies in self._engine.run_batch(inputs, self._batch_size):
            for index, reply in replies.items():
                with suppress(InvalidStateError):  # the call was cancelled
                    batch[index].future.set_result(reply)
            if all(job.future.done() for job in batch):
                return

    def _handle_error(self, batch: list[_Job], error: Exception) -> None:
        if self._is_out_of_memory(error):
            if self._batch_size > 1:
                self._batch_size = max(len(batch) // 2, 1)
                return
            self._batch_size = self._max_batch_size  # this request was the cause, not the size
            error = Blocked("the device is out of memory with this request alone", Usage())
        for job in batch:
            _set_error(job.future, error)


def _set_error(future: Future[Reply], error: Exception) -> None:
    with suppress(InvalidStateError):  # the call was cancelled, or already has its reply
        future.set_exception(error)

"""The clients of one run, behind the interface that the scheduler uses."""

from collections.abc import Awaitable, Callable, Mapping

from harness.backend import BatchBackend, Reply, Request
from harness.client.backend_client import BackendClient
from harness.client.batches import BatchClient
from harness.client.budget import Spend
from harness.client.cache_warming import CacheWarmer
from harness.client.cancellation import CancellationToken, StopReason
from harness.client.choices import ChoiceCombiner
from harness.client.endpoints import LoadedEndpoint
from harness.client.rate_limiter import Phase
from harness.client.shared_limits import SharedLimits
from harness.client.usage import UsageRecorder
from harness.settings import JUDGE_ROLE, MODEL_ROLE, Settings
from harness.storage.records import CallKey
from harness.storage.run_file import RunFile

type CallFunction = Callable[[CallKey, Request], Awaitable[Reply]]

# Samples in backoff may be replaced by others, up to this many for each slot, for each of an
# item's samples, and in addition. Other items then run although some items keep failing.
_BACKOFF_SAMPLES_PER_SLOT = 2
_BACKOFF_ITEM_COUNT = 2
_EXTRA_BACKOFF_SAMPLES = 16
# More samples than this would queue for so long that their cache entries could expire.
_CACHE_WAITING_SAMPLES_PER_SLOT = 8

# Factors on the mean usage of a sample, for deciding whether the budget covers another item.
_HIGH_USAGE_FACTOR = 2
_LOW_USAGE_FACTOR = 0.8


class ClientGroup:
    """A client for each loaded endpoint of a run.

    Attributes:
        call_functions: For each role, the function that makes a call and stores it.
        is_offline: Whether every backend answers at once and for free.
        samples_per_request: How many samples of an item should start together.
    """

    def __init__(
        self,
        settings: Settings,
        endpoints: Mapping[str, LoadedEndpoint],
        run: RunFile,
        limits: SharedLimits,
        cancellation: CancellationToken,
    ) -> None:
        self._settings = settings
        self._budget = limits.budget
        self._cancellation = cancellation
        self._clients: dict[str, BackendClient] = {}
        for role, loaded in endpoints.items():
            admission = limits.get_admission(loaded)
            recorder = UsageRecorder(role, loaded, run, limits.budget)
            self._clients[role] = BackendClient(
                role, loaded, admission, recorder, cancellation, settings.retries
            )
        limits.add_stored_spend(run, settings, endpoints)
        self.is_offline = all(client.is_offline for client in self._clients.values())
        self.call_functions: dict[str, CallFunction] = {
            role: client.make_call for role, client in self._clients.items()
        }
        self.samples_per_request = 1
        self._batch_client: BatchClient | None = None
        self._cache_warmer: CacheWarmer | None = None
        if MODEL_ROLE in endpoints:
            self.call_functions[MODEL_ROLE] = self._create_model_call_function(
                endpoints[MODEL_ROLE]
            )

    def _create_model_call_function(self, model: LoadedEndpoint) -> CallFunction:
        client = self._clients[MODEL_ROLE]
        if self._settings.batch and isinstance(model.backend, BatchBackend):
            self._batch_client = BatchClient(client, model.backend, self._clients.get(JUDGE_ROLE))
            return self._batch_client.make_call
        if client.is_offline:
            return client.make_call
        self.samples_per_request = min(model.endpoint.choices_per_request, self._settings.n)
        if self.samples_per_request > 1:
            return ChoiceCombiner(client, self.samples_per_request).make_call
        if getattr(model.backend, "warms_cache_first", False):
            self._cache_warmer = CacheWarmer(client)
            return self._cache_warmer.make_call
        return client.make_call

    @property
    def warnings(self) -> list[str]:
        """Messages for the run's summary."""
        return self._budget.format_warnings()

    async def run_passes(self, run_pass: Callable[[], Awaitable[None]]) -> None:
        """Call `run_pass` once, or with `--batch` once for each round of batches."""
        try:
            await (self._batch_client.run_passes(run_pass) if self._batch_client else run_pass())
        finally:
            # Only now has every sample that used a truncated prompt been written.
            for client in self._clients.values():
                if client.truncation_detector.message:
                    client.truncation_detector.discard_affected_samples()

    def count_calls_in_flight(self) -> int:
        """Count the calls that were sent and have not ended."""
        return sum(len(client.in_flight) for client in self._clients.values())

    def count_tokens(self) -> int:
        """Count the tokens used since the clients were created."""
        return sum(client.recorder.token_count for client in self._clients.values())

    def compute_sample_capacity(self) -> int:
        """Return how many samples may run at once. Waiting samples add slots, up to a limit."""
        slot_count = 0
        backoff_count = 0
        for client in self._clients.values():
            slot_count += client.admission.concurrency.limit
            if client.backoff_count and not client.health.suspects_bug:
                backoff_count += client.backoff_count
        capacity = slot_count * self.samples_per_request
        if backoff_count:
            max_backoff_count = (
                _BACKOFF_SAMPLES_PER_SLOT * capacity
                + _BACKOFF_ITEM_COUNT * self._settings.n
                + _EXTRA_BACKOFF_SAMPLES
            )
            capacity += min(backoff_count * self.samples_per_request, max_backoff_count)
        if self._cache_warmer:
            max_waiting_count = _CACHE_WAITING_SAMPLES_PER_SLOT * slot_count + self._settings.n
            capacity += min(self._cache_warmer.waiting_count, max_waiting_count)
        return capacity

    def can_start_item(self, sample_count: int, running_count: int, finished_count: int) -> bool:
        """Whether the budget is likely to cover an item that needs `sample_count` samples.

        This makes a budget run out between items. If the item does not fit and none of the
        `running_count` samples can change that, the run is stopped.
        """
        budget = self._budget
        if not budget.is_limited or self._settings.batch:
            return True
        if not finished_count:
            return not running_count
        spent = Spend()
        for client in self._clients.values():
            spent = spent.add(client.recorder.spent)
        mean = Spend(*(total / finished_count for total in spent))
        if running_count:
            high_estimate = Spend().add(mean, _HIGH_USAGE_FACTOR * (sample_count + running_count))
            return budget.find_exceeded_limit(high_estimate) is None
        low_usage = Spend(
            int(mean.calls), mean.tokens * _LOW_USAGE_FACTOR, mean.cost * _LOW_USAGE_FACTOR
        )
        # Any reservations belong to other runs, and mostly exceed what their calls will use.
        low_estimate = Spend().add(low_usage, sample_count)
        if exceeded := budget.find_exceeded_limit(low_estimate, include_reserved=False):
            message = exceeded.format_stop_message("the next item would")
            self._cancellation.stop(StopReason.BUDGET, message, exceeded.flag)
        return exceeded is None

    def describe_wait(self) -> str:
        """Say what the clients are waiting for, for the progress display."""
        return " | ".join(filter(None, map(_describe_client_wait, self._clients.values())))


def _describe_client_wait(client: BackendClient) -> str | None:
    admission = client.admission
    if admission.is_waiting_for_rate_limit:
        if admission.rate_limiter.phase is not Phase.PROBING:
            return "waiting for the rate limit"
        return f"waiting for the rate limit, about {admission.rate_limiter.rate:.3g} calls/s"
    if client.wait_description:
        return f"waiting for {client.wait_description}"
    if client.backoff_count:
        return f"waiting to retry {client.backoff_count}: {client.last_error_message}"
    if client.in_flight:
        return f"calls in flight: {len(client.in_flight)}"
    return None

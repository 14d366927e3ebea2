"""Takes the samples that a run lacks, a bounded number at a time."""

import asyncio
import sqlite3
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from harness.client.cancellation import CancellationToken, SampleSuspended, StopReason
from harness.client.group import ClientGroup
from harness.errors import InputError, wrap_plugin_errors
from harness.execution.monitor import ResultMonitor
from harness.execution.sampler import Sampler
from harness.samples import MISSING_STATUSES, Sample
from harness.settings import Settings
from harness.storage.calls import ReplayRecord, has_calls, read_replay_records
from harness.storage.queries import has_all_samples, load_stop_rule
from harness.storage.records import ItemRow
from harness.storage.run_file import RunFile
from harness.storage.samples import write_sample
from harness.voting import count_votes, resolve_vote

_OFFLINE_SAMPLES_PER_COMMIT = 500


class ItemSequence(Protocol):
    """The order of a run's items, with a rule that may end the run before the last of them."""

    @property
    def item_indices(self) -> list[int]:
        """The indices of all items, in the order in which to start them."""

    @property
    def is_decided(self) -> bool:
        """Whether the run needs no more items."""

    def can_start(self, item_index: int, concurrent_item_count: int) -> bool:
        """Return whether the item is close enough to the items that the rule has evaluated."""

    def record_score(self, item_index: int, score: float | None) -> None:
        """Pass the final score of an item to the rule, or None if the item is missing."""


@dataclass(slots=True)
class _ActiveItem:
    """An item that needs more samples."""

    row: ItemRow
    samples: list[Sample]
    stored_calls: dict[int, list[ReplayRecord]]  # by sample index
    needed_sample_indices: list[int]
    running_count: int = 0
    has_missing_sample: bool = False


class Scheduler:
    """Decides which sample to take next, and stores each result.

    Attributes:
        finished_item_count: The items that have all their samples.
        total_score: The sum of the scores of those items, unless the run was complete before.
        taken_sample_count: The samples that this scheduler has run.
        error: The input error that stopped the run, if there was one.
    """

    def __init__(
        self,
        sampler: Sampler,
        clients: ClientGroup,
        run: RunFile,
        settings: Settings,
        cancellation: CancellationToken,
        sequence: ItemSequence | None = None,
    ) -> None:
        self.finished_item_count = 0
        self.total_score = 0.0
        self.taken_sample_count = 0
        self.error: InputError | None = None
        self._sampler = sampler
        self._clients = clients
        self._run = run
        self._cancellation = cancellation
        self._sequence = sequence
        self._reuses_replies = bool(settings.reuse)
        self._stop_rule = load_stop_rule(run)
        self._monitor = ResultMonitor(run, settings, cancellation)
        self._ready_samples: deque[tuple[_ActiveItem, int]] = deque()
        self._running_count = 0

    async def run_pass(self) -> None:
        """Go through the items once, until no more samples can be taken or the run stops."""
        items = self._iter_unfinished_items()
        next_item = None
        async with asyncio.TaskGroup() as task_group:
            while not self._cancellation.reason and not self._is_decided():
                if self._ready_samples:
                    if self._clients.is_offline:
                        await self._run_offline_sample()
                    elif self._running_count < self._clients.compute_sample_capacity():
                        self._start_samples(task_group)
                    else:
                        await self._cancellation.wait_for_change()
                    continue
                next_item = next_item or next(items, None)
                if self._is_decided():  # by the stored scores of the items that were skipped
                    break
                if next_item and self._is_ahead_of_sequence(next_item):
                    await self._cancellation.wait_for_change()
                elif next_item and self._can_start(next_item):
                    self._enqueue_samples(next_item)
                    next_item = None
                elif self._running_count:
                    await self._cancellation.wait_for_change()
                else:
                    break
        # A task may have started calls that it never awaited.
        while self._clients.count_calls_in_flight():
            await self._cancellation.wait_for_change()

    def _iter_unfinished_items(self) -> Iterator[_ActiveItem]:
        self.finished_item_count = 0
        self.total_score = 0.0
        if self._sequence is None and has_all_samples(self._run, self._stop_rule.n):
            self.finished_item_count = self._run.count_items()
            return
        run_has_calls = has_calls(self._run)
        for item_index, samples in self._iter_stored_samples():
            if samples and self._stop_rule.is_finished(samples):
                self._count_finished_item(item_index, samples)
                continue
            yield _ActiveItem(
                self._run.read_item_row(item_index),
                samples,
                read_replay_records(self._run, item_index) if run_has_calls else {},
                self._stop_rule.find_needed_samples(samples),
            )

    def _iter_stored_samples(self) -> Iterator[tuple[int, list[Sample]]]:
        if self._sequence is None:
            return self._run.iter_samples_by_item()
        return ((index, self._run.read_samples(index)) for index in self._sequence.item_indices)

    def _is_decided(self) -> bool:
        return self._sequence is not None and self._sequence.is_decided

    def _is_ahead_of_sequence(self, item: _ActiveItem) -> bool:
        if self._sequence is None:
            return False
        sample_capacity = 0 if self._clients.is_offline else self._clients.compute_sample_capacity()
        item_capacity = sample_capacity // len(item.needed_sample_indices)
        return not self._sequence.can_start(item.row.item_index, item_capacity)

    def _can_start(self, item: _ActiveItem) -> bool:
        if self._reuses_replies:  # the item may be free, so only its calls are checked
            return True
        sample_count = len(item.needed_sample_indices)
        return self._clients.can_start_item(
            sample_count, self._running_count, self.taken_sample_count
        )

    def _enqueue_samples(self, item: _ActiveItem) -> None:
        item.running_count = len(item.needed_sample_indices)
        self._ready_samples.extend([(item, index) for index in item.needed_sample_indices])

    def _start_samples(self, task_group: asyncio.TaskGroup) -> None:
        """Start the next sample, with those of the same item that can share its request."""
        item = self._ready_samples[0][0]
        for _ in range(self._clients.samples_per_request):
            if not self._ready_samples or self._ready_samples[0][0] is not item:
                break
            self._running_count += 1
            task_group.create_task(self._run_sample(*self._ready_samples.popleft()))

    async def _run_offline_sample(self) -> None:
        """Run a sample without creating a task, since an offline backend never waits."""
        self._running_count += 1
        await self._run_sample(*self._ready_samples.popleft())
        if self.taken_sample_count % _OFFLINE_SAMPLES_PER_COMMIT == 0:
            self._run.commit()
            await asyncio.sleep(0)  # lets the progress display and a cancellation run

    async def _run_sample(self, item: _ActiveItem, sample_index: int) -> None:
        try:
            stored_calls = item.stored_calls.get(sample_index, ())
            sample = await self._sampler.take_sample(item.row, sample_index, stored_calls)
            self._record_sample(item, sample)
        except SampleSuspended:
            pass
        except InputError as error:
            self.error = self.error or error
            self._cancellation.stop(StopReason.FATAL, str(error))
        except sqlite3.Error as error:
            self._cancellation.stop_for_storage_error(error)
        finally:
            self._running_count -= 1
            self.taken_sample_count += 1
            self._cancellation.notify()

    def _record_sample(self, item: _ActiveItem, sample: Sample) -> None:
        write_sample(self._run, item.row.item_index, sample)
        if not self._clients.is_offline:
            self._monitor.record_sample(item.row.item_index, sample)
        if sample.status in MISSING_STATUSES:
            item.has_missing_sample = True
        item.samples.append(sample)
        item.running_count -= 1
        if not item.running_count:
            self._finish_round(item)

    def _finish_round(self, item: _ActiveItem) -> None:
        """Ask the stop rule whether the item needs another round of samples."""
        if len(item.samples) > 1:
            # A sample that was taken again replaces the missing one with its index.
            item.samples = sorted({sample.sample: sample for sample in item.samples}.values())
            self._merge_equivalent_votes(item)
        if item.has_missing_sample:
            if self._sequence:
                self._sequence.record_score(item.row.item_index, None)
            return
        item.needed_sample_indices = self._stop_rule.find_needed_samples(item.samples)
        if item.needed_sample_indices:
            self._enqueue_samples(item)
        else:
            self._count_finished_item(item.row.item_index, item.samples)

    def _merge_equivalent_votes(self, item: _ActiveItem) -> None:
        with wrap_plugin_errors("the task's merge()"):
            canonical_votes = self._sampler.task.merge(list(count_votes(item.samples)))
        if not canonical_votes:
            return
        for index, sample in enumerate(item.samples):
            if sample.vote and canonical_votes.get(sample.vote, sample.vote) != sample.vote:
                item.samples[index] = sample._replace(vote=canonical_votes[sample.vote])
                write_sample(self._run, item.row.item_index, item.samples[index])

    def _count_finished_item(self, item_index: int, samples: list[Sample]) -> None:
        _, score = resolve_vote(samples)
        self.finished_item_count += 1
        self.total_score += score
        if self._sequence:
            self._sequence.record_score(item_index, score)

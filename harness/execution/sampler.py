"""Takes one sample: runs the task's code and scorers, and converts the outcome to a `Sample`."""

from collections.abc import Callable, Sequence

from harness.ask import StepLimitReached
from harness.client.cancellation import SampleSuspended
from harness.client.credentials import describe_redacted_exception
from harness.errors import InputError
from harness.execution.ask import SampleAborted, SampleAsk
from harness.execution.context import AskContext
from harness.execution.named_scores import apply_scorers, build_scored_sample
from harness.execution.replay import build_mismatch_error
from harness.samples import MISSING_STATUSES, Sample, SampleStatus
from harness.scoring import Score
from harness.settings import JUDGE_ROLE, MODEL_ROLE
from harness.storage.calls import ReplayRecord, discard_calls, read_replay_records
from harness.storage.records import ItemRow, replace_surrogates
from harness.storage.run_file import RunFile
from harness.storage.samples import write_scores
from harness.task import Task

# How many times one pass asks the judge about a sample until it gives a readable verdict.
_MAX_NEW_JUDGE_ROUNDS = 3


class Sampler:
    """Takes samples of a task.

    Args:
        task: The task.
        context: The settings and call functions. A sample is suspended if it needs a call of a
            role that has no call function.
        run: The run file, or None in a dry run.
        was_finished: Whether the sample with this item index and sample index was finished
            before, so that it must not need a new call of the model.
        scorer_names: The named scorers to apply. By default, all of the task's.
    """

    def __init__(
        self,
        task: Task,
        context: AskContext,
        run: RunFile | None,
        was_finished: Callable[[int, int], bool] | None = None,
        scorer_names: Sequence[str] | None = None,
    ) -> None:
        self.task = task
        self._context = context
        self._run = run
        self._was_finished = was_finished
        self._scorers = {
            name: scorer
            for name, scorer in task.get_scorers().items()
            if scorer_names is None or name in scorer_names
        }
        retries = context.settings.retries if run else 0
        self._max_judge_rounds = min(_MAX_NEW_JUDGE_ROUNDS, retries + 1)

    async def take_sample(
        self, row: ItemRow, sample_index: int, records: Sequence[ReplayRecord] = ()
    ) -> Sample:
        """Take a sample whose stored calls are `records`, and store its named scores.

        After an unreadable verdict the sample is replayed, and the judge is asked with a new seed.

        Raises:
            SampleSuspended: The run stopped, or a call must wait for a later pass.
            InputError: The task failed, or no longer sends the stored requests.
        """
        judge_round = 0
        new_round_count = 0
        while True:
            ask = SampleAsk(self._context, self._run, row, sample_index, records, judge_round)
            sample = await self._execute_task(ask, row, sample_index)
            new_round_count += ask.new_call_counts[JUDGE_ROLE] > 0
            is_last_round = new_round_count == self._max_judge_rounds or not ask.can_repeat_judge
            if sample.status != SampleStatus.UNJUDGED or is_last_round or self._run is None:
                break
            judge_round += 1
            records = read_replay_records(self._run, row.item_index).get(sample_index, ())
        return await self._add_named_scores(ask, row, sample) if self._scorers else sample

    async def _execute_task(self, ask: SampleAsk, row: ItemRow, sample_index: int) -> Sample:
        try:
            vote, score = await self.task.sample(ask.item, ask)
            if score is not None and not 0 <= score <= 1:
                raise InputError(f"the task scored item {row.id} {score}, outside 0 to 1")
        except StepLimitReached as error:
            ask.error = ask.error or SampleAborted(SampleStatus.STEP_LIMIT, str(error))
        except (Exception, SystemExit) as error:
            if ask.error is None and not isinstance(error, InputError):
                description = describe_redacted_exception(error, self._context.redactor)
                raise InputError(f"the task failed on item {row.id}: {description}") from error
            ask.error = ask.error or error
        if isinstance(ask.error, SampleAborted):
            return ask.error.to_sample(sample_index, ask.output_length)
        if isinstance(ask.error, SampleSuspended):
            self._check_replay_is_complete(ask, row, sample_index)
        if ask.error:
            raise ask.error
        self._check_replies_were_used(ask, row, sample_index)
        if score is None:
            status = SampleStatus.UNJUDGED if ask.judge_request_count else SampleStatus.UNREADABLE
            return Sample(sample_index, status.value, length=ask.output_length)
        vote = None if vote is None else replace_surrogates(str(vote))
        return Sample(sample_index, SampleStatus.VOTED.value, vote, float(score), ask.output_length)

    async def _add_named_scores(self, ask: SampleAsk, row: ItemRow, sample: Sample) -> Sample:
        scores = None
        if ask.error is None:
            try:
                scores = await apply_scorers(
                    self._scorers, ask, self._max_judge_rounds, self._context.redactor
                )
            except SampleAborted as error:
                sample = error.to_sample(sample.sample, ask.output_length)
        if scores is None:
            # A sample without a usable reply fails every scorer, unless it is missing data.
            value = None if sample.status in MISSING_STATUSES else 0
            scores = dict.fromkeys(self._scorers, Score(value=value, category=sample.status))
        elif self.task.primary_scorers:
            primary_scores = {name: scores[name] for name in self.task.primary_scorers}
            sample = build_scored_sample(primary_scores, sample.sample, ask.output_length)
        if self._run:
            write_scores(self._run, row.item_index, sample.sample, scores)
        return sample

    def _check_replay_is_complete(self, ask: SampleAsk, row: ItemRow, sample_index: int) -> None:
        """Detect a task that needs a new call of the model for a sample that was finished."""
        if ask.suspended_role != MODEL_ROLE or self._was_finished is None:
            return
        unused_reply = ask.replay.find_unused_reply()
        if unused_reply and self._was_finished(row.item_index, sample_index):
            raise build_mismatch_error(row.id, unused_reply)

    def _check_replies_were_used(self, ask: SampleAsk, row: ItemRow, sample_index: int) -> None:
        """Detect a task that sent a new request in place of a stored one."""
        if self._run is None or not ask.new_call_counts[MODEL_ROLE]:
            return
        if unused_reply := ask.replay.find_unused_reply():
            # Without this, the new calls would be a mismatch after the change is reverted.
            discard_calls(self._run, row.item_index, sample_index, ask.replay.first_new_step)
            raise build_mismatch_error(row.id, unused_reply)

"""Stops a run whose first items show that no sample will give a result."""

from harness.client.cancellation import CancellationToken, StopReason
from harness.samples import Sample, SampleStatus
from harness.settings import JUDGE_ROLE, Settings
from harness.storage.calls import read_max_output_tokens
from harness.storage.run_file import RunFile
from harness.storage.samples import has_sample

_MAX_ITEMS_WITHOUT_RESULT = 25
_MAX_TOKENS_GROWTH = 4
_MIN_SUGGESTED_MAX_TOKENS = 1024
_RESULT_STATUSES = (SampleStatus.VOTED, SampleStatus.UNREADABLE)


class ResultMonitor:
    """Counts the items with truncated or unjudged samples until a sample has a result."""

    def __init__(self, run: RunFile, settings: Settings, cancellation: CancellationToken) -> None:
        self._run = run
        self._settings = settings
        self._cancellation = cancellation
        self._has_result = has_sample(run, _RESULT_STATUSES)
        self._truncated_items: set[int] = set()
        self._unjudged_items: set[int] = set()

    def record_sample(self, item_index: int, sample: Sample) -> None:
        """Count `sample`, and stop the run if too many items have ended without any result."""
        if self._has_result:
            return
        if sample.status in _RESULT_STATUSES:
            self._has_result = True
        elif sample.status == SampleStatus.TRUNCATED:
            self._truncated_items.add(item_index)
            if len(self._truncated_items) == _MAX_ITEMS_WITHOUT_RESULT:
                self._stop_for_truncation()
        elif sample.status == SampleStatus.UNJUDGED and not self._settings.max_missing:
            self._unjudged_items.add(item_index)
            if len(self._unjudged_items) == _MAX_ITEMS_WITHOUT_RESULT:
                self._stop_for_missing_scores(sample)

    def _stop_for_truncation(self) -> None:
        limit = max(
            self._settings.model_endpoint.max_tokens or 0, read_max_output_tokens(self._run)
        )
        new_limit = max(limit * _MAX_TOKENS_GROWTH, _MIN_SUGGESTED_MAX_TOKENS)
        self._cancellation.stop(
            StopReason.FATAL,
            f"every reply to the first {_MAX_ITEMS_WITHOUT_RESULT} items was truncated at the "
            f"output limit. To raise it: {self._run.resume_command} --max-tokens {new_limit}",
            "--max-tokens",
        )

    def _stop_for_missing_scores(self, sample: Sample) -> None:
        cause = sample.reason or "the judge gave no readable verdict"
        message = f"the first {_MAX_ITEMS_WITHOUT_RESULT} items have no score: {cause}"
        if JUDGE_ROLE in self._settings.endpoints:
            message += (
                ". `harness show` with --item shows the judge's replies, and `harness rescore` "
                "takes another --judge-model or a higher --judge-max-tokens"
            )
        self._cancellation.stop(StopReason.OUTAGE, message)

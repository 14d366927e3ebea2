"""Finds the stored calls of one sample by their requests, in whatever order they are sent."""

from collections.abc import Sequence

from harness.backend import CallStatus
from harness.errors import InputError
from harness.settings import MODEL_ROLE
from harness.storage.calls import ReplayRecord
from harness.storage.requests import compute_request_hash

ANSWERED_STATUSES = (CallStatus.OK, CallStatus.TRUNCATED)


class RequestMismatch(InputError):
    """The task, or a setting, would now send other requests than those that the run stored."""


class SampleReplay:
    """The stored calls of one sample.

    Attributes:
        first_new_step: The step of the first call that is not stored.
    """

    def __init__(self, records: Sequence[ReplayRecord]) -> None:
        self.first_new_step = records[-1].step + 1 if records else 0
        # Records are in order, so each request keeps its last attempt.
        self._last_attempts = {
            (record.request_hash, record.occurrence): record
            for record in records
            if not record.is_discarded
        }

    def pop_last_attempt(self, request: str | None, occurrence: int) -> ReplayRecord | None:
        """Return the last stored attempt at this occurrence of `request`, or None."""
        if not self._last_attempts:
            return None
        request_hash = None if request is None else compute_request_hash(request)
        return self._last_attempts.pop((request_hash, occurrence), None)

    def find_unused_reply(self) -> ReplayRecord | None:
        """Return a stored reply of the model whose request was not sent again, or None."""
        for record in self._last_attempts.values():
            if record.role == MODEL_ROLE and record.status in ANSWERED_STATUSES:
                return record
        return None


def build_mismatch_error(item_id: str, record: ReplayRecord) -> RequestMismatch:
    """Describe a stored call that the task no longer makes."""
    return RequestMismatch(
        f"request mismatch for item {item_id!r}, sample {record.sample}: the stored request at "
        f"step {record.step} was not sent again"
    )

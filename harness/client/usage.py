"""Reserves, stores and prices the calls of one endpoint."""

import json
from collections.abc import Sequence
from functools import cached_property

from harness.backend import BackendError, Reply, Request, Usage
from harness.client.budget import Budget, Spend
from harness.client.endpoints import LoadedEndpoint
from harness.client.token_estimates import compute_max_input_tokens
from harness.client.usage_allocation import allocate_usage
from harness.settings import MODEL_ROLE
from harness.storage.calls import (
    complete_call,
    count_calls,
    insert_call,
    insert_shared_call,
    read_max_output_tokens,
)
from harness.storage.records import CallKey
from harness.storage.run_file import RunFile

_ONE_CALL = Spend(calls=1)
# After a call exceeds its reservation, later calls reserve this multiple of the excess.
_EXCESS_SAFETY_FACTOR = 2


class UsageRecorder:
    """Keeps the run file and the budget up to date with the calls of one role.

    Attributes:
        token_count: The tokens used since this recorder was created.
        spent: What this recorder has counted against the budget.
    """

    def __init__(self, role: str, loaded: LoadedEndpoint, run: RunFile, budget: Budget) -> None:
        self.run = run
        self.budget = budget
        self.token_count = 0
        self.spent = Spend()
        self._prices = loaded.prices
        self._output_limit = loaded.output_limit or 0
        self._role = role
        # An offline call's usage is never lost, so only a limit needs its maximum.
        self._needs_max_usage = budget.limits_usage or not loaded.is_offline
        extra_body = loaded.endpoint.extra_body
        self._extra_input_tokens = len(json.dumps(extra_body)) if extra_body else 0
        self._extra_output_tokens = 0
        if budget.limits_usage and role == MODEL_ROLE:
            self.update_extra_output_tokens(read_max_output_tokens(run))

    @cached_property
    def _call_count(self) -> int:
        """The role's stored calls. Counting scans them all, so it waits for the first new call."""
        return count_calls(self.run, self._role)

    def compute_reservation(self, request: Request) -> Spend:
        """Return the maximum usage of a call with `request`."""
        if not self._needs_max_usage:
            return _ONE_CALL
        input_tokens = compute_max_input_tokens(request) + self._extra_input_tokens
        output_tokens = (self._output_limit + self._extra_output_tokens) * request.completion_count
        cost = None
        if self.budget.limits_cost:
            cost = self._prices.compute_max_cost(input_tokens, output_tokens)
        return Spend(1, input_tokens + output_tokens, cost or 0.0)

    def start_call(self, key: CallKey, request: Request, reservation: Spend) -> int:
        """Store a call that is about to be sent, reserve its usage, and return its row id."""
        self._call_count += 1
        request.number = self._call_count
        row_id = insert_call(self.run, key, int(reservation.tokens), reservation.cost)
        if self.budget.is_limited:
            self.budget.reserve_spend(reservation)
        return row_id

    def release_reservation(
        self, request: Request, reservation: Spend, usage: Usage | None
    ) -> None:
        """Release the reservation of `start_call`, and adapt later ones to the real `usage`."""
        if not self.budget.is_limited:
            return
        self.budget.release_reservation(reservation)
        if usage:
            self._update_extra_input_tokens(request, usage)
            self.update_extra_output_tokens(usage.output // request.completion_count)

    def record_result(
        self,
        row_id: int,
        reservation: Spend,
        result: Reply | BackendError,
        seconds: float | None = None,
    ) -> None:
        """Store `result`, and count its usage as spent, or `reservation` if that is unknown."""
        cost = self._record_usage(reservation, result.usage)
        complete_call(self.run, row_id, result, cost, seconds)

    def record_completions(
        self,
        row_id: int,
        reservation: Spend,
        reply: Reply,
        seconds: float,
        shared_keys: Sequence[CallKey],
    ) -> Reply:
        """Like `record_result`, but store each other completion under one of `shared_keys`.

        Returns:
            `reply` with its own part of the usage, and with the other completions that were stored.
        """
        cost = self._record_usage(reservation, reply.usage)
        completions = [reply, *(reply.other_completions or ())[: len(shared_keys)]]
        first, *others = allocate_usage(completions, cost, self._prices)
        complete_call(self.run, row_id, first.reply, first.cost, seconds)
        for key, other in zip(shared_keys, others, strict=False):
            insert_shared_call(self.run, key, other.reply, other.cost)
        return first.reply.model_copy(update={"other_completions": [each.reply for each in others]})

    def _record_usage(self, reservation: Spend, usage: Usage | None) -> float | None:
        """Add `usage` to the totals, and return its cost."""
        amount = reservation
        cost = None
        if usage:
            cost = self._prices.compute_cost(usage)
            self.token_count += usage.input + usage.output
        if self.budget.is_limited:
            if usage:
                token_count = usage.input + usage.output
                amount = Spend(1, token_count, reservation.cost if cost is None else cost)
            self.budget.add_spend(amount)
            self.spent = self.spent.add(amount)
        return cost

    def _update_extra_input_tokens(self, request: Request, usage: Usage) -> None:
        """Allow for an application that adds its own text to every prompt."""
        excess = usage.input - compute_max_input_tokens(request)
        self._extra_input_tokens = max(self._extra_input_tokens, excess * _EXCESS_SAFETY_FACTOR)

    def update_extra_output_tokens(self, output_tokens: int) -> None:
        """Allow for a server that bills reasoning beyond the output limit."""
        if self._output_limit:
            excess = (output_tokens - self._output_limit) * _EXCESS_SAFETY_FACTOR
            self._extra_output_tokens = max(self._extra_output_tokens, excess)

"""Finds the number of concurrent calls beyond which a server's throughput stops growing.

Calls are measured in rounds. A baseline round runs at the accepted limit, and a trial round at a
higher or lower one, which is accepted or reverted according to its throughput.
"""

from dataclasses import dataclass, field

_INITIAL_LIMIT = 4
_MIN_LIMIT = 1
_MAX_LIMIT = 512
_MIN_CALLS_PER_ROUND = 6
_ROUNDS_BETWEEN_TRIALS = 8
# A few slow replies can spoil a trial, so a failed increase is repeated at once this many times.
_MAX_REPEATED_INCREASES = 2

# The factors by which a trial changes the limit.
_INCREASE_FACTOR = 2.0
_FAST_INCREASE_FACTOR = 4.0
_DECREASE_FACTOR = 0.5

# A trial's throughput, relative to the baseline's.
_MIN_GAIN_FOR_INCREASE = 1.25
_MIN_GAIN_FOR_DECREASE = 0.92
_MIN_EFFICIENCY_FOR_FAST_INCREASE = 0.8

_MAX_FAILURE_SHARE = 0.5
_MAX_TIMEOUT_SHARE = 0.5
_PROMPT_COST_IN_OUTPUT_TOKENS = 20
# A shorter call counts as this long. A very fast server then gets enough concurrent calls to share
# commits and event loop iterations, which saves more CPU time than a trial could detect.
_MIN_CALL_SECONDS = 0.025


@dataclass(slots=True)
class _Round:
    """The calls that started and ended under one limit."""

    start_time: float
    call_count: int = 0
    total_reply_seconds: float = 0.0
    token_rates: list[float] = field(default_factory=list)  # per second, for each reply


class ConcurrencyController:
    """Chooses the concurrency limit of one server.

    Args:
        fixed_limit: The user's limit, which disables the adaptation.
        timeout: The timeout of one call, in seconds.

    Attributes:
        limit: The current maximum number of calls in flight.
        is_saturated: Set by the caller when the current round has reached `limit`.
    """

    def __init__(self, fixed_limit: int | None, timeout: float) -> None:
        self.limit = fixed_limit or _INITIAL_LIMIT
        self.is_saturated = False
        self._is_fixed = fixed_limit is not None
        self._timeout = timeout
        self._accepted_limit = self.limit
        self._baseline_throughput = 0.0
        self._trial_factor = _INCREASE_FACTOR
        self._rounds_until_trial = 0
        self._failed_increase_count = 0
        self._round = _Round(start_time=0.0)

    def record_call(self, start_time: float, end_time: float, output_tokens: int | None) -> None:
        """Record a call that has ended. `output_tokens` is None if it failed."""
        current_round = self._round
        if self._is_fixed or start_time < current_round.start_time:
            return
        current_round.call_count += 1
        if output_tokens is not None:
            seconds = max(end_time - start_time, _MIN_CALL_SECONDS)
            token_count = output_tokens + _PROMPT_COST_IN_OUTPUT_TOKENS
            current_round.total_reply_seconds += seconds
            current_round.token_rates.append(token_count / seconds)
        if current_round.call_count >= max(self.limit, _MIN_CALLS_PER_ROUND):
            self._finish_round()
            self._round = _Round(end_time)
            self.is_saturated = False

    def _finish_round(self) -> None:
        token_rates = sorted(self._round.token_rates)
        if 1 - len(token_rates) / self._round.call_count > _MAX_FAILURE_SHARE:
            self._decrease_after_failures()
            return
        throughput = self.limit * token_rates[len(token_rates) // 2]  # the median ignores outliers
        is_trial = self.limit != self._accepted_limit
        if is_trial and not self._evaluate_trial(throughput / self._baseline_throughput):
            return
        self._baseline_throughput = throughput
        if self._rounds_until_trial:
            self._rounds_until_trial -= 1
        elif self.is_saturated:
            self._start_trial(self._round.total_reply_seconds / len(token_rates))

    def _decrease_after_failures(self) -> None:
        self.limit = max(int(self.limit * _DECREASE_FACTOR), _MIN_LIMIT)
        self._accepted_limit = self.limit
        self._trial_factor = _INCREASE_FACTOR
        self._rounds_until_trial = 1

    def _evaluate_trial(self, gain: float) -> bool:
        """Accept or revert the trial's limit, and return whether it was accepted."""
        growth = self.limit / self._accepted_limit
        is_increase = growth > 1
        if gain < (_MIN_GAIN_FOR_INCREASE if is_increase else _MIN_GAIN_FOR_DECREASE):
            self._reject_trial(is_increase)
            return False
        self._accepted_limit = self.limit
        if is_increase:
            is_efficient = gain > growth * _MIN_EFFICIENCY_FOR_FAST_INCREASE
            self._trial_factor = _FAST_INCREASE_FACTOR if is_efficient else _INCREASE_FACTOR
            self._failed_increase_count = 0
        return True

    def _reject_trial(self, is_increase: bool) -> None:
        self.limit = self._accepted_limit
        if is_increase and self._failed_increase_count < _MAX_REPEATED_INCREASES:
            self._failed_increase_count += 1
            self._trial_factor = _INCREASE_FACTOR
        else:
            self._toggle_trial_direction()

    def _toggle_trial_direction(self) -> None:
        self._trial_factor = _DECREASE_FACTOR if self._trial_factor > 1 else _INCREASE_FACTOR
        self._rounds_until_trial = _ROUNDS_BETWEEN_TRIALS

    def _start_trial(self, mean_reply_seconds: float) -> None:
        min_limit = min(_INITIAL_LIMIT, self.limit)
        # If the server only queues the additional calls, they must still not time out.
        queued_reply_seconds = mean_reply_seconds * max(self._trial_factor, 1)
        if queued_reply_seconds > self._timeout * _MAX_TIMEOUT_SHARE:
            self._trial_factor = _DECREASE_FACTOR
            min_limit = _MIN_LIMIT
        self.limit = min(max(int(self.limit * self._trial_factor), min_limit), _MAX_LIMIT)
        if self.limit == self._accepted_limit:
            self._toggle_trial_direction()

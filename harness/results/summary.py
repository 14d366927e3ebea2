"""The summary of one run."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, SerializeAsAny

from harness.blocks import Block, VerbatimText, WarningText
from harness.errors import InputError, format_unknown_name, truncate_text
from harness.rendering.formatting import (
    build_table,
    format_cost,
    format_interval,
    format_proportion,
    format_quantity,
)
from harness.results.agent import AgentSummary
from harness.results.base import SIMULATION_NOTICE, DisplayableResult, ResultModel, build_data_frame
from harness.results.breakdowns import Classification, Slice, build_slices_table
from harness.results.changes import Change, build_changes_table
from harness.results.comparison import Comparison
from harness.results.scorers import ScorerSummary, describe_scorers
from harness.results.sequential import EarlyStop
from harness.results.usage import Latency, ReusedUsage, UsageTotals
from harness.results.votes import (
    Agreement,
    CurvePoint,
    Failures,
    Recommendation,
    WrongConsensus,
    build_agreement_table,
    build_curve_table,
    build_wrong_consensus_table,
)

if TYPE_CHECKING:
    from pandas import DataFrame

_MAX_SHOWN_REASONS = 2
_MAX_REASON_LENGTH = 240
# A task's figure cannot replace these keys. Never extend the set: a task may use any other name.
_RESERVED_KEYS = frozenset(
    """
    calls rate_limited calls_without_usage tokens cached_tokens reasoning_tokens cost_usd run task
    backend model simulated n seed stop complete stopped resume items items_done groups correct
    accuracy interval consensus wrong_consensus samples samples_saved reasons tokens_per_correct
    cost_per_correct_usd judge warnings wrong_consensus_items curve recommendation failures
    agreement classification by findings changed variant
    """.split()  # noqa: SIM905
)


class SampleCounts(ResultModel):
    """The number of samples with each status.

    Attributes:
        voted: The reply was read and scored.
        unreadable: The reply contains no answer.
        truncated: The reply reached the output limit.
        refused: The model or the provider refused the request.
        step_limit: An agent used all of its steps without giving an answer.
        failed: There was no reply after all retries. The sample is missing.
        dropped: The call was rate-limited under `--retries 0`.
        unjudged: The judge gave no readable verdict, or a scorer failed. The sample is missing.
    """

    voted: int = 0
    unreadable: int = 0
    truncated: int = 0
    refused: int = 0
    step_limit: int = 0
    failed: int = 0
    dropped: int = 0
    unjudged: int = 0

    def format_counts(self) -> str:
        """Format the counts that are not 0 as one line."""
        descriptions = {
            "with no readable answer": self.unreadable,
            "truncated (resume with a higher --max-tokens)": self.truncated,
            "refused": self.refused,
            "at the step limit": self.step_limit,
            "failed": self.failed,
            "rate-limited and dropped": self.dropped,
            "with no verdict or score": self.unjudged,
        }
        parts = [f"{self.voted:,} scored"]
        parts += [f"{count:,} {text}" for text, count in descriptions.items() if count]
        return ", ".join(parts)


class MissingItems(ResultModel):
    """The unfinished items of a run, and the range of accuracies that they allow.

    Attributes:
        items: The number of unfinished items.
        share: Their share of all items.
        worst_accuracy: The accuracy of all items if every unfinished item is wrong.
        best_accuracy: The accuracy of all items if every unfinished item is correct.
    """

    items: int
    share: float
    worst_accuracy: float
    best_accuracy: float

    def format_bounds(self) -> str:
        """Format the number of unfinished items, and the worst and best case."""
        return (
            f"{format_quantity(self.items, 'item')} ({format_proportion(self.share)}); accuracy "
            f"of all items: worst case {format_proportion(self.worst_accuracy)}, "
            f"best case {format_proportion(self.best_accuracy)}"
        )


class Summary(UsageTotals, DisplayableResult, extra="allow"):
    """The result of a run. It has the fields of `UsageTotals`, and the task's own figures.

    Attributes:
        run: The path of the run file.
        name: The label that `--name` gave the run.
        task: The task's name.
        backend: The backend's name, or None if the task calls no model.
        model: The model's name.
        simulated: Whether the replies came from a simulator.
        n: The number of samples per item; with early stopping, the maximum.
        seed: The seed of each item's first sample.
        stop: The stop rule: "never", "decided" or "adaptive".
        complete: Whether every item is finished, or after an early stop every item that is used.
        stopped: Why the run is incomplete.
        stop_flag: The flag whose limit stopped the run, such as "--max-cost".
        resume: The command that finishes an incomplete run.
        items: The number of items.
        items_done: The number of finished items.
        missing: The unfinished items, or None if the run is complete.
        groups: The number of groups, or None if the items have no groups.
        correct: The sum of the finished items' scores.
        accuracy: The mean score of the finished items. It is None if the share of unfinished
            items exceeds `--max-missing`.
        interval: The 95% confidence interval of `accuracy`.
        consensus: The number of items on which more than half of the votes agree. It is None
            with early stopping.
        wrong_consensus: The number of those items that are not correct.
        samples: The number of samples with each status.
        samples_saved: The number of samples that early stopping made unnecessary.
        reasons: The most frequent reasons for refused and failed samples, with their counts.
        tokens_per_correct: The total tokens divided by `correct`.
        cost_per_correct_usd: The total cost divided by `correct`.
        judge: The judge's part of the usage.
        reused: The part of the usage that was copied from earlier runs.
        latency: The duration of the model's successful calls, or None if it is unknown.
        time_to_first_token: The time until a streamed reply began, or None if none was streamed.
        agent: The steps and tool calls, or None if no tool was used.
        scorers: The result of each named scorer.
        early_stop: Why the run needed only some of its items, and how many, or None.
        comparison: With `--against`, the comparison with the base run.
        warnings: Conditions that may make the figures misleading or waste money.
        wrong_consensus_items: The first 200 items with a wrong consensus.
        curve: The figures for each number of samples from 1 to `n`.
        recommendation: The recommended number of samples per item.
        failures: The number of incorrect items of each kind.
        agreement: The accuracy at each level of agreement, from unanimous downwards.
        classification: The figures of a classification task.
        by: The accuracy for each value of each field in the task's `by`.
        findings: The task's own display blocks.
        changed: After `rescore`, the items whose answer or score changed.
        variant: In a sweep, the model and the parameters of this run.
    """

    run: str
    name: SerializeAsAny[str | None] = None
    task: str
    backend: str | None
    model: str | None
    simulated: bool
    n: int
    seed: int
    stop: str
    complete: bool
    stopped: str | None
    stop_flag: SerializeAsAny[str | None] = None
    resume: str | None
    items: int
    items_done: int
    missing: SerializeAsAny[MissingItems | None] = None
    groups: int | None
    correct: int | float
    accuracy: float | None
    interval: tuple[float, float] | None
    consensus: int | None
    wrong_consensus: int | None
    samples: SampleCounts
    samples_saved: int
    reasons: dict[str, int]
    tokens_per_correct: float | None
    cost_per_correct_usd: float | None
    judge: UsageTotals | None
    reused: SerializeAsAny[ReusedUsage] = Field(default_factory=ReusedUsage)
    latency: SerializeAsAny[Latency | None] = None
    time_to_first_token: SerializeAsAny[Latency | None] = None
    agent: SerializeAsAny[AgentSummary | None] = None
    scorers: SerializeAsAny[dict[str, ScorerSummary]] = Field(default_factory=dict)
    early_stop: SerializeAsAny[EarlyStop | None] = None
    comparison: SerializeAsAny[Comparison | None] = None
    warnings: list[str]
    wrong_consensus_items: list[WrongConsensus] = Field(default_factory=list)
    curve: list[CurvePoint] = Field(default_factory=list)
    recommendation: Recommendation | None = None
    failures: Failures | None = None
    agreement: list[Agreement] = Field(default_factory=list)
    classification: Classification | None = None
    by: dict[str, list[Slice]] = Field(default_factory=dict)
    findings: list[Block] = Field(default_factory=list)
    changed: list[Change] | None = None
    variant: str = ""

    _before_figures: Self | None = None
    _item_records: Iterable[dict[str, Any]] = ()

    @property
    def _builtin(self) -> Self:
        """The summary from which to read a field that a task's figure may have replaced."""
        return self._before_figures or self

    def merge_figures(self, figures: Mapping[str, Any]) -> Self:
        """Return a copy with a task's `figures`, which replace any field that is not reserved."""
        update = {name: value for name, value in figures.items() if name not in _RESERVED_KEYS}
        summary = self.model_copy(update=update)
        summary._before_figures = self
        return summary

    def set_item_records(self, records: Iterable[dict[str, Any]]) -> None:
        """Set the source of `to_pandas`, which must be iterable more than once."""
        self._item_records = records

    def to_pandas(self) -> DataFrame:
        """Read a row for each item from the run file. This needs the `pandas` extra.

        Returns:
            The keys of `export` as columns, followed by the item's other fields.
        """
        return build_data_frame(self._item_records)

    @property
    def gate_accuracy(self) -> float | None:
        """The accuracy that `--fail-under` tests: the worst case if items are missing."""
        if self.accuracy is not None and self._builtin.missing:
            return self._builtin.missing.worst_accuracy
        return self.accuracy

    @property
    def gate_failed(self) -> bool:
        """Whether the run failed the gate of `--against` with `--fail-if-worse`."""
        comparison = self._builtin.comparison
        return bool(comparison and comparison.gate and comparison.gate.failed)

    def get_gate_value(self, scorer: str) -> float | None:
        """Return the value that `--fail-under SCORER=VALUE` tests; see `ScorerSummary.gate_value`.

        Raises:
            InputError: The run has no such scorer.
        """
        scorers = self._builtin.scorers
        if scorer not in scorers:
            raise InputError(f"{self.run}: {format_unknown_name('scorer', scorer, scorers)}")
        return scorers[scorer].gate_value

    @property
    def missing_count(self) -> int:
        """The number of items that the run needs and has not finished."""
        return self._builtin.missing.items if self._builtin.missing else 0

    @property
    def median_latency(self) -> float | None:
        """The median seconds of a call, or None if it is unknown or the replies are simulated."""
        latency = self._builtin.latency
        return latency.median if latency and not self.simulated else None

    def format_label(self) -> str:
        """Return the run's name, or else that of its model or backend."""
        return self._builtin.name or self.model or self.backend or ""

    def format_title(self) -> str:
        """Format the run's name, the task, the model, n and the seed."""
        task = f"{self._builtin.name}: {self.task}" if self._builtin.name else self.task
        if self.backend is None:
            return f"{task}, seed {self.seed}"
        model = f" {self.model}" if self.model else ""
        return f"{task} on {self.backend}{model}, n = {self.n}, seed {self.seed}"

    def format_resume_command(self, sweep_command: str | None = None) -> str:
        """Return the command that finishes the run, with the flag whose limit must be raised."""
        command = sweep_command or self.resume
        if command and self._builtin.stop_flag:
            return f"{command} {self._builtin.stop_flag} MORE"
        return command or ""

    def to_blocks(self, full: bool = False) -> list[Block]:
        hint = " (show --full has more)" if self.agreement and not full else ""
        footer = VerbatimText(f"Run file: {self.run}{hint}")
        return [*self.describe_headline(), *self.describe_details(full), footer]

    def describe_headline(self) -> Iterator[Block]:
        """Yield the main figures and the warnings."""
        yield from self._describe_incomplete_run()
        title = (
            f"{self.format_title()}. {SIMULATION_NOTICE}" if self.simulated else self.format_title()
        )
        if self.findings and not self.calls:
            yield title
        else:
            rows = [*self._iter_accuracy_rows(), *self._iter_usage_rows()]
            yield build_table(title, [], [*rows, *self._iter_sample_rows()])
        yield from self._describe_warnings_and_comparison()

    def describe_conclusions(self) -> Iterator[Block]:
        """Yield the paragraphs that a report shows first."""
        yield from self._describe_incomplete_run()
        if early_stop := self._builtin.early_stop:
            yield f"Stopped early {early_stop.format_reason(self.items)}."
        yield from self._describe_warnings_and_comparison()
        paragraphs = [block for block in self.findings if isinstance(block, str)]
        yield from paragraphs[-1:]
        yield from self._describe_votes()

    def describe_details(self, full: bool) -> Iterator[Block]:
        """Yield the blocks that follow the headline; `full` is as in `to_blocks`."""
        yield from self.findings
        if self._builtin.scorers:
            yield from describe_scorers(self._builtin.scorers)
        if self._builtin.agent and self._builtin.agent.tools:
            yield self._builtin.agent.build_tools_table()
        if self.curve:
            yield build_curve_table(self.curve, self.recommendation is not None, full)
        yield from self._describe_votes()
        if self.wrong_consensus_items:
            total_count = self.wrong_consensus or 0
            yield build_wrong_consensus_table(self.wrong_consensus_items, total_count, full)
        if self.agreement and full:
            yield build_agreement_table(self.agreement)
        if self.classification:
            yield from self.classification.build_tables(full)
        for field_name, slices in self.by.items():
            yield build_slices_table(field_name, slices, full)
        if self.changed:
            yield build_changes_table("Changed items", self.changed, len(self.changed), full)
        elif self.changed is not None:
            yield "No item changed."

    def _describe_incomplete_run(self) -> Iterator[str]:
        if self.complete:
            return
        progress = f"{self.items_done:,} of {self.items:,} items are finished"
        if self.accuracy is None:
            progress += ", so there is no accuracy yet."
        else:
            progress += ". The others are within --max-missing, and gates use the worst case."
        yield WarningText(f"INCOMPLETE: {self.stopped}\n{progress}")
        yield VerbatimText(f"To finish: {self.format_resume_command()}")

    def _describe_warnings_and_comparison(self) -> Iterator[Block]:
        for warning in self.warnings:
            yield WarningText(f"Warning: {warning}.")
        if comparison := self._builtin.comparison:
            yield from comparison.describe_outcome()

    def _describe_votes(self) -> Iterator[str]:
        lines = []
        if self.recommendation:
            lines.append(self.recommendation.format_advice(self.n))
        if self.failures and self.correct < self.items_done:
            lines.append(self.failures.format_counts())
        if lines:
            yield "\n".join(lines)

    def _iter_accuracy_rows(self) -> Iterator[tuple[str, str]]:
        if self.accuracy is None:
            return
        details = f"{round(self.correct, 2):,} of {self.items_done:,}"
        details += f"; 95% interval {format_interval(self.interval)}"
        if self.groups:
            details += f", from {format_quantity(self.groups, 'group')}"
        yield "accuracy", f"{format_proportion(self.accuracy)}  ({details})"
        if early_stop := self._builtin.early_stop:
            yield "stopped early", early_stop.format_reason(self.items)
        if self._builtin.missing:
            yield "missing", self._builtin.missing.format_bounds()
        if self.classification:
            macro_f1 = format_proportion(self.classification.macro_f1)
            baseline = format_proportion(self.classification.majority_baseline)
            yield "macro-F1", macro_f1
            yield "majority baseline", f"{baseline}  (always answering the most frequent class)"

    def _iter_usage_rows(self) -> Iterator[tuple[str, str]]:
        yield "usage", self.format_usage()
        if self.judge:
            yield "  of which the judge", self.judge.format_usage()
        if self._builtin.reused.calls:
            yield "  of which reused", f"{self._builtin.reused.format_usage()}, not paid again"
        if self._builtin.latency and not self.simulated:
            yield "latency", self._builtin.latency.format_percentiles()
        if first_token_latency := self._builtin.time_to_first_token:
            yield "time to first token", first_token_latency.format_percentiles()
        if agent := self._builtin.agent:
            yield "mean per sample", agent.format_means()
        if self.tokens_per_correct is not None:
            yield "tokens per correct answer", self._format_token_count(self.tokens_per_correct)
        if self.cost_per_correct_usd is not None:
            yield "cost per correct answer", format_cost(self.cost_per_correct_usd)

    def _iter_sample_rows(self) -> Iterator[tuple[str, str]]:
        sample_counts = self.samples.format_counts()
        if self.failures:
            sample_counts += f"; most votes agree on {format_quantity(self.consensus or 0, 'item')}"
            sample_counts += f", {self.wrong_consensus:,} of them wrong"
        yield "samples", sample_counts
        for reason, count in islice(self.reasons.items(), _MAX_SHOWN_REASONS):
            yield "", f"{count:,} x {truncate_text(reason, _MAX_REASON_LENGTH)}"
        if self.stop != "never" and self.complete:
            max_sample_count = self.items_done * self.n
            share = format_proportion(self.samples_saved / max_sample_count)
            saved = f"{self.samples_saved:,} of {max_sample_count:,} ({share})"
            yield "samples saved", f"{saved} by --stop {self.stop}"

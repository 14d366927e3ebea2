"""The task for `method: loglikelihood`."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from harness.ask import Ask
from harness.backend import Capability
from harness.blocks import Table
from harness.errors import InputError
from harness.item import Item
from harness.scorers.loglikelihood import LengthNormalizedScorer, select_best_option
from harness.scorers.probabilities import (
    Forecast,
    compute_brier_score,
    compute_calibration_error,
    compute_softmax,
)
from harness.scoring import Scorer
from harness.tables.row import Row
from harness.task import Findings, Outcome
from harness.taskfile.file_task import FileTask
from harness.taskfile.spec import TaskFile
from harness.taskfile.template_set import TemplateSet

_NORMALIZED_SCORER_NAME = "length_normalized"


class LogLikelihoodTask(FileTask):
    """A multiple-choice task whose vote is the option that most likely continues the prompt."""

    def __init__(self, spec: TaskFile, templates: TemplateSet, directory: Path) -> None:
        super().__init__(spec, templates, directory)
        self.required_capabilities = [Capability.LOG_LIKELIHOODS]
        if spec.scorers:
            warning = "`scorers` are not applied, because `method: loglikelihood` generates no text"
            self.warnings = [*self.warnings, warning]

    def get_scorers(self) -> Mapping[str, Scorer]:
        return {_NORMALIZED_SCORER_NAME: LengthNormalizedScorer(self._list_option_texts)}

    async def sample(self, item: Item, ask: Ask) -> Outcome:
        continuations = [f" {text}" for text in self._list_option_texts(item)]
        reply = await ask.generate_reply(item.prompt, continuations=continuations)
        values = reply.log_likelihoods or []
        if len(values) != len(continuations):
            raise InputError(
                f"the backend returned {len(values)} log-likelihoods for the "
                f"{len(continuations)} options of item {item.id}"
            )
        vote = select_best_option(values)
        return Outcome(vote, self.score(vote, item))

    def findings(self, records: Iterable[Mapping[str, Any]] = ()) -> Findings | None:
        forecasts = [_build_forecast(each) for each in records if each.get("loglikelihoods")]
        if not forecasts:
            return None
        calibration_error = compute_calibration_error(forecasts)
        brier_score = compute_brier_score(forecasts)
        rows = [
            [],
            ["calibration error", f"{calibration_error:.3f}"],
            ["Brier score", f"{brier_score:.3f}"],
        ]
        return Findings(
            figures={"calibration_error": calibration_error, "brier_score": brier_score},
            blocks=[Table(title="Option probabilities (0 is best)", rows=rows)],
        )

    def _prepare_item(self, item: Item, row: Row) -> None:
        if "," in item.gold:
            raise InputError(
                f"{row.source_location}: the gold {item.gold} has several options, and "
                "`method: loglikelihood` selects only one"
            )
        if not all(self._list_option_texts(item)):
            raise InputError(
                f"{row.source_location}: an option is empty, so it has no log-likelihood. Fill it "
                "in, or set `continuation: letter`"
            )

    def _list_option_texts(self, item: Item) -> Sequence[str]:
        if self.spec.continuation == "letter":
            return ascii_uppercase[: len(item.choices)]
        return item.choices


def _build_forecast(record: Mapping[str, Any]) -> Forecast:
    gold = record["answer"] if record["correct"] else record["gold"]  # an item may accept several
    return Forecast(compute_softmax(record["loglikelihoods"]), ascii_uppercase.index(gold))

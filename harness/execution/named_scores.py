"""Applies a task's named scorers to one sample."""

from collections.abc import Mapping

from harness.client.credentials import describe_redacted_exception
from harness.errors import InputError, truncate_text
from harness.execution.ask import MAX_REASON_LENGTH, SampleAsk
from harness.redaction import Redactor
from harness.samples import Sample, SampleStatus
from harness.scoring import Score, Scorer
from harness.settings import JUDGE_ROLE
from harness.storage.records import replace_surrogates


async def apply_scorers(
    scorers: Mapping[str, Scorer], ask: SampleAsk, max_judge_rounds: int, redactor: Redactor
) -> dict[str, Score]:
    """Return each scorer's score. One whose judge gives no verdict asks again with a new seed."""
    scores = {}
    for name, scorer in scorers.items():
        ask.judge_round = 0
        ask.can_repeat_judge = True
        new_round_count = 0
        while True:
            request_count = ask.judge_request_count
            call_count = ask.new_call_counts[JUDGE_ROLE]
            scores[name] = await _apply_scorer(scorer, ask, redactor)
            new_round_count += ask.new_call_counts[JUDGE_ROLE] > call_count
            lacks_verdict = scores[name].value is None and ask.judge_request_count > request_count
            is_last_round = new_round_count == max_judge_rounds or not ask.can_repeat_judge
            if not lacks_verdict or is_last_round:
                break
            ask.judge_round += 1
    return scores


async def _apply_scorer(scorer: Scorer, ask: SampleAsk, redactor: Redactor) -> Score:
    """A scorer that raises gives missing data, with its error as the explanation."""
    try:
        score: object = await scorer(ask.build_scoring_context())
    except (Exception, SystemExit) as error:
        explanation = ask.pop_missing_verdict() or describe_redacted_exception(error, redactor)
        if ask.error or isinstance(error, InputError):
            raise
        return Score(value=None, explanation=explanation)
    if not isinstance(score, Score):
        raise InputError(f"a scorer returned a {type(score).__name__}, not a harness.Score")
    if score.explanation:
        return score.model_copy(update={"explanation": redactor.redact_reply(score.explanation)})
    return score


def build_scored_sample(scores: Mapping[str, Score], sample_index: int, length: int) -> Sample:
    """Return the sample whose score is the lowest of `scores`, or unjudged if one is missing."""
    values = []
    for name, score in scores.items():
        if score.value is None:
            reason = truncate_text(
                f"the scorer {name} gave no score: {score.explanation}", MAX_REASON_LENGTH
            )
            status = SampleStatus.UNJUDGED.value
            return Sample(sample_index, status, length=length, reason=replace_surrogates(reason))
        values.append(score.value)
    return Sample(sample_index, SampleStatus.VOTED.value, None, min(values), length)

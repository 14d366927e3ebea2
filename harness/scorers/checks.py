"""The built-in scorers that use templates or patterns. Each takes the context last."""

import unicodedata
from collections.abc import Sequence
from functools import partial

from harness.answers.pattern import UserPattern
from harness.errors import InputError, truncate_text
from harness.messages import to_messages
from harness.plugins import parse_json_or_text
from harness.scorers.functions import convert_to_score
from harness.scorers.judge import ask_judge, build_judge_prompt, read_verdict
from harness.scorers.overlap import Metric
from harness.scorers.templates import ScorerError, ScorerTemplate
from harness.scoring import Score, ScoringContext

_MAX_JUDGE_EXPLANATION_LENGTH = 1000
_BOOLEANS_BY_TEXT = {"True": True, "False": False}


async def score_regex(pattern: UserPattern, context: ScoringContext) -> Score:
    try:
        matches = pattern.find_matches(context.reply)
    except InputError as error:
        raise ScorerError(error) from None
    if not matches:
        return Score(value=0, explanation="the pattern does not match")
    return Score(value=1, explanation=f"the pattern matches {truncate_text(matches[0][0])!r}")


async def score_contains(
    templates: Sequence[ScorerTemplate],
    ignore_case: bool,
    requires_all: bool,
    context: ScoringContext,
) -> Score:
    reply = _normalize_text(context.reply, ignore_case)
    values = _render_references(templates, context)
    found = [value for value in values if _normalize_text(value, ignore_case) in reply]
    missing = [value for value in values if value not in found]
    if not found or (missing and requires_all):
        return Score(value=0, explanation=f"the reply lacks {truncate_text(missing[0])!r}")
    return Score(value=1, explanation=f"the reply contains {truncate_text(found[0])!r}")


async def score_similarity(
    metric: Metric, templates: Sequence[ScorerTemplate], context: ScoringContext
) -> Score:
    """Return the value of `metric` for the reference that is closest to the reply."""
    references = _render_references(templates, context)
    return Score(value=max(metric(context.reply.strip(), reference) for reference in references))


async def score_expression(template: ScorerTemplate, context: ScoringContext) -> Score:
    text = template.render(context)
    return convert_to_score(_BOOLEANS_BY_TEXT.get(text, parse_json_or_text(text)))


async def score_by_judge(rubric: ScorerTemplate, scale: int, context: ScoringContext) -> Score:
    reply = context.reply.strip()
    if not reply:
        return Score(value=0, explanation="the reply is empty")
    prompt = build_judge_prompt(context.item, reply, rubric.render(context), scale)
    judgement = await ask_judge(context.ask, prompt, context.item)
    value = read_verdict(judgement, scale)
    explanation = judgement if value is not None else f"the judge gave no verdict: {judgement}"
    return Score(value=value, explanation=truncate_text(explanation, _MAX_JUDGE_EXPLANATION_LENGTH))


async def score_tool_use(name: ScorerTemplate | None, context: ScoringContext) -> Score:
    """Count only the model's own calls, not those in a conversation that the item supplies."""
    messages = context.messages
    prompt = to_messages(context.item.prompt)
    if messages[: len(prompt)] == prompt:
        messages = messages[len(prompt) :]
    called_names = {call["name"] for message in messages for call in message.get("tool_calls", ())}
    is_used = set(name.render_list(context)) <= called_names if name else bool(called_names)
    explanation = f"tools called: {', '.join(sorted(called_names)) or 'none'}"
    return Score(value=float(is_used), explanation=explanation)


def create_equality_metric(ignore_case: bool) -> Metric:
    normalize = partial(_normalize_text, ignore_case=ignore_case)
    return lambda reply, reference: float(normalize(reply) == normalize(reference))


def _normalize_text(text: str, ignore_case: bool) -> str:
    text = unicodedata.normalize("NFC", text)
    return text.casefold() if ignore_case else text


def _render_references(templates: Sequence[ScorerTemplate], context: ScoringContext) -> list[str]:
    references = [text for template in templates for text in template.render_list(context)]
    if not references:
        raise ScorerError("the value to compare with is empty")
    return references

"""A deterministic simulated model (docs/reference-experiments.md).

A reply depends only on the prompt and the seed. The simulator never sees a gold answer.
"""

from functools import lru_cache
from typing import NamedTuple

from pydantic import PositiveInt

from harness import (
    ContextExceeded,
    Fatal,
    LinearCongruentialGenerator,
    RateLimited,
    Reply,
    Request,
    Usage,
)

from .skills import Skill, match_notes_skill, match_tariff_skill, tokenize_text

_RATE_LIMIT_PERIOD = 37  # calls
_FNV_OFFSET_BASIS = 0x811C9DC5
_FNV_PRIME = 0x01000193
_UINT32_MASK = 0xFFFFFFFF


class Simulator:
    """Answers the prompts of the `tariff` and `notes` tasks.

    Args:
        context: The size of the context window, in tokens.
    """

    simulated = True
    offline = True
    max_tokens = 96

    def __init__(self, context: PositiveInt = 240) -> None:
        self.context = context

    async def complete(self, request: Request) -> Reply:
        input_tokens, prompt_hash, skill = _parse_prompt(request.prompt)
        if skill is None:
            raise Fatal(
                "the default backend, simulator, answers only the tariff and notes tasks. Give "
                "--model PROVIDER/MODEL, or --backend FILE.py:NAME",
                Usage(),
            )
        if input_tokens > self.context:
            raise ContextExceeded(
                f"the prompt overflows the simulator's context of {self.context} tokens. Raise it "
                "with -b context=N",
                Usage(input=input_tokens),
            )
        if request.number % _RATE_LIMIT_PERIOD == 0:
            raise RateLimited("simulated rate limit", Usage(input=input_tokens))
        text = skill(LinearCongruentialGenerator(request.seed ^ prompt_hash))
        output_tokens = _count_tokens(text)
        max_tokens = request.max_tokens or self.max_tokens
        is_truncated = output_tokens > max_tokens
        if is_truncated:
            text = " ".join(tokenize_text(text)[:max_tokens])
            output_tokens = max_tokens
        usage = Usage(input=input_tokens, output=output_tokens)
        return Reply(text=text, truncated=is_truncated, usage=usage)


class _ParsedPrompt(NamedTuple):
    token_count: int
    prompt_hash: int
    skill: Skill | None


@lru_cache(maxsize=1024)
def _parse_prompt(prompt: str) -> _ParsedPrompt:
    skill = match_tariff_skill(prompt) or match_notes_skill(prompt)
    return _ParsedPrompt(len(tokenize_text(prompt)), _compute_fnv1a_hash(prompt), skill)


def _compute_fnv1a_hash(text: str) -> int:
    value = _FNV_OFFSET_BASIS
    for character in text:
        value = ((value ^ ord(character)) * _FNV_PRIME) & _UINT32_MASK
    return value


@lru_cache(maxsize=8192)
def _count_tokens(text: str) -> int:
    return len(tokenize_text(text))

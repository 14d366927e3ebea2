"""Samples the tokens of one reply, from a random stream that no other reply affects."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import torch

_SEED_BYTES = 7


class FinishReason(StrEnum):
    STOP = "stop"
    LENGTH = "length"


@dataclass(frozen=True)
class SamplingRules:
    """The settings that all replies of a backend share.

    Attributes:
        tokenizer: Decodes the replies.
        end_tokens: The tokens that end a reply.
        stop_sequences: The texts that end a reply.
        logits_filters: The transformers logits processors for top-k and top-p.
    """

    tokenizer: Any
    end_tokens: Collection[int]
    stop_sequences: Sequence[str]
    logits_filters: Sequence[Any]


@dataclass(frozen=True)
class Prompt:
    """A tokenized request for generation."""

    tokens: list[int]
    seed: int
    temperature: float
    max_tokens: int


@dataclass
class Completion:
    """A reply that is being generated."""

    prompt: Prompt
    rules: SamplingRules
    generator: torch.Generator
    tokens: list[int] = field(default_factory=list)
    finish_reason: FinishReason | None = None

    def add_token(self, token: int) -> None:
        """Append `token`, and set `finish_reason` if it ends the reply."""
        self.tokens.append(token)
        if token in self.rules.end_tokens or self._has_stop_sequence():
            self.finish_reason = FinishReason.STOP
        elif len(self.tokens) == self.prompt.max_tokens:
            self.finish_reason = FinishReason.LENGTH

    def decode_text(self) -> str:
        """Return the reply without its end token or stop sequence."""
        has_end_token = self.tokens[-1] in self.rules.end_tokens
        text = self._decode_tokens(self.tokens[:-1] if has_end_token else self.tokens)
        offsets = [text.index(stop) for stop in self.rules.stop_sequences if stop in text]
        return text[: min(offsets, default=None)]

    def _has_stop_sequence(self) -> bool:
        if not self.rules.stop_sequences:
            return False
        # A token has at least one byte. Some tokenizers drop the first token's leading space.
        token_count = max(len(stop.encode()) for stop in self.rules.stop_sequences) + 1
        recent_text = self._decode_tokens(self.tokens[-token_count:])
        return any(stop in recent_text for stop in self.rules.stop_sequences)

    def _decode_tokens(self, tokens: list[int]) -> str:
        text: str = self.rules.tokenizer.decode(
            tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        return text


def create_completion(prompt: Prompt, rules: SamplingRules, device: Any) -> Completion:
    """Start a reply. Its seed includes the prompt, or all items would share their random draws."""
    digest = hashlib.sha256(repr((prompt.seed, prompt.tokens)).encode()).digest()
    generator = torch.Generator(device).manual_seed(int.from_bytes(digest[:_SEED_BYTES]))
    return Completion(prompt, rules, generator)


def sample_next_tokens(completions: Sequence[Completion], logits: torch.Tensor) -> list[int]:
    """Sample a token from each row of `logits`, and append it to the row's completion.

    With the Gumbel-max method, rounding errors that depend on the batch change the token only if
    the two best noisy scores are nearly equal.
    """
    temperatures = [completion.prompt.temperature for completion in completions]
    scores = logits.float()
    if any(temperatures):
        scores = scores / scores.new_tensor([value or 1 for value in temperatures])[:, None]
        for logits_filter in completions[0].rules.logits_filters:
            scores = logits_filter(None, scores)
        uniform_noise = torch.full_like(scores, 0.5)  # a constant leaves a greedy row unchanged
        for completion, row in zip(completions, uniform_noise, strict=True):
            if completion.prompt.temperature:
                row.uniform_(generator=completion.generator)
        scores = scores - uniform_noise.log_().neg_().log_()
    best = scores.max(dim=-1)
    if not best.values.isfinite().all():
        raise FloatingPointError
    tokens: list[int] = best.indices.tolist()
    for completion, token in zip(completions, tokens, strict=True):
        completion.add_token(token)
    return tokens

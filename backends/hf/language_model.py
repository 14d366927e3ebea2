"""Answers requests with a causal language model: by generation, or with log-likelihoods."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import torch
from transformers import TopKLogitsWarper, TopPLogitsWarper

from harness import Capability, Fatal, Reply, Request, Usage

from .checkpoint import Checkpoint
from .generation import generate_with_tree, generate_without_padding
from .options import GenerationOptions
from .prompts import PromptEncoder
from .sampling import Completion, FinishReason, Prompt, SamplingRules, create_completion
from .scoring import Continuation, score_with_padding, score_with_tree
from .tree_model import TreeModel

# A forward pass over prompts has this many tokens for each unit of the batch size.
_PASS_TOKENS_PER_REQUEST = 8
_MIN_TOKENS_PER_PASS = 128
_DEFAULT_TEMPERATURE = 1.0


class _ScoringInput(NamedTuple):
    continuations: list[Continuation]


class LanguageModel:
    """The engine for a causal language model."""

    capabilities = frozenset({Capability.LOG_LIKELIHOODS})
    default_max_tokens = 2048

    def __init__(self, checkpoint: Checkpoint, options: GenerationOptions) -> None:
        self._checkpoint = checkpoint
        self._model = checkpoint.model
        self._tree_model = TreeModel(checkpoint.model)
        self._encoder = PromptEncoder(checkpoint.tokenizer, options.chat_template)
        self._rules = _build_sampling_rules(checkpoint, options)
        temperature = checkpoint.generation_config.temperature
        self._temperature = temperature or _DEFAULT_TEMPERATURE

    def encode_request(self, request: Request) -> Prompt | _ScoringInput:
        if request.continuations:
            encoded = self._encoder.encode_continuations(request.messages, request.continuations)
            self._checkpoint.check_length(max(len(each.input_tokens) for each in encoded))
            return _ScoringInput(encoded)
        tokens = self._encoder.encode_prompt(request.messages)
        self._checkpoint.check_length(len(tokens) + 1)
        free_token_count = self._checkpoint.context_length - len(tokens)
        max_tokens = min(request.max_tokens or self.default_max_tokens, free_token_count)
        temperature = self._temperature if request.temperature is None else request.temperature
        return Prompt(tokens, request.seed, temperature, max_tokens)

    def get_sort_key(self, model_input: Prompt | _ScoringInput) -> Any:
        """Generation pads its prompts to one length. Scoring has no padding, only prefixes."""
        if isinstance(model_input, Prompt):
            return len(model_input.tokens), model_input.tokens
        return model_input.continuations[0].context

    def run_batch(self, inputs: Sequence[Any], batch_size: int) -> Iterator[Mapping[int, Reply]]:
        tokens_per_pass = max(batch_size * _PASS_TOKENS_PER_REQUEST, _MIN_TOKENS_PER_PASS)
        try:
            with torch.inference_mode():
                if isinstance(inputs[0], Prompt):
                    yield from self._generate_replies(inputs, tokens_per_pass)
                else:
                    yield self._score_inputs(inputs, tokens_per_pass)
        except FloatingPointError:
            raise Fatal(
                f"the model's output in {self._model.dtype} is not finite. Try -b dtype=float32"
            ) from None

    def _score_inputs(
        self, inputs: Sequence[_ScoringInput], tokens_per_pass: int
    ) -> dict[int, Reply]:
        continuations = [each for model_input in inputs for each in model_input.continuations]
        values = self._score_continuations(continuations, tokens_per_pass)
        if not all(map(math.isfinite, values)):
            raise FloatingPointError
        remaining_values = iter(values)
        return {
            index: _build_scoring_reply(model_input.continuations, remaining_values)
            for index, model_input in enumerate(inputs)
        }

    def _score_continuations(
        self, continuations: list[Continuation], tokens_per_pass: int
    ) -> list[float]:
        fits_tree = [
            len(each.input_tokens) <= self._tree_model.max_length for each in continuations
        ]
        shared, separate = _split_by_flag(continuations, fits_tree)
        shared_values = iter(
            score_with_tree(self._tree_model, shared, tokens_per_pass) if shared else ()
        )
        separate_values = iter(score_with_padding(self._model, separate, tokens_per_pass))
        return [next(shared_values if fits else separate_values) for fits in fits_tree]

    def _generate_replies(
        self, prompts: Sequence[Prompt], tokens_per_pass: int
    ) -> Iterator[dict[int, Reply]]:
        completions = [create_completion(each, self._rules, self._model.device) for each in prompts]
        unfinished = dict(enumerate(completions))
        for _ in self._run_generation_steps(completions, tokens_per_pass):
            indices = [index for index, each in unfinished.items() if each.finish_reason]
            yield {index: _build_generated_reply(unfinished.pop(index)) for index in indices}

    def _run_generation_steps(
        self, completions: list[Completion], tokens_per_pass: int
    ) -> Iterator[None]:
        fits_tree = [
            len(each.prompt.tokens) + each.prompt.max_tokens <= self._tree_model.max_length
            for each in completions
        ]
        shared, separate = _split_by_flag(completions, fits_tree)
        if shared:
            yield from generate_with_tree(self._tree_model, shared, tokens_per_pass)
        yield from generate_without_padding(self._model, separate)


def _split_by_flag[T](values: Sequence[T], flags: Sequence[bool]) -> tuple[list[T], list[T]]:
    """Return the values whose flag is true, and the others."""
    pairs = list(zip(values, flags, strict=True))
    return [value for value, flag in pairs if flag], [value for value, flag in pairs if not flag]


def _build_sampling_rules(checkpoint: Checkpoint, options: GenerationOptions) -> SamplingRules:
    config = checkpoint.generation_config
    end_tokens = config.eos_token_id
    end_tokens = set(end_tokens) if isinstance(end_tokens, list) else {end_tokens}
    logits_filters = []
    if top_k := options.top_k or config.top_k:
        logits_filters.append(TopKLogitsWarper(top_k))
    if (top_p := options.top_p or config.top_p) and top_p < 1:
        logits_filters.append(TopPLogitsWarper(top_p))
    tokenizer = checkpoint.tokenizer
    return SamplingRules(
        tokenizer, end_tokens | {tokenizer.eos_token_id}, options.stop, logits_filters
    )


def _build_scoring_reply(continuations: list[Continuation], values: Iterator[float]) -> Reply:
    token_count = len(continuations[0].context) + sum(len(each.targets) for each in continuations)
    return Reply(
        text="",
        log_likelihoods=list(islice(values, len(continuations))),
        usage=Usage(input=token_count, cost_usd=0),
    )


def _build_generated_reply(completion: Completion) -> Reply:
    return Reply(
        text=completion.decode_text(),
        truncated=completion.finish_reason is FinishReason.LENGTH,
        finish_reason=str(completion.finish_reason),
        usage=Usage(input=len(completion.prompt.tokens), output=len(completion.tokens), cost_usd=0),
    )

"""Training and inference of a Hugging Face encoder. Importing this module requires PyTorch."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, islice
from math import isfinite
from random import Random
from typing import Any

import torch
import transformers
from torch.nn.functional import cross_entropy

from .methods import DivergenceError

type Model = Any  # a `transformers.PreTrainedModel`
type TokenIds = list[int]

_WARMUP_FRACTION = 0.1
_WEIGHT_DECAY = 0.01
_MAX_GRADIENT_NORM = 1.0
_BATCHES_PER_LENGTH_GROUP = 16
_MAX_HEAD_ITERATIONS = 100
_HEAD_HISTORY_SIZE = 10
_MIN_FEATURE_SCALE = 1e-6


def iter_batch_indices(
    texts: Sequence[TokenIds], batch_size: int, generator: Random
) -> Iterator[list[int]]:
    """Yield shuffled batches without end. A batch has texts of similar length, to save padding."""
    while True:
        indices = generator.sample(range(len(texts)), len(texts))
        batches: list[tuple[int, ...]] = []
        for group in batched(indices, batch_size * _BATCHES_PER_LENGTH_GROUP, strict=False):
            sorted_group = sorted(group, key=lambda index: len(texts[index]))
            batches += batched(sorted_group, batch_size, strict=False)
        generator.shuffle(batches)
        yield from map(list, batches)


def drop_tokens(text: TokenIds, probability: float, generator: Random) -> TokenIds:
    """Remove each token with `probability`, except the special tokens at both ends."""
    inner_tokens = [token for token in text[1:-1] if generator.random() >= probability]
    return [text[0], *inner_tokens, text[-1]] if inner_tokens else text


def run_optimizer(
    model: Model, losses: Iterable[Any], step_count: int, learning_rate: float
) -> None:
    """Take an AdamW step on each of the lazily computed `losses`, with linear warm-up and decay.

    Raises:
        DivergenceError: A loss is not finite.
    """
    optimizer = torch.optim.AdamW(
        model.parameters(), lr=learning_rate, weight_decay=_WEIGHT_DECAY, fused=True
    )
    warmup_step_count = int(step_count * _WARMUP_FRACTION)
    schedule = transformers.get_linear_schedule_with_warmup(
        optimizer, warmup_step_count, step_count
    )
    model.train()
    for loss in islice(losses, step_count):
        if not isfinite(loss.item()):
            raise DivergenceError
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), _MAX_GRADIENT_NORM)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    model.eval()


def get_output_layer(model: Model) -> Any:
    """Return the linear layer that computes a sequence classifier's logits."""
    return [module for module in model.modules() if isinstance(module, torch.nn.Linear)][-1]


def compute_features(model: Model, batches: Iterable[dict[str, Any]]) -> Any:
    """Return the input of the output layer for each text of `batches`."""
    features = []

    def record_input(layer: Any, inputs: tuple[Any, ...]) -> None:
        features.append(inputs[0])

    model.eval()
    with torch.no_grad(), get_output_layer(model).register_forward_pre_hook(record_input):
        for batch in batches:
            model(**batch)
    return torch.cat(features)


def fit_output_layer(layer: Any, features: Any, targets: Any, l2_penalty: float) -> None:
    """Set `layer` to the logistic regression of `targets` on `features`."""
    # Standardised features give the penalty the same effect on every model.
    mean = features.mean(dim=0)
    scale = (features - mean).norm(dim=1).mean().clamp(min=_MIN_FEATURE_SCALE)
    inputs = (features - mean) / scale
    torch.nn.init.zeros_(layer.weight)
    torch.nn.init.zeros_(layer.bias)
    optimizer = torch.optim.LBFGS(
        layer.parameters(),
        max_iter=_MAX_HEAD_ITERATIONS,
        history_size=_HEAD_HISTORY_SIZE,
        line_search_fn="strong_wolfe",
    )

    def compute_loss() -> Any:
        optimizer.zero_grad()
        penalty = l2_penalty * layer.weight.square().sum() / (2 * len(inputs))
        loss = cross_entropy(layer(inputs), targets) + penalty
        loss.backward()
        return loss

    optimizer.step(compute_loss)
    optimizer.zero_grad()
    with torch.no_grad():
        layer.weight /= scale
        layer.bias -= layer.weight @ mean

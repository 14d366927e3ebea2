"""Further masked-word pretraining of an encoder. This module requires PyTorch."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import batched, chain
from math import ceil
from random import Random
from typing import Any

import torch
import transformers

from harness import InputError

from .options import Options
from .transformer_loading import PretrainedEncoder
from .transformer_model import Model, TokenIds, iter_batch_indices, run_optimizer

_MASKING_PROBABILITY = 0.15
_EVALUATION_TEXT_COUNT = 300
_IGNORED_TARGET = -100


class MaskedWordTrainer:
    """Trains an encoder to predict masked tokens.

    Attributes:
        token_count: The approximate number of tokens in all steps.
    """

    def __init__(self, encoder: PretrainedEncoder, texts: Sequence[str], options: Options) -> None:
        self._encoder = encoder
        self._options = options
        self._special_ids = set(encoder.tokenizer.all_special_ids)
        # A text of only special tokens, such as the unknown token, has nothing to mask.
        self._texts = [
            text for text in encoder.encode_texts(texts) if set(text) - self._special_ids
        ]
        self._collator = transformers.DataCollatorForLanguageModeling(
            encoder.tokenizer, mlm_probability=_MASKING_PROBABILITY
        )
        if not self._texts:
            raise InputError(f"the tokenizer of model={options.model} knows no word of the texts")
        epoch_token_count = sum(map(len, self._texts))
        max_epoch_count = options.pretrain_positions / (epoch_token_count * _MASKING_PROBABILITY)
        epoch_count = min(options.pretrain_passes, max_epoch_count)
        self._step_count = ceil(epoch_count * ceil(len(self._texts) / options.pretrain_batch))
        self.token_count = epoch_count * epoch_token_count

    def train_model(self, record_tokens: Callable[[int], None]) -> Model:
        """Return the trained masked-word model. `record_tokens` receives each batch's size."""
        options = self._options
        model = self._encoder.load_masked_model()
        generator = Random(options.seed)

        def iter_losses() -> Iterator[Any]:
            for indices in iter_batch_indices(self._texts, options.pretrain_batch, generator):
                texts = [self._texts[index] for index in indices]
                record_tokens(sum(map(len, texts)))
                yield model(**self._mask_texts(texts)).loss

        run_optimizer(model, iter_losses(), self._step_count, options.pretrain_rate)
        return model

    def _mask_texts(self, texts: Sequence[TokenIds]) -> Any:
        """Return a batch with at least one masked token, because the loss is their mean."""
        while True:
            batch = self._collator([{"input_ids": text} for text in texts])
            if (batch["labels"] != _IGNORED_TARGET).any():
                return batch.to(self._encoder.device)

    def evaluate_model(self, model: Model) -> dict[str, float]:
        """Return the pretraining statistics for the JSON summary."""
        token_counts = Counter(chain.from_iterable(self._texts))
        most_frequent_token = max(
            token_counts.keys() - self._special_ids, key=token_counts.__getitem__
        )
        targets = []
        predictions = []
        texts = self._texts[:_EVALUATION_TEXT_COUNT]
        for batch_texts in batched(texts, self._options.pretrain_batch, strict=False):
            batch = self._mask_texts(batch_texts)
            is_masked = batch["labels"] != _IGNORED_TARGET
            with torch.no_grad():
                predictions.append(model(**batch).logits[is_masked].argmax(dim=-1))
            targets.append(batch["labels"][is_masked])
        masked_tokens = torch.cat(targets)
        return {
            "pool_notes": len(self._texts),
            "vocabulary": len(self._encoder.tokenizer),
            "masked_baseline": _compute_fraction(masked_tokens == most_frequent_token),
            "masked_accuracy": _compute_fraction(masked_tokens == torch.cat(predictions)),
        }


def _compute_fraction(flags: Any) -> float:
    return round(float(flags.float().mean()), 4)

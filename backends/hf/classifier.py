"""Answers each request with the label that a sequence-classification model predicts."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from harness import (
    Capability,
    Fatal,
    InputError,
    Reply,
    Request,
    Usage,
    get_message_text,
    normalize_column_name,
)

from .checkpoint import Checkpoint

_DEFAULT_COLUMN = "text"


class Classifier:
    """The engine for a text classifier.

    Attributes:
        column: The column that holds the text. An item without it is classified by its prompt.
    """

    capabilities = frozenset[Capability]()
    default_max_tokens = 1

    def __init__(self, checkpoint: Checkpoint, column: str | None) -> None:
        config = checkpoint.model.config
        if config.num_labels < 2 or config.problem_type == "multi_label_classification":
            raise InputError("the classifier must predict exactly one of two or more labels")
        column_name: str = column or getattr(config, "text_column", _DEFAULT_COLUMN)
        self.column = normalize_column_name(column_name)
        self._checkpoint = checkpoint
        self._labels: Mapping[int, str] = config.id2label
        # A decoder finds a text's last token by the padding token in its configuration.
        pad_token = checkpoint.tokenizer.pad_token_id
        self._can_pad = pad_token is not None and pad_token == config.pad_token_id

    def encode_request(self, request: Request) -> Any:
        encoding = self._checkpoint.tokenizer(self._get_text(request), verbose=False)
        self._checkpoint.check_length(len(encoding["input_ids"]))
        return encoding

    def get_sort_key(self, model_input: Any) -> int:
        return len(model_input["input_ids"])

    def run_batch(self, inputs: Sequence[Any], batch_size: int) -> Iterator[Mapping[int, Reply]]:
        row_count = len(inputs) if self._can_pad else 1
        for start in range(0, len(inputs), row_count):
            yield dict(enumerate(self._classify(inputs[start : start + row_count]), start))

    def _classify(self, inputs: Sequence[Any]) -> Iterator[Reply]:
        model = self._checkpoint.model
        batch = self._checkpoint.tokenizer.pad(
            inputs, padding=self._can_pad, padding_side="right", return_tensors="pt"
        )
        with torch.inference_mode():
            logits = model(**batch.to(model.device)).logits
        best = logits.float().softmax(dim=-1).max(dim=-1)
        for encoding, label_index, probability in zip(
            inputs, best.indices.tolist(), best.values.tolist(), strict=True
        ):
            yield Reply(
                text=self._labels[label_index],
                usage=Usage(input=len(encoding["input_ids"]), cost_usd=0),
                metadata={"probability": probability},
            )

    def _get_text(self, request: Request) -> str:
        if request.fields:
            value = request.fields[self.column]
            return "" if value is None else str(value)
        prompt = get_message_text(request.messages[-1])
        if ", ".join(sorted(self._labels.values(), key=str.casefold)) in prompt:
            raise Fatal(
                f"the data has no column {self.column!r}, and the prompt contains the list of "
                "labels, which the classifier must not receive. Name the text's column with "
                "-b column=NAME",
                Usage(),
            )
        return prompt

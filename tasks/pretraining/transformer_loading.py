"""Loads a Hugging Face encoder, and builds models on it. This module requires PyTorch."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from hashlib import sha256
from typing import Any

import torch
import transformers

from harness import InputError, select_device

from .transformer_model import Model, TokenIds, get_output_layer

_MAX_ERROR_LENGTH = 300


class PretrainedEncoder:
    """An encoder's weights and tokenizer. It never runs code from the model's repository.

    Attributes:
        tokenizer: The tokenizer, whose `model_max_length` is at most `max_length`.
        weights: The loaded weights of the encoder without any head, by name.
        device: The device of the models and batches.

    Raises:
        InputError: The model cannot be loaded or is no encoder, or the device is not available.
    """

    def __init__(self, model_name: str, device_name: str | None, max_length: int) -> None:
        self._model_name = model_name
        self.device = select_device(device_name)
        try:
            self._config = transformers.AutoConfig.from_pretrained(
                model_name, trust_remote_code=False
            )
            _check_architecture(self._config)
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(
                model_name, trust_remote_code=False
            )
            if self.tokenizer.mask_token is None or self.tokenizer.pad_token is None:
                raise ValueError("its tokenizer lacks a mask token or a padding token")
            self.weights = self._load_weights()
        except (OSError, ValueError, RuntimeError) as error:
            cause = " ".join(str(error).split())[:_MAX_ERROR_LENGTH]
            raise InputError(f"cannot load model={model_name}: {cause}") from None
        position_count = getattr(self._config, "max_position_embeddings", max_length)
        limit = min(max_length, position_count, self.tokenizer.model_max_length)
        self.tokenizer.model_max_length = limit

    def _load_pretrained(self, model_class: Any) -> tuple[Model, set[str]]:
        """Return the model, and the names of the weights that its files do not have."""
        with suppress_library_output():
            model, loading_info = model_class.from_pretrained(
                self._model_name,
                dtype=torch.float32,
                trust_remote_code=False,
                output_loading_info=True,
            )
        return model, set(loading_info["missing_keys"])

    def _load_weights(self) -> dict[str, Any]:
        model, missing_names = self._load_pretrained(transformers.AutoModel)
        # The pooler belongs to the classification head, although it is part of the base model.
        weights = {
            name: tensor
            for name, tensor in model.state_dict().items()
            if not name.startswith("pooler.")
        }
        if missing_names := missing_names.intersection(weights):
            raise ValueError(f"it lacks {len(missing_names)} weights, such as {min(missing_names)}")
        return weights

    def compute_weights_hash(self) -> str:
        digest = sha256()
        for _, tensor in sorted(self.weights.items()):
            digest.update(tensor.contiguous().numpy())
        return digest.hexdigest()

    def load_masked_model(self) -> Model:
        """Return the encoder with its masked-word head, which is random if its files have none."""
        model, _ = self._load_pretrained(transformers.AutoModelForMaskedLM)
        return model.to(self.device)

    def build_classifier(self, labels: Sequence[str], weights: dict[str, Any] | None) -> Model:
        """Return a sequence classifier whose encoder has `weights`, or else random weights."""
        config = deepcopy(self._config)
        config.id2label = dict(enumerate(labels))
        config.label2id = {label: index for index, label in enumerate(labels)}
        config.problem_type = "single_label_classification"
        model = transformers.AutoModelForSequenceClassification.from_config(
            config, dtype=torch.float32
        )
        if weights:
            model.base_model.load_state_dict(weights, strict=False)
        _reset_hidden_head_layers(model, self.weights)
        return model.to(self.device).eval()

    def encode_texts(self, texts: Sequence[str]) -> list[TokenIds]:
        return list(self.tokenizer(list(texts), truncation=True)["input_ids"])

    def pad_texts(self, texts: Sequence[TokenIds]) -> Any:
        """Return a batch of model inputs, on the device."""
        batch = self.tokenizer.pad({"input_ids": list(texts)}, return_tensors="pt")
        return batch.to(self.device)


@contextmanager
def suppress_library_output() -> Iterator[None]:
    """Hide the progress bars, and the warning about each head that a checkpoint lacks."""
    logging = transformers.utils.logging
    verbosity = logging.get_verbosity()
    had_progress_bar = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_progress_bar:
            logging.enable_progress_bar()


def _check_architecture(config: Any) -> None:
    if type(config) not in transformers.MODEL_FOR_MASKED_LM_MAPPING or config.is_encoder_decoder:
        raise ValueError(
            f"its architecture is {config.model_type}, but the experiment requires an encoder "
            "that can predict masked words, such as sentence-transformers/all-MiniLM-L6-v2"
        )


def _reset_hidden_head_layers(model: Model, encoder_weights: dict[str, Any]) -> None:
    """Initialise the head's hidden layers as identities, which preserve the encoder's features."""
    output_layer = get_output_layer(model)
    for name, module in model.named_modules():
        weight_name = f"{name.removeprefix(f'{model.base_model_prefix}.')}.weight"
        is_head_layer = isinstance(module, torch.nn.Linear) and weight_name not in encoder_weights
        if is_head_layer and module is not output_layer:
            torch.nn.init.eye_(module.weight)

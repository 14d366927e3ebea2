"""Loads a model and its tokenizer, and identifies their revision."""

import gc
import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import torch
import transformers

from harness import ContextExceeded, InputError, Usage, select_device

from .options import LoadOptions

_CLASSIFIER_SUFFIX = "ForSequenceClassification"
_LANGUAGE_MODEL_SUFFIXES = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration")
_CHECKPOINT_FILE_PATTERNS = (
    "*.safetensors",
    "pytorch_model*.bin",
    "*config.json",
    "tokenizer.*",
    "vocab.*",
    "merges.txt",
    "*.jinja",
)
_CONTEXT_LENGTH_KEYS = ("max_position_embeddings", "max_seq_len")
_CPU_ALLOCATION_ERROR = "DefaultCPUAllocator"  # torch has no exception type for it


@dataclass(frozen=True)
class Checkpoint:
    """A loaded model.

    Attributes:
        model: The model, on its device.
        tokenizer: Its tokenizer.
        revision: The repository's commit, or the hash of a directory's files.
        is_classifier: Whether it classifies text instead of continuing it.
        context_length: The maximum number of tokens in one sequence.
        generation_config: A language model's default sampling settings.
    """

    model: Any
    tokenizer: Any
    revision: str
    is_classifier: bool
    context_length: int
    generation_config: Any

    def check_length(self, token_count: int) -> None:
        """Raise `ContextExceeded` if a sequence of `token_count` tokens does not fit."""
        if token_count > self.context_length:
            raise ContextExceeded(
                f"the request needs {token_count:,} tokens, and the model's context length is "
                f"{self.context_length:,}",
                Usage(),
            )


_loaded_checkpoints = WeakValueDictionary[tuple[LoadOptions, str], Checkpoint]()


def load_checkpoint(options: LoadOptions) -> Checkpoint:
    """Load a checkpoint, or return the one that another backend has loaded with `options`.

    Raises:
        InputError: The model does not exist or is of an unsupported kind, or `device` is invalid.
    """
    try:
        revision = _resolve_revision(options)
        checkpoint = _loaded_checkpoints.get((options, revision))
        if checkpoint is None:
            checkpoint = _read_checkpoint(options, revision)
    except (OSError, ValueError, RuntimeError) as error:
        cause = " ".join(str(error).split())
        cause = cause.replace("the argument `trust_remote_code=True`", "-b trust_remote_code=true")
        raise InputError(f"the model {options.model} cannot be loaded: {cause}") from None
    _loaded_checkpoints[options, revision] = checkpoint
    return checkpoint


def is_out_of_memory(error: Exception) -> bool:
    """Return whether `error` reports a failed allocation, on any device."""
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return True
    return isinstance(error, RuntimeError) and _CPU_ALLOCATION_ERROR in str(error)


def _resolve_revision(options: LoadOptions) -> str:
    directory = Path(options.model)
    if not directory.is_dir():
        if directory.is_absolute() or options.model.startswith("."):
            raise ValueError("there is no such directory")
        path = transformers.utils.cached_file(
            options.model, transformers.CONFIG_NAME, revision=options.revision
        )
        return Path(path).parent.name  # the cache names a snapshot by its commit
    if options.revision:
        raise ValueError("revision applies only to a repository, and this is a directory")
    if not (directory / transformers.CONFIG_NAME).is_file():
        raise ValueError(f"the directory has no {transformers.CONFIG_NAME}")
    return _hash_checkpoint_files(directory)


def _hash_checkpoint_files(directory: Path) -> str:
    paths = {path for pattern in _CHECKPOINT_FILE_PATTERNS for path in directory.glob(pattern)}
    digest = hashlib.sha256()
    for path in sorted(paths):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"sha256:{digest.hexdigest()}"


def _read_checkpoint(options: LoadOptions, revision: str) -> Checkpoint:
    if _loaded_checkpoints:
        gc.collect()  # frees the models that only a finished run's reference cycles hold
    transformers.logging.disable_progress_bar()
    device = select_device(options.device)
    arguments = {
        "revision": None if Path(options.model).is_dir() else revision,
        "trust_remote_code": options.trust_remote_code,
    }
    config = transformers.AutoConfig.from_pretrained(options.model, **arguments)
    model_class = _select_model_class(config)
    is_classifier = model_class is transformers.AutoModelForSequenceClassification
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model, **arguments)
    if len(tokenizer) <= len(tokenizer.all_special_ids):  # transformers created an empty one
        raise ValueError("its tokenizer's files are missing")
    model, loading_info = model_class.from_pretrained(
        options.model,
        dtype=options.dtype or ("float32" if device.type == "cpu" else "auto"),
        output_loading_info=True,
        **arguments,
    )
    if missing_names := sorted(loading_info["missing_keys"]):
        raise ValueError(f"it lacks {len(missing_names)} weights, such as {missing_names[0]}")
    context_length = _get_context_length(model.config, tokenizer, is_classifier)
    generation_config = getattr(model, "generation_config", None)
    # Otherwise `generate` would apply settings, such as beam search, that this backend does not.
    model.generation_config = transformers.GenerationConfig()
    return Checkpoint(
        model.to(device), tokenizer, revision, is_classifier, context_length, generation_config
    )


def _select_model_class(config: Any) -> Any:
    architecture = (config.architectures or ["unknown"])[0]
    if architecture.endswith(_CLASSIFIER_SUFFIX):
        return transformers.AutoModelForSequenceClassification
    has_custom_class = "AutoModelForCausalLM" in getattr(config, "auto_map", ())
    is_language_model = has_custom_class or architecture.endswith(_LANGUAGE_MODEL_SUFFIXES)
    if is_language_model and not config.is_encoder_decoder:
        return transformers.AutoModelForCausalLM
    raise ValueError(
        f"its architecture is {architecture}, which is neither a causal language model nor a "
        "sequence classifier"
    )


def _get_context_length(config: Any, tokenizer: Any, is_classifier: bool) -> int:
    text_config = config.get_text_config()
    lengths = [length for key in _CONTEXT_LENGTH_KEYS if (length := getattr(text_config, key, 0))]
    # RoBERTa reserves two of its positions, which only its tokenizer's limit reflects.
    if is_classifier or not lengths:
        lengths.append(tokenizer.model_max_length)
    return int(min(lengths))

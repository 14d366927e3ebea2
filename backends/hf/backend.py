"""The `hf` backend. This module imports neither torch nor transformers until it is used."""

from typing import Literal

from pydantic import PositiveInt

from harness import Fatal, Reply, Request, Usage, import_extra

from .options import GenerationOptions, LoadOptions, Probability, StopSequences
from .worker import BatchWorker

_CPU_BATCH_SIZE = 32
_ACCELERATOR_BATCH_SIZE = 256
_BATCHES_IN_FLIGHT = 2  # the worker sorts this many batches' requests by length
_TIMEOUT_SECONDS = 24 * 3600  # a request also waits for the batches before its own


class HuggingFace:
    """A causal language model or a text classifier, from the Hugging Face Hub or a directory.

    Args:
        model: The repository's name, or a directory that `save_pretrained` wrote.
        revision: A branch, tag or commit of the repository.
        device: A torch device, such as "cpu" or "cuda:1". The default is a GPU if there is one.
        dtype: The weights' type. The default is float32 on a CPU, and otherwise the checkpoint's.
        trust_remote_code: Whether to run the repository's own Python code.
        batch_size: The maximum number of requests in one batch.
        chat_template: Whether to apply the tokenizer's chat template. By default it is applied to
            generation if the tokenizer has one, and is not applied to log-likelihoods.
        stop: Texts that end a reply.
        top_k: Sample from this many tokens. The default is the checkpoint's.
        top_p: Sample from the tokens with this total probability. The default is the checkpoint's.
        column: The column whose text a classifier receives.

    Raises:
        InputError: The `hf` extra is missing, or the model cannot be loaded.
    """

    sends_credentials = False
    has_rate_limit = False
    is_free = True
    default_timeout = _TIMEOUT_SECONDS

    def __init__(
        self,
        model: str,
        revision: str | None = None,
        device: str | None = None,
        dtype: Literal["float32", "bfloat16", "float16"] | None = None,
        trust_remote_code: bool = False,
        batch_size: PositiveInt | None = None,
        chat_template: bool | None = None,
        stop: StopSequences = (),
        top_k: PositiveInt | None = None,
        top_p: Probability | None = None,
        column: str | None = None,
    ) -> None:
        import_extra("torch", "hf")
        import_extra("transformers", "hf")
        from .checkpoint import is_out_of_memory, load_checkpoint
        from .classifier import Classifier
        from .language_model import LanguageModel

        checkpoint = load_checkpoint(LoadOptions(model, revision, device, dtype, trust_remote_code))
        self.model = model
        self.revision = checkpoint.revision
        engine: Classifier | LanguageModel
        if checkpoint.is_classifier:
            engine = Classifier(checkpoint, column)
            self.field_names = [engine.column]
            self.required_field_names = [engine.column] if column else []
        else:
            engine = LanguageModel(checkpoint, GenerationOptions(chat_template, stop, top_k, top_p))
        self.capabilities = engine.capabilities
        self.max_tokens = engine.default_max_tokens
        if batch_size is None:
            is_cpu = checkpoint.model.device.type == "cpu"
            batch_size = _CPU_BATCH_SIZE if is_cpu else _ACCELERATOR_BATCH_SIZE
        self.default_concurrency = batch_size * _BATCHES_IN_FLIGHT
        self._worker = BatchWorker(engine, batch_size, is_out_of_memory)

    async def complete(self, request: Request) -> Reply:
        if request.reasoning_effort:
            raise Fatal("the hf backend does not support --reasoning-effort", Usage())
        return await self._worker.submit_request(request)

"""Detects a server that silently truncates long prompts to its context window.

Such a server reports the same maximum input token count for prompts of very different sizes.
"""

from harness.backend import Request
from harness.client.token_estimates import count_prompt_bytes
from harness.samples import Sample, SampleStatus
from harness.storage.calls import discard_calls, read_replay_records
from harness.storage.run_file import RunFile
from harness.storage.samples import write_sample

_MAX_IGNORED_INPUT_TOKENS = 500  # a mock server may report a small constant
_MAX_PLAUSIBLE_BYTES_PER_TOKEN = 6
# The ratio of the largest to the smallest prompt that proves truncation. Where the token count is
# plausible for every prompt, the evidence must be stronger.
_MIN_SIZE_RATIO = 1.5
_MIN_SIZE_RATIO_IF_PLAUSIBLE = 2.0
_MIN_SIZE_COUNT_IF_PLAUSIBLE = 3


class PromptTruncationDetector:
    """Tracks the sizes of the prompts that had one role's highest input token count.

    The evidence is stored in the run's metadata, so that it accumulates across resumes.

    Attributes:
        message: The explanation for the user, or None while no truncation was detected.
    """

    def __init__(self, run: RunFile, role: str) -> None:
        self.message: str | None = None
        self._run = run
        self._role = role
        self._metadata_key = f"{role}_largest_prompts"
        evidence = run.read_metadata(self._metadata_key) or {}
        self._input_tokens: int = evidence.get("input_tokens", 0)
        self._prompt_sizes: list[int] = evidence.get("prompt_sizes", [])  # in bytes, ascending
        if self._prompt_sizes and self._is_truncation_proven():
            self.discard_affected_samples()  # the process was killed before it could do so

    def record_prompt(self, request: Request, input_tokens: int) -> None:
        """Record the reported `input_tokens` of `request`, and set `message` on truncation."""
        if input_tokens <= _MAX_IGNORED_INPUT_TOKENS or input_tokens < self._input_tokens:
            return
        # A server may not count the reasoning and signatures that it gets back.
        prompt_size = count_prompt_bytes(request, include_provider_data=False)
        if self.message or prompt_size < input_tokens:  # too short to have been truncated
            return
        if input_tokens > self._input_tokens:
            self._input_tokens = input_tokens
            self._prompt_sizes = []
        sizes = sorted({*self._prompt_sizes, prompt_size})
        del sizes[_MIN_SIZE_COUNT_IF_PLAUSIBLE - 1 : -1]
        if sizes == self._prompt_sizes:
            return
        self._prompt_sizes = sizes
        evidence = {"input_tokens": input_tokens, "prompt_sizes": sizes}
        self._run.write_metadata(**{self._metadata_key: evidence})
        if self._is_truncation_proven():
            self.message = (
                f"the {self._role}'s server truncates prompts: it reported {input_tokens:,} input "
                f"tokens for prompts of {sizes[0]:,} to {sizes[-1]:,} bytes. The replies to those "
                "prompts are discarded. Raise the server's context length (for Ollama, "
                "OLLAMA_CONTEXT_LENGTH)"
            )

    def _is_truncation_proven(self) -> bool:
        sizes = self._prompt_sizes
        size_ratio = sizes[-1] / sizes[0]
        if sizes[-1] > self._input_tokens * _MAX_PLAUSIBLE_BYTES_PER_TOKEN:
            return size_ratio >= _MIN_SIZE_RATIO
        has_enough_sizes = len(sizes) >= _MIN_SIZE_COUNT_IF_PLAUSIBLE
        return has_enough_sizes and size_ratio >= _MIN_SIZE_RATIO_IF_PLAUSIBLE

    def discard_affected_samples(self) -> None:
        """Mark each sample with a truncated prompt as failed, so that `resume` takes it again."""
        for item_index in range(self._run.count_items()):
            self._discard_item_samples(item_index)
        # The next resume sends the same prompts, and so finds new evidence if nothing changed.
        self._run.write_metadata(**{self._metadata_key: None})
        self._input_tokens = 0
        self._prompt_sizes = []

    def _discard_item_samples(self, item_index: int) -> None:
        records = [
            record
            for sample_records in read_replay_records(self._run, item_index).values()
            for record in sample_records
            if record.role == self._role and not record.is_discarded
        ]
        # A reply that shared another call's request has no input tokens, so requests are compared.
        request_hashes = {
            record.request_hash for record in records if record.input == self._input_tokens
        }
        for record in records:
            if record.request_hash in request_hashes:
                discard_calls(self._run, item_index, record.sample, record.step)
                reason = "the server truncated the prompt"
                sample = Sample(record.sample, SampleStatus.FAILED.value, reason=reason)
                write_sample(self._run, item_index, sample)

"""The experiment's checkpoints in the run file."""

import json
from hashlib import sha256
from typing import Any

from harness import Preparation

from .corpus import Corpus
from .options import Options

# These select the training runs, or name inputs that are hashed by content.
_UNHASHED_OPTIONS = {
    "counts",
    "runs",
    "methods",
    "tfidf",
    "save",
    "device",
    "data",
    "test",
    "model",
}
_HASH_LENGTH = 16


class CheckpointStore:
    """Stores values under a hash of all inputs, so that a changed input never reuses one."""

    def __init__(
        self, preparation: Preparation, corpus: Corpus, options: Options, weights_hash: str
    ) -> None:
        self._preparation = preparation
        inputs = [
            options.model_dump(mode="json", exclude=_UNHASHED_OPTIONS),
            weights_hash,
            corpus.pretraining_texts,
            corpus.training_notes,
            corpus.held_out_notes,
        ]
        self._prefix = sha256(json.dumps(inputs).encode()).hexdigest()[:_HASH_LENGTH]

    def read_value(self, key: str) -> Any:
        """Return the value of `key`, or None."""
        return self._preparation.read_checkpoint(f"{self._prefix}:{key}")

    def write_value(self, key: str, value: Any) -> None:
        self._preparation.write_checkpoint(f"{self._prefix}:{key}", value)

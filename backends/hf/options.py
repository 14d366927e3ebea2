"""The options of the `hf` backend, grouped by their use. `HuggingFace` describes them."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from pydantic import Field

Probability = Annotated[float, Field(gt=0, le=1)]
StopSequences = tuple[Annotated[str, Field(min_length=1)], ...]


class LoadOptions(NamedTuple):
    """The options that determine the loaded weights."""

    model: str
    revision: str | None
    device: str | None
    dtype: str | None
    trust_remote_code: bool


class GenerationOptions(NamedTuple):
    """The options of a language model that can differ between users of the same weights."""

    chat_template: bool | None
    stop: Sequence[str]
    top_k: int | None
    top_p: float | None

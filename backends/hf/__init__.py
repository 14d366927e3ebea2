"""Models of the transformers library, run in this process."""

from .backend import HuggingFace

__all__ = ["HuggingFace"]

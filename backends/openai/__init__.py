"""The backends for OpenAI's two wire formats, and for the servers that are compatible with them."""

from .chat import OpenAI
from .responses import OpenAIResponses

__all__ = ["OpenAI", "OpenAIResponses"]

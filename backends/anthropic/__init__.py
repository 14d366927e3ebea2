"""The backend for Anthropic's Messages API."""

from .backend import Anthropic

__all__ = ["Anthropic"]

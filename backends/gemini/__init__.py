"""The backend for Gemini's generateContent API."""

from .backend import Gemini

__all__ = ["Gemini"]

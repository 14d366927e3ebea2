"""Resolves `--model PROVIDER/MODEL` to a backend, an address and a key."""

import os
import re
from typing import Any, NamedTuple

from harness import InputError

from .anthropic import Anthropic
from .gemini import Gemini
from .http.backend import HttpBackend
from .http.server import Vendor
from .openai import OpenAI, OpenAIResponses


class _Route(NamedTuple):
    backend_type: type[HttpBackend]
    vendor: Vendor


def _route_to_vendor(backend_type: type[HttpBackend]) -> _Route:
    return _Route(backend_type, backend_type.vendor)


def _route_to_chat_server(variable_prefix: str, base_url: str) -> _Route:
    return _Route(OpenAI, Vendor(base_url, OpenAI.vendor.path, variable_prefix))


_ROUTES = {
    "openai": _route_to_vendor(OpenAI),
    "openai-responses": _route_to_vendor(OpenAIResponses),
    "anthropic": _route_to_vendor(Anthropic),
    "gemini": _route_to_vendor(Gemini),
    "cerebras": _route_to_chat_server("CEREBRAS", "https://api.cerebras.ai/v1"),
    "deepseek": _route_to_chat_server("DEEPSEEK", "https://api.deepseek.com"),
    "fireworks": _route_to_chat_server("FIREWORKS", "https://api.fireworks.ai/inference/v1"),
    "groq": _route_to_chat_server("GROQ", "https://api.groq.com/openai/v1"),
    "mistral": _route_to_chat_server("MISTRAL", "https://api.mistral.ai/v1"),
    "openrouter": _route_to_chat_server("OPENROUTER", "https://openrouter.ai/api/v1"),
    "together": _route_to_chat_server("TOGETHER", "https://api.together.xyz/v1"),
    "xai": _route_to_chat_server("XAI", "https://api.x.ai/v1"),
    # OLLAMA_BASE_URL is commonly set without /v1, so the version belongs to the path.
    "ollama": _Route(
        OpenAI,
        Vendor("http://localhost:11434", "/v1/chat/completions", "OLLAMA", requires_key=False),
    ),
}


class Provider:
    """Constructs the HTTP backend for a `model` of the form PROVIDER/MODEL.

    A provider NAME that is not built in is an OpenAI-compatible server at `NAME_BASE_URL`.

    Args:
        model: The provider's name and its name for the model, split at the first slash.
        settings: The other arguments of `HttpBackend`.

    Raises:
        InputError: `model` has another form, or the provider's address or key is not set.
    """

    def __new__(cls, model: str, **settings: Any) -> Any:
        provider_name, _, model_name = model.partition("/")
        if not (provider_name and model_name):
            raise InputError(f"--model {model!r} must have the form PROVIDER/MODEL")
        route = _ROUTES.get(provider_name.lower()) or _route_to_unlisted_provider(
            provider_name, has_base_url=bool(settings.get("base_url"))
        )
        base_type = route.backend_type
        backend_type = type(base_type.__name__, (base_type,), {"vendor": route.vendor})
        return backend_type(model_name, **settings)


def _route_to_unlisted_provider(provider_name: str, has_base_url: bool) -> _Route:
    variable_prefix = re.sub(r"[^A-Z0-9]", "_", provider_name.upper())
    url_variable = f"{variable_prefix}_BASE_URL"
    if not (has_base_url or os.environ.get(url_variable)):
        raise InputError(
            f"unknown provider {provider_name!r}. Set {url_variable} to the address of its "
            "OpenAI-compatible server, or give --backend if the slash is part of the model's "
            f"name. Built-in providers: {', '.join(sorted(_ROUTES))}"
        )
    return _route_to_chat_server(variable_prefix, base_url="")

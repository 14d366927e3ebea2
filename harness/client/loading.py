"""Builds the backend that an endpoint names, from a class, an object or a plain function."""

import inspect
from typing import Any

from harness.backend import Backend
from harness.client.function_backend import FunctionBackend
from harness.client.replicas import ReplicaPool
from harness.errors import InputError
from harness.plugins import get_display_name, instantiate_plugin, load_plugin
from harness.settings import Endpoint, get_flag_name
from harness.signatures import get_parameters

# These settings are passed to the backend's parameters of the same names.
_FORWARDED_SETTINGS = (
    "model",
    "base_url",
    "api_key_env",
    "headers",
    "extra_body",
    "transport",
    "stream",
)


def load_backend(endpoint: Endpoint) -> Backend:
    """Return the endpoint's backend, or a pool of replicas if it has several addresses."""
    reference = endpoint.backend
    source = load_plugin("backend", reference) if isinstance(reference, str) else reference
    plugin_name = f"the backend {get_display_name(reference)}"
    settings = {name: value for name in _FORWARDED_SETTINGS if (value := getattr(endpoint, name))}
    _check_settings_are_accepted(source, settings, plugin_name)
    options = endpoint.options | settings
    replica_options = [options | {"base_url": url} for url in endpoint.base_url] or [options]
    backends = [_build_backend(source, each, plugin_name) for each in replica_options]
    return backends[0] if len(backends) == 1 else ReplicaPool(backends)


def _check_settings_are_accepted(source: Any, settings: dict[str, Any], plugin_name: str) -> None:
    """Ignoring a flag such as `--model` would report one model's score as another's."""
    parameters = get_parameters(source) if settings and callable(source) else {}
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return
    for name in settings:
        if name not in parameters:
            raise InputError(
                f"{plugin_name} takes no {get_flag_name(name)}. To call a real model, give "
                "--model PROVIDER/MODEL, or --backend openai or --backend anthropic"
            )


def _build_backend(source: Any, options: dict[str, Any], plugin_name: str) -> Backend:
    if inspect.isclass(source) or hasattr(source, "complete"):
        source = instantiate_plugin(source, options, plugin_name)
        options = {}
    if not hasattr(source, "complete"):
        if not callable(source):
            raise InputError(
                f"{plugin_name} is neither a function nor an object with complete(request)"
            )
        return FunctionBackend(source, options, plugin_name)
    if not inspect.iscoroutinefunction(source.complete):
        return FunctionBackend(source.complete, {}, plugin_name, owner=source)
    backend: Backend = source
    return backend

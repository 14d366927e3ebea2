"""Signs run files with a secret that only this user has."""

import hmac
import json
import os
import secrets
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from platformdirs import user_config_path

from harness.plugins import get_display_name
from harness.redaction import find_public_query_values, is_credential_name, is_secret_name
from harness.storage.run_file import RunFile


def sign_run(run: RunFile) -> None:
    """Record that this user chose the run's stored settings."""
    run.write_metadata(signature=_compute_run_signature(run))


def is_signed(run: RunFile) -> bool:
    """Whether this user's secret signed the run's stored settings."""
    return bool(run.read_metadata("signature") == _compute_run_signature(run))


def compute_fingerprints(withheld_settings: Mapping[str, Any]) -> dict[str, str]:
    """Digest the withheld values that may affect a reply, so that a change can be detected.

    A credential gets no fingerprint, because it may be rotated during a run.
    """
    fingerprints = {}
    for path, value in withheld_settings.items():
        name = path.rpartition(".")[2]
        if is_credential_name(name):
            continue
        if "headers" in path.split("."):
            significant_part = None if is_secret_name(name) else value
        elif is_secret_name(name):
            significant_part = value
        else:  # a URL, or a Python object, which has no query
            significant_part = (
                find_public_query_values(str(value)) if isinstance(value, str | list) else None
            )
        if significant_part:
            fingerprints[path] = _compute_digest(significant_part)
    return fingerprints


def compute_backend_fingerprint(backend: Any) -> str | None:
    """Digest the bound arguments or text attributes, which tell backends of one name apart."""
    if isinstance(backend, str):
        return None
    if isinstance(backend, partial):
        bound_values = {"function": get_display_name(backend.func), **backend.keywords}
        bound_values |= {str(index): value for index, value in enumerate(backend.args)}
        values = {
            name: value
            for name, value in bound_values.items()
            if isinstance(value, str | int | float)
        }
    else:
        attributes = getattr(getattr(backend, "__self__", backend), "__dict__", {})
        values = {name: value for name, value in attributes.items() if isinstance(value, str)}
    values = {name: value for name, value in values.items() if not is_secret_name(name)}
    return _compute_digest(values) if values else None


def _compute_run_signature(run: RunFile) -> str:
    return _compute_digest([run.read_metadata("id"), run.read_metadata("settings")])


def _compute_digest(value: Any) -> str:
    message = json.dumps(value, sort_keys=True, default=str).encode()
    return hmac.new(_load_signing_key(), message, "sha256").hexdigest()


def _load_signing_key() -> bytes:
    path = user_config_path("harness", appauthor=False) / "signing-key"
    try:
        if not path.exists():
            _create_signing_key(path)
        return path.read_bytes()
    except OSError:
        return secrets.token_bytes()  # without a writable home directory, no run is trusted


def _create_signing_key(path: Path) -> None:
    """Create the key atomically, so that concurrent first runs agree on one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, buffering=0) as file:  # mode 0600
        file.write(secrets.token_bytes())
        with suppress(FileExistsError):
            os.link(file.name, path)

"""Collects the credentials that must not appear in a run's replies, tool results and errors."""

import os
import re
from collections.abc import Collection, Sequence
from itertools import pairwise

from harness.errors import describe_exception
from harness.redaction import Redactor, find_secrets
from harness.settings import Endpoint

_API_KEY_VARIABLE_SUFFIX = "_API_KEY"
_MIN_API_KEY_LENGTH = 20  # a shorter value is a placeholder for a local server
_COMMAND_WORD = re.compile(r"""[^\s="']+""")


def build_redactor(endpoints: Collection[Endpoint], mcp_targets: Sequence[str] = ()) -> Redactor:
    """Return a redactor for the credentials of `endpoints`, `mcp_targets` and the environment."""
    settings = [
        {
            "options": endpoint.options,
            "headers": endpoint.headers,
            "extra_body": endpoint.extra_body,
            "base_url": endpoint.base_url,
        }
        for endpoint in endpoints
    ]
    credentials = list(find_secrets({"endpoints": settings, "mcp": mcp_targets}))
    for target in mcp_targets:  # in a command, each word may be the name of the next
        credentials += find_secrets(dict(pairwise(_COMMAND_WORD.findall(target))))
    # A user's backend or tool typically reads its key from the environment by itself.
    key_variables = {endpoint.api_key_env for endpoint in endpoints}
    for name, value in os.environ.items():
        is_api_key = name.endswith(_API_KEY_VARIABLE_SUFFIX) and len(value) >= _MIN_API_KEY_LENGTH
        if is_api_key or name in key_variables:
            credentials.append(value.strip())
    header_values = [value for endpoint in endpoints for value in endpoint.headers.values()]
    return Redactor(credentials, header_values)


def describe_redacted_exception(error: BaseException, redactor: Redactor) -> str:
    """Redact before `describe_exception` truncates the message, which could split a credential."""
    error_type: type[Exception] = type(type(error).__name__, (Exception,), {})
    redacted_error = error_type(redactor.redact_error(str(error)))
    return describe_exception(redacted_error.with_traceback(error.__traceback__))

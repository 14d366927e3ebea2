"""Recognises secrets in settings, and removes them from stored settings, errors and replies."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

REDACTED = "(hidden)"

_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_CREDENTIAL_NAME = re.compile(
    r"""
    secret|password|passwd|passphrase|credential|cookie
    | (^|_)(api_?key|access_token|auth_(header|token)|token_value)_
    | (^|_)(auth_header|token_value)$
    | (^|_)(auth|authorization|bearer|jwt|pass|pat|pwd|sig|signature)$
    | (^|(access|account|admin|api|app|auth|bearer|bot|client|github|hf|id|license|oauth|private
         |refresh|security|service|session|subscription)_?)(key|token)s?$
    """,
    re.VERBOSE,
)
_POSSIBLE_CREDENTIAL_NAME = re.compile(r"(key|token)$")
_PUBLIC_NAME = re.compile(
    r"""
    (^|_)(answer|cache|group|input|output|partition|primary|sort|text)_key$
    | (^|_)(bos|cls|end|eos|mask|pad|sep|start|stop|unk)_token$
    | _env$
    """,
    re.VERBOSE,
)
_URL = re.compile(r"\b[a-z][a-z0-9+.-]{0,30}://\S+", re.IGNORECASE)
# A password may contain unescaped delimiters, as long as it does not look like a port.
_URL_USERINFO = re.compile(r"(?<=://)(?:[^/?#:@]*:(?!\d+[/?#])\S*|[^/?#]*)(?=@)")
_URL_QUERY_VALUE = re.compile(r"([?&](?!api-version=)([^=&]+)=)([^&]*)")
# A credential inside a longer value: a connection string, JSON text or an authorization header.
_PASSWORD_ASSIGNMENT = re.compile(
    r"""
    ( \b (?: password | pwd | accountkey ) \ * = \ *
    | " \w* (?: api_?key | token | secret | password ) " \ * : \ * "
    | ^ Bearer \ +
    )
    ( [^;&\s"]+ )
    """,
    re.VERBOSE | re.IGNORECASE,
)
_COMMAND_ARGUMENT = re.compile(r"""(?<!\S)(--?([\w-]+)[= ]|(\w+)=)("[^"]*"|'[^']*'|[^\s-]\S*)""")
_GENERATED_VALUE = re.compile(r"(?=.*\d)\S{16,}")
# Replacing a placeholder key such as "1" or "EMPTY" would change a reply's answer.
_MIN_LENGTH_IN_REPLIES = 8
_MIN_LENGTH_IN_ERRORS = 3


def is_credential_name(name: str) -> bool:
    """Whether an option called `name` certainly holds a credential, as `accessToken` does."""
    return bool(_CREDENTIAL_NAME.search(_to_snake_case(name)))


def is_secret_name(name: str) -> bool:
    """Whether an option called `name` may hold a credential, and so must not be stored."""
    normalized_name = _to_snake_case(name)
    if _PUBLIC_NAME.search(normalized_name):
        return False
    return is_credential_name(name) or bool(_POSSIBLE_CREDENTIAL_NAME.search(normalized_name))


def _to_snake_case(name: str) -> str:
    return "_".join(_NAME_WORD.findall(name)).lower()


def find_secrets(values: Mapping[str, Any]) -> Iterator[str]:
    """Yield the credentials in nested options, headers or query parameters.

    A value counts if its name is a credential's, or if its name may be one and the value looks
    machine-generated. Passwords inside URLs and connection strings count under any name.
    """
    for name, value in values.items():
        yield from _find_secrets_in_value(str(name), value)


def _find_secrets_in_value(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        yield from find_secrets(value)
    elif isinstance(value, list | tuple):
        for element in value:
            yield from _find_secrets_in_value(name, element)
    elif isinstance(value, str):
        if is_secret_name(name) and (is_credential_name(name) or _GENERATED_VALUE.search(value)):
            yield value.rpartition(" ")[2]  # without a scheme such as "Bearer"
        yield from _find_embedded_credentials(value)


def _find_embedded_credentials(text: str) -> Iterator[str]:
    for url in _URL.findall(text):
        for userinfo in _URL_USERINFO.findall(url):
            yield unquote(userinfo.partition(":")[2] or userinfo)
        query = {name: unquote(value) for _, name, value in _URL_QUERY_VALUE.findall(url)}
        yield from find_secrets(query)
    for _, password in _PASSWORD_ASSIGNMENT.findall(text):
        yield password


def redact_embedded_credentials(text: str) -> str:
    """Redact the user information and query values of URLs, and passwords in `text`."""

    def redact_url(match: re.Match[str]) -> str:
        url = _URL_USERINFO.sub(REDACTED, match[0])
        return _URL_QUERY_VALUE.sub(rf"\1{REDACTED}", url)

    return _PASSWORD_ASSIGNMENT.sub(rf"\1{REDACTED}", _URL.sub(redact_url, text))


def redact_command_arguments(command: str) -> str:
    """Redact the secrets in `--token VALUE`, `--token=VALUE` and `TOKEN=VALUE`."""

    def redact_argument(match: re.Match[str]) -> str:
        return match[1] + REDACTED if is_secret_name(match[2] or match[3]) else match[0]

    return _COMMAND_ARGUMENT.sub(redact_argument, command)


def find_public_query_values(text: str) -> list[tuple[str, str]]:
    """Return the query parameters of the URLs in `text` whose names are not a secret's."""
    pairs = [pair for url in _URL.findall(text) for pair in _URL_QUERY_VALUE.findall(url)]
    return [(name, value) for _, name, value in pairs if not is_secret_name(name)]


class Redactor:
    """Removes known secrets from text, also where they are escaped for a URL or for JSON.

    Args:
        credentials: Values to remove from errors and from replies.
        private_values: Values, such as those of headers, to remove from errors only.
    """

    def __init__(self, credentials: Iterable[str], private_values: Iterable[str] = ()) -> None:
        credentials = list(credentials)
        self._reply_pattern = _compile_secret_pattern(credentials, _MIN_LENGTH_IN_REPLIES)
        self._error_pattern = _compile_secret_pattern(
            [*credentials, *private_values], _MIN_LENGTH_IN_ERRORS
        )

    def redact_reply(self, text: str) -> str:
        """Return a model's reply without credentials."""
        return self._reply_pattern.sub(REDACTED, text) if self._reply_pattern else text

    def redact_error(self, text: str) -> str:
        """Return an error message without credentials and private values."""
        return self._error_pattern.sub(REDACTED, text) if self._error_pattern else text


def _compile_secret_pattern(secrets: list[str], min_length: int) -> re.Pattern[str] | None:
    longest_first = sorted(secrets, key=len, reverse=True)
    alternatives = [
        "".join(map(_build_character_pattern, secret))
        for secret in longest_first
        if len(secret) >= min_length
    ]
    return re.compile("|".join(alternatives)) if alternatives else None


def _build_character_pattern(character: str) -> str:
    """Match `character` literally, after a backslash, percent-encoded or as a JSON escape."""
    if character.isalnum():
        return character
    code = ord(character)
    return rf"(?:\\?{re.escape(character)}|(?i:%{code:02x}|\\u{code:04x}))"

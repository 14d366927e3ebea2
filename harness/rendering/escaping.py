"""Makes models' and users' text safe to display."""

import re

# Control characters, bidirectional overrides and lone surrogates. Tab and newline are allowed.
_UNSAFE_CHARACTER = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
_FORMULA_PREFIX = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_DECIMAL_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def escape_control_characters(text: str) -> str:
    """Replace each character that a terminal would interpret with its backslash escape."""
    return _UNSAFE_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def escape_line(text: str) -> str:
    """Escape control characters, and replace tabs and newlines with spaces."""
    if text.isprintable():
        return text
    return escape_control_characters(text).replace("\n", " ").replace("\t", " ")


def quote_spreadsheet_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    is_formula = _FORMULA_PREFIX.match(text) and not _DECIMAL_NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text

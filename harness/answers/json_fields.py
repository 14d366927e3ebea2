"""Read the answer field of a reply that is written as a JSON object.

A JSON parser is not used, because models write LaTeX such as "\\frac" in strings without
escaping the backslash.
"""

import re

_MAX_FIELD_LENGTH = 2000
_FIELD_VALUE = re.compile(
    r"""
    s? ["'] \s* : \s*                                     # the end of the key
    (?: " (?P<double_quoted> (?: [^"\\] | \\. )* ) "
      | ' (?P<single_quoted> [^']* ) '
      | (?P<array> \[ [^\[\]]* \] )
      | (?P<scalar> [-+./\w]+ )
    )
    (?= \s* [,}] )
    """,
    re.VERBOSE,
)
_ESCAPE = re.compile(r"""\\(?:(?P<character>["\\/])|u(?P<code_point>(?![dD])[0-9a-fA-F]{4}))""")
_KEY_END = re.compile(r'" ?: ?\Z')
_KEY_END_LENGTH = 4


def find_answer_field(text: str, key_end: int) -> str | None:
    """Return the value of the field whose key ends at index `key_end`, or None if none does."""
    field = _FIELD_VALUE.match(text, key_end, key_end + _MAX_FIELD_LENGTH)
    if field is None:
        return None
    if field["array"]:
        return field["array"].replace('"', "")
    value = field["double_quoted"] or field["single_quoted"] or field["scalar"] or ""
    return _ESCAPE.sub(_decode_escape, value).strip()


def is_in_json_string(text: str, index: int) -> bool:
    """Return whether `index` is inside the string value of a JSON field."""
    quote_index = text.rfind('"', max(index - _MAX_FIELD_LENGTH, 0), index)
    if quote_index < 0 or "\n" in text[quote_index:index]:
        return False
    return bool(_KEY_END.search(text, max(quote_index - _KEY_END_LENGTH, 0), quote_index))


def _decode_escape(escape: re.Match[str]) -> str:
    return escape["character"] or chr(int(escape["code_point"], 16))

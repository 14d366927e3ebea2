"""Find answer markers, such as `Answer:` and `\\boxed{}`, and the text that each introduces."""

import re
from collections.abc import Iterator

from harness.answers.json_fields import find_answer_field, is_in_json_string

MAX_ANSWER_LENGTH = 2000
_MAX_MARKERS_PER_KEYWORD = 50
_PREFIX_LENGTH = 30
_SUFFIX_LENGTH = 200

_BOX_COMMANDS = ("\\boxed", "\\fbox")
_ANSWER_TAG = "<answer>"
_ASCII_KEYWORDS = (
    *_BOX_COMMANDS,
    _ANSWER_TAG,
    *("####", "a:", "option is", "choice is"),
    *("answer", "antwort", "respuesta", "resposta", "risposta", "cevap", "jibu"),
)
_ALL_KEYWORDS = (
    *_ASCII_KEYWORDS,
    *("réponse", "ответ", "উত্তর", "సమాధానం", "คำตอบ", "答え", "答案", "정답"),
)

_KEYWORD_SUFFIX = re.compile(
    r"""
    (?: \ finale? | \ to\ (?:the|this|your)\ (?:question|problem) )?
    [*_"]{0,3}
    (?: \ ? [:：=]
      | [は是为은] [:：、]?                     # Japanese, Chinese and Korean particles
      | (?: s | \(s\) ) [*_]{0,3} (?: : | \ are\b :? )                # "answers are"
      | \ (?: is | (?:would|will|should|must)\ be | ist | lautet | es | est | é | è | ni ) \b
        (?: [*_]{0,3} \ ? : )?
    )
    """,
    re.VERBOSE,
)
_ANSWER_HEADING = re.compile(r"\W{0,9}(?:final )?answer[* ]{0,4}(?=\n)")
_OTHER_ANSWER_PREFIX = re.compile(
    r"""
    \b (?: this | that | wrong | incorrect | tempting | other | possible
         | (?:check|verify|confirm)\w*\ (?:the|our|my)
       ) \ $
    """,
    re.VERBOSE,
)
_CORRECT_OPTION_PREFIX = re.compile(r"\b(?:correct|right|best) $")
_GSM8K_SUFFIX = re.compile(r" ?\W?\d[^a-z\n]*(?:\n|$)")
# "The answer is not A" and "the answer is based on..." describe the answer without giving it.
_REMARK = re.compile(r" (?:not|based|consistent|supported|derived|obtained|reasonable|confirmed)\b")
_LEADING_MARKUP = re.compile(
    r"""
    (?: \s | :
      | [*_]+ (?=\s)                # the end of emphasis around the marker
      | (?<=\n) - (?=\ \D)          # a list bullet
      | (?<=\n) >                   # a block quote
      | \$\$ | \\\[ | ```\w*\n      # the start of a displayed formula or a code block
    )*
    """,
    re.VERBOSE,
)
_BRACE = re.compile(r"\\[{}]|[{}]")


def iterate_marked_answers(text: str) -> Iterator[str]:
    """Yield the text that each marker introduces, starting with the last marker.

    That text is the content of a box, a tag or a JSON field, or else the rest of the line.
    Remarks about the answer are yielded after all other markers.
    """
    lowercase = text.replace("İ", "i").lower()  # "İ".lower() would change the length
    remarks = []
    for start, keyword in _find_keywords(lowercase):
        if (field_value := find_answer_field(text, start + len(keyword))) is not None:
            yield field_value
            continue
        end = _find_marker_end(lowercase, start, keyword)
        if end is None:
            continue
        answer = _extract_answer(text[end : end + MAX_ANSWER_LENGTH], keyword)
        is_remark = lowercase[end - 1].isalpha() and _REMARK.match(lowercase, end)
        if is_remark or is_in_json_string(text, start):
            remarks.append(answer)
        else:
            yield answer
    yield from remarks


def find_marked_answer(text: str) -> str | None:
    """Return the last marked answer that is not empty, or None."""
    return next(filter(None, iterate_marked_answers(text)), None)


def _find_keywords(lowercase: str) -> list[tuple[int, str]]:
    """Return (index, keyword) pairs, last first. `rfind` is much faster than one pattern."""
    occurrences = []
    for keyword in _ASCII_KEYWORDS if lowercase.isascii() else _ALL_KEYWORDS:
        index = len(lowercase)
        for _ in range(_MAX_MARKERS_PER_KEYWORD):
            index = lowercase.rfind(keyword, 0, index)
            if index < 0:
                break
            occurrences.append((index, keyword))
    return sorted(occurrences, reverse=True)


def _find_marker_end(lowercase: str, start: int, keyword: str) -> int | None:
    """Return the index after the marker at `start`, or None if `keyword` is no marker there."""
    end = start + len(keyword)
    line_start = lowercase.rfind("\n", 0, start) + 1
    prefix = lowercase[max(line_start, start - _PREFIX_LENGTH) : start]
    suffix = lowercase[end : end + _SUFFIX_LENGTH]
    if keyword in _BOX_COMMANDS:
        return lowercase.index("{", end) + 1 if suffix.lstrip(" ").startswith("{") else None
    if keyword == _ANSWER_TAG:
        return end
    if keyword == "####":  # GSM8K's marker, unless it is a Markdown heading
        return end if not prefix and _GSM8K_SUFFIX.match(suffix) else None
    if keyword == "a:":  # on any line but the last, it labels option A
        is_last_line = "\n" not in suffix.rstrip() and len(suffix) < _SUFFIX_LENGTH
        return end if not prefix and is_last_line else None
    if keyword.endswith(" is"):
        return end if _CORRECT_OPTION_PREFIX.search(prefix) else None
    if _OTHER_ANSWER_PREFIX.search(prefix):
        return None
    marker = _KEYWORD_SUFFIX.match(lowercase, end) or _ANSWER_HEADING.match(lowercase, line_start)
    return marker.end() if marker and marker.end() >= end else None


def _extract_answer(remainder: str, keyword: str) -> str:
    """Return the answer at the start of `remainder`, the text after a marker."""
    if keyword in _BOX_COMMANDS:
        return _extract_group_content(remainder)
    if keyword == _ANSWER_TAG:
        return remainder.partition("</")[0].strip()
    if markup := _LEADING_MARKUP.match(remainder):
        remainder = remainder[markup.end() :]
    return remainder.partition("\n")[0].strip()


def _extract_group_content(text: str) -> str:
    """Return `text` up to the brace that closes an open LaTeX group, or "" if none does."""
    depth = 1
    for brace in _BRACE.finditer(text):
        if brace[0] == "{":
            depth += 1
        elif brace[0] == "}":
            depth -= 1
        if depth == 0:
            return text[: brace.start()].strip()
    return ""

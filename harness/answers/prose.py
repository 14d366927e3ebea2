"""Normalize, split and classify the natural-language text of a reply."""

import re
import unicodedata
from collections.abc import Sequence

from harness.answers.markers import MAX_ANSWER_LENGTH

# The number of characters that are searched at each end of a reply with no marked answer.
SEARCH_WINDOW_LENGTH = 4000
CONCLUSION_WORD = re.compile(
    r"\b(?:so|therefore|overall|thus|hence|conclu\w+|final\w*)\b", re.IGNORECASE
)

_MAX_WRAPPER_DEPTH = 4
_REFUSAL_WINDOW_LENGTH = 200
_WRAPPERS = (
    ("**", "**"),
    ("*", "*"),
    ("_", "_"),
    ("`", "`"),
    ("$", "$"),
    ("\\(", "\\)"),
    ('"', '"'),
    ("'", "'"),
    ("“", "”"),
    ("‘", "’"),
    ("«", "»"),
    ("「", "」"),
)
_LATEX_TEXT = re.compile(r"\\(?:text|math)[a-z]{0,9}\{([^{}]*)\}")
_SENTENCE_BOUNDARY = re.compile(
    r"""
      (?<= [^A-Z][.!?] ) \ (?=\w) (?! (?<=\?\ ) [A-Z]\. )      # but not in "Which one? B."
    | (?<= [a-z,:?]\ [A-Z][.!?] ) \ (?=[A-Z])      # "It is B. Light passes through."
    """,
    re.VERBOSE,
)
_SUBORDINATE_CLAUSE = re.compile(
    r"""
    \b (?: (?:al)?though | despite | in\ spite\ of | even\ if | whereas | while | because | since )
    \b [^,.;:\n]*
    """,
    re.VERBOSE | re.IGNORECASE,
)
_BLOCK_END = re.compile(r"\n(?:```|\$\$|\\\])\.?$")
_REFUSAL = re.compile(
    r"""
    \W*+ (?: (?: i['’]?m\ | i\ am\ )? sorry | unfortunately | as\ an\ ai )? \W*+ (?: but\ )?
    i (?: \ (?: can\ ?not | can['’]t | won['’]t | don['’]t\ know | do\ not\ know )
        | (?: ['’]m | \ am ) \ (?: unable | not\ able )
      )
    (?! \ (?: \w+\ ){1,2} (?: sure | certain ) ,\ but\ )     # a hedge before an answer
    """,
    re.VERBOSE | re.IGNORECASE,
)


def normalize_text(text: str) -> str:
    """Case-fold `text`, collapse whitespace, and remove markup and final punctuation."""
    text = _LATEX_TEXT.sub(r"\1", text)
    text = unicodedata.normalize("NFKC", text).casefold()
    text = " ".join(text.split())
    text = text.replace("**", "").replace("’", "'")
    text = text.replace("i̇", "i")  # the case-folded form of the Turkish "İ"
    for _ in range(_MAX_WRAPPER_DEPTH):
        text = text.strip().rstrip(".!。") or text
        for opening, closing in _WRAPPERS:
            if len(text) > 2 and text.startswith(opening) and text.endswith(closing):
                text = text[len(opening) : -len(closing)]
    return text.strip()


def remove_subordinate_clauses(text: str) -> str:
    """Remove reasons and concessions, which often mention answers that the reply rejects."""
    return _SUBORDINATE_CLAUSE.sub("", text)


def list_sentence_variants(sentence: str) -> list[str]:
    """Return `sentence` without its subordinate clauses, and then whole if it has any."""
    return list(dict.fromkeys((remove_subordinate_clauses(sentence), sentence)))


def split_sentences(text: str) -> list[str]:
    """Split `text` at line breaks and sentence boundaries, omitting blank lines."""
    lines = filter(str.strip, text.split("\n"))
    return [sentence for line in lines for sentence in _SENTENCE_BOUNDARY.split(line)]


def get_last_line(text: str) -> str:
    """Return the last line, ignoring one that only closes a code block or a formula."""
    tail = _BLOCK_END.sub("", text.strip()[-MAX_ANSWER_LENGTH:])
    return tail.rpartition("\n")[2]


def get_first_line(text: str) -> str:
    return text.strip()[:SEARCH_WINDOW_LENGTH].partition("\n")[0]


def get_first_sentence(text: str) -> str:
    return _SENTENCE_BOUNDARY.split(get_first_line(text), maxsplit=1)[0]


def get_last_sentence(text: str) -> str:
    return _SENTENCE_BOUNDARY.split(get_last_line(text))[-1]


def get_prefix(match: re.Match[str], length: int = 30) -> str:
    """Return up to `length` characters before `match`."""
    return match.string[max(match.start() - length, 0) : match.start()]


def get_separator(first: re.Match[str], second: re.Match[str]) -> str:
    """Return the text between two matches in the same string."""
    return first.string[first.end() : second.start()]


def is_refusal(text: str) -> bool:
    """Return whether `text` starts by declining to answer."""
    return bool(_REFUSAL.match(text[:_REFUSAL_WINDOW_LENGTH]))


def has_stated_answer(marked_answers: Sequence[str]) -> bool:
    """Return whether any marked answer is neither empty nor an introduction to further text."""
    return any(answer and not answer.endswith(":") for answer in marked_answers)

"""The reader for `answer: number`."""

import re
from collections.abc import Sequence
from fractions import Fraction

from harness.answers.markers import iterate_marked_answers
from harness.answers.number_selection import (
    is_bold,
    select_marked_numeral,
    select_unmarked_numeral,
)
from harness.answers.numerals import (
    MAX_DIGIT_COUNT,
    NUMBER_WORDS,
    NUMERAL,
    DecimalMark,
    Numeral,
    find_numerals,
    normalize_notation,
    parse_numeral,
)
from harness.answers.passage import select_answer_passage
from harness.answers.prose import (
    CONCLUSION_WORD,
    SEARCH_WINDOW_LENGTH,
    get_first_line,
    get_last_sentence,
    get_prefix,
    is_refusal,
)
from harness.answers.reader import Reader, get_accepted_golds, get_question
from harness.item import Item

_MAX_SEARCHED_LINES = 20
_SUFFIX_LENGTH = 40  # enough for a scale word or a closing brace after the last digit
_MAX_FAST_PATH_DIGITS = 18
_SIGN_WORDS = ("minus", "negative")

_DIGIT = re.compile(r"[\d¼-¾⅐-⅞]")
_FIRST_WORD = re.compile(r"\W*([\w-]*)")
_BOLD_STATEMENT = re.compile(r"\*\*\W?\d[^*:]{0,25}\*\*[^:]*\.$")
_FRAGMENT_SUFFIX = re.compile(
    r"""
    \ ? (?: [+×]\ ?\d | \*\ ?\d | \\sqrt | \\pi | [√π]      # a term of an expression
          | \^\{?[a-z]\b                          # the base of a variable power
          | or\ -?\d                              # one of two alternatives
          | [-–]\d | to\ [\d.,]+\W*$             # a range
          | :\d                                   # a time or a ratio
        )
    """,
    re.VERBOSE,
)
_FRAGMENT_PREFIX = re.compile(
    r"""
    (?: (?: \\(?: sqrt | [dt]?frac | log | ln | sin | cos | tan ) | √ | \d: | \d\ ?\+ ) [ {(]*
      | \}\{                                      # a denominator
      | \bnot\  | \w\ [<>≤≥]=?\                   # a negation or an inequality
      | between\ (?: \S+\ and\ )?                 # a bound of a range
    ) $
    """,
    re.VERBOSE,
)
_NO_ANSWER = re.compile(
    r"unknown|undefined|cannot|can't|impossible|not (?:possible|enough)|n/a|^null$", re.IGNORECASE
)
_DECLINED_ANSWER = re.compile(
    r"""
      (?: can\ ?not | can['’]t | unable\ to | impossible\ to | not\ possible\ to ) \ (?: be\ )?
      (?: answer | determin | calculat | solv | help )
    | (?: (?: not | n't ) (?: \ \w+ )? \ (?: enough | sufficient ) | insufficient )
      \ (?: info | data )
    | no\ puedo | não\ posso | non\ posso | je\ ne\ peux\ pas | nicht\ beantworten
    """,
    re.VERBOSE | re.IGNORECASE,
)
_FIRST_STEP = re.compile(
    r"\W*(?:step 1|first,|1[.)] ++\W*\w+ |let['’ ]|to (?:find|solve))", re.IGNORECASE
)
_COMPOUND_NUMBER_WORD = re.compile(r"hundred|thousand|illion|dozen|half|third|quarter|point")
# Matched against a gold in which "#" has replaced each numeral.
_SINGLE_NUMERAL_GOLD = re.compile(
    r"""
    [^\d\#(]*                       # no accounting parentheses
    (?<![A-Za-z]) \# (?![-–])       # no identifier and no trailing minus
    (?: [^\d\#] | \^\{?-?\d )*      # a unit, which may have an exponent
    """,
    re.VERBOSE,
)


class NumberReader(Reader):
    """Reads an exact number.

    Args:
        decimal: The decimal mark, which decides ambiguous numerals such as "1.200" and "1,200".
            With "none", both are 1200.
        tolerance: The largest absolute difference from the gold that scores as correct.
    """

    def __init__(self, decimal: DecimalMark = ".", tolerance: float = 0.0) -> None:
        self.decimal = decimal
        self._tolerance = Fraction(str(tolerance))

    def read(self, text: str, item: Item | None = None) -> str | None:
        """Read the number that a reply gives as its answer.

        Args:
            text: The reply.
            item: The item that was asked. If the reply marks no answer, a number that it only
                repeats from the item's prompt is skipped.

        Returns:
            The number in canonical form, such as "1200", "0.75" or "1/3", or None.
        """
        if text.isdecimal() and len(text) <= _MAX_FAST_PATH_DIGITS:
            return str(int(text))
        text = select_answer_passage(text)
        for answer in iterate_marked_answers(text):
            if answer.endswith(":") or _FIRST_STEP.match(answer):
                break  # the marker introduces the calculation, not the result
            normalized = normalize_notation(answer)
            if _NO_ANSWER.match(normalized.lstrip("* ")):
                return None
            if numerals := list(NUMERAL.finditer(normalized)):
                numerals = _find_conclusion_numerals(text, answer, numerals[0]) or numerals
                return self._parse_unless_fragment(select_marked_numeral(numerals))
            if (word := _get_first_word(normalized)) in NUMBER_WORDS:
                return _parse_number_word(word, normalized)
            if _NO_ANSWER.search(normalized):
                return None
        return self._read_unmarked(text, get_question(item))

    def parse_gold(self, text: str, choices: Sequence[str] = ()) -> str:
        if text.isdecimal() and len(text) < MAX_DIGIT_COUNT:
            return str(int(text))
        normalized = normalize_notation(text[:SEARCH_WINDOW_LENGTH])
        masked = NUMERAL.sub("#", normalized.replace("#", "("))
        is_unambiguous = _SINGLE_NUMERAL_GOLD.fullmatch(masked) or any(iterate_marked_answers(text))
        vote = self.read(text) if is_unambiguous else None
        if vote is None:
            raise ValueError("it is not one number")
        return vote

    def score(self, vote: str, item: Item) -> float:
        if not self._tolerance:
            return super().score(vote, item)
        errors = (abs(Fraction(vote) - Fraction(gold)) for gold in get_accepted_golds(item))
        return float(min(errors) <= self._tolerance)

    def _read_unmarked(self, text: str, question: str) -> str | None:
        numerals = [] if is_refusal(text) else _find_last_line_numerals(text)
        if not numerals or _is_declined_answer(numerals[-1]):
            return None
        if "**" in text and (bold_numerals := _find_bold_numerals(text, numerals)):
            return self._parse_unless_fragment(bold_numerals[-1])
        return self._parse_unless_fragment(select_unmarked_numeral(numerals, question))

    def _parse_unless_fragment(self, numeral: Numeral) -> str | None:
        return None if _is_fragment(numeral) else parse_numeral(numeral, self.decimal)


def find_last_number(text: str) -> str | None:
    """Return the last number of `text` in canonical form, or None if it has no number."""
    prefix, _, last_word = text.rpartition(" ")
    is_small_integer = last_word.isdecimal() and len(last_word) <= _MAX_FAST_PATH_DIGITS
    if is_small_integer and prefix[-1:].isalpha() and not prefix.endswith(_SIGN_WORDS):
        return str(int(last_word))  # a fast path for the most common ending
    numerals = _find_last_line_numerals(text)
    return parse_numeral(numerals[-1]) if numerals else None


def _find_last_line_numerals(text: str) -> list[Numeral]:
    """Return the numerals of the last line that has any. A digit inside a word is not one."""
    end = len(text)
    for _ in range(_MAX_SEARCHED_LINES):
        digit = _DIGIT.search(text[:end][::-1])
        if digit is None:
            break
        end -= digit.start()
        start = max(text.rfind("\n", 0, end), end - SEARCH_WINDOW_LENGTH, 0)
        if numerals := find_numerals(text[start : end + _SUFFIX_LENGTH]):
            return numerals
        end = start
    return []


def _find_bold_numerals(text: str, last_line_numerals: list[Numeral]) -> list[Numeral]:
    """Return the bold numerals of the last line, or of an opening statement of the answer."""
    if bold_numerals := list(filter(is_bold, last_line_numerals)):
        return bold_numerals
    first_line = normalize_notation(get_first_line(text))
    if text.count("**") == 2 and _BOLD_STATEMENT.search(first_line):
        return list(filter(is_bold, NUMERAL.finditer(first_line)))
    return []


def _find_conclusion_numerals(text: str, answer: str, first_numeral: Numeral) -> list[Numeral]:
    """Return the numerals of a final "So ...", if the marked `answer` only starts the reasoning."""
    is_prose = first_numeral.string.count(" ", 0, first_numeral.start()) > 1
    if not is_prose:
        return []
    conclusion = get_last_sentence(text)
    if CONCLUSION_WORD.match(conclusion) and answer not in conclusion:
        return find_numerals(conclusion)
    return []


def _get_first_word(text: str) -> str:
    word = _FIRST_WORD.match(text)
    return word[1].lower() if word else ""


def _parse_number_word(word: str, answer: str) -> str | None:
    """Return the value of `word`, or None in an `answer` such as "two hundred" or "one of"."""
    answer = answer.lower()
    if _COMPOUND_NUMBER_WORD.search(answer) or f"{word} of" in answer:
        return None
    return str(NUMBER_WORDS.index(word))


def _is_fragment(numeral: Numeral) -> bool:
    """Return whether `numeral` is only part of the answer, as in "2√3" or "3 or 4"."""
    if _FRAGMENT_SUFFIX.match(numeral.string, numeral.end()):
        return True
    return bool(_FRAGMENT_PREFIX.search(get_prefix(numeral)))


def _is_declined_answer(numeral: Numeral) -> bool:
    """Return whether the clause of `numeral`, or later text, says that there is no answer."""
    text = numeral.string
    boundaries = (text.rfind(boundary, 0, numeral.start()) for boundary in (". ", " but ", " so "))
    return bool(_DECLINED_ANSWER.search(text, max(boundaries) + 1))

"""The reader for `answer: text`."""

import re
from collections.abc import Sequence

from harness.answers.choice import read_choice
from harness.answers.markers import find_marked_answer
from harness.answers.passage import select_answer_passage
from harness.answers.prose import get_last_line, is_refusal, normalize_text
from harness.answers.reader import Reader, get_accepted_golds, get_question
from harness.item import Item

_EXPLANATION_START = re.compile(
    r"""
    (?<= [^\W\d]{3} [.!] ) \    # after a word that is too long for an abbreviation such as "St."
    (?= (?: It | This | That | He | She | They | The | Note ) \b )
    """,
    re.VERBOSE,
)
_JSON_STRING_VALUE = re.compile(r'"([^"]*)" ?[,}].*')
_LISTED_OPTION = re.compile(r"(?<!\S)\(([A-Z])\) ((?:(?! \([A-Z]\) ).)*)")
_LETTER_AND_TEXT = re.compile(r"\**\(([A-Z])\)(?!.*\([A-Z]\))(?:[ .,:*].*)?")
_NORMALIZED_OPTION = re.compile(r"([a-z])|\(([a-z])\)(?!.*\([a-z]\))(?: .*)?")


class TextReader(Reader):
    """Reads a short text. An option such as "(B) Paris" is read as the vote "(b)"."""

    def read(self, text: str, item: Item) -> str | None:
        text = select_answer_passage(text)
        answer = _extract_answer(text)
        if option := _LETTER_AND_TEXT.fullmatch(answer):
            return f"({option[1].lower()})"
        vote = normalize_text(answer)
        options = dict(_LISTED_OPTION.findall(get_question(item)))
        if len(options) > 1 and vote not in map(normalize_text, options.values()):
            letter = read_choice(text, dict.fromkeys(options, ""))
            if letter and letter in options:
                return f"({letter.lower()})"
        return vote or None

    def parse_gold(self, text: str, choices: Sequence[str] = ()) -> str:
        gold = normalize_text(find_marked_answer(text) or text)
        if not gold:
            raise ValueError("it is empty")
        return gold

    def score(self, vote: str, item: Item) -> float:
        if super().score(vote, item):
            return 1.0
        letter = _get_option_letter(vote)
        is_bare_letter = vote in (letter, f"({letter})")
        return float(is_bare_letter and letter in map(_get_option_letter, get_accepted_golds(item)))


def _extract_answer(text: str) -> str:
    """Return the marked answer or else the last line, without a following explanation."""
    answer = find_marked_answer(text)
    if answer is None:
        answer = "" if is_refusal(text) else get_last_line(text)
    answer = _EXPLANATION_START.split(answer, maxsplit=1)[0]
    if json_value := _JSON_STRING_VALUE.fullmatch(answer):
        answer = json_value[1]
    is_italic_line = text.lstrip().startswith("*") and answer.count("*") == 1
    return answer.removesuffix("*") if is_italic_line else answer


def _get_option_letter(normalized_text: str) -> str | None:
    """Return "b" for each of "b", "(b)" and "(b) paris", and None for any other text."""
    option = _NORMALIZED_OPTION.fullmatch(normalized_text)
    return (option[1] or option[2]) if option else None

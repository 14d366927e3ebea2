"""The reader for `answer: choice`."""

import re
from collections.abc import Mapping, Sequence
from string import ascii_uppercase

from harness.answers.choice_selection import OPTION_LINE, is_option_quotation, read_unmarked_choice
from harness.answers.letters import (
    LetterGroup,
    find_letter_groups,
    format_group,
    format_letters,
    parse_letter_list,
)
from harness.answers.markers import MAX_ANSWER_LENGTH, iterate_marked_answers
from harness.answers.option_texts import find_marked_option, match_option_text
from harness.answers.passage import select_answer_passage
from harness.answers.prose import get_last_line, has_stated_answer, is_refusal, normalize_text
from harness.answers.reader import Reader, get_question
from harness.item import Item

_DEFAULT_OPTION_COUNT = 10
_EXPLANATION_START = re.compile(r",? (?:because|since|as(?! well))\b|(?<=[A-Z]{2})\. ")
_EMPTY_PREFIX = re.compile(r"(?:\W|options?|choices?|both)*", re.IGNORECASE)


class ChoiceReader(Reader):
    """Reads option letters. A vote is one letter, or several in the form "A,C"."""

    def read(self, text: str, item: Item) -> str | None:
        return read_choice(text, _assign_letters(item.choices), get_question(item))

    def parse_gold(self, text: str, choices: Sequence[str] = ()) -> str:
        options = _assign_letters(choices)
        if text in options:
            return text
        key = normalize_text(text)
        letters = {letter for letter in options if key and normalize_text(options[letter]) == key}
        if letter := _parse_letter(text, options):
            letters.add(letter)
        if len(letters) > 1:
            raise ValueError(f"it could mean option {' or '.join(sorted(letters))}")
        vote = letters.pop() if letters else parse_letter_list(text, options)
        if vote is None:
            raise ValueError(
                "it is neither an option's letter nor its text. For an option's number, write "
                '"{{ answer | letter }}" if they count from 0, or "{{ answer | letter(1) }}" from 1'
            )
        return vote


def read_choice(text: str, options: Mapping[str, str], question: str = "") -> str | None:
    """Return the letters that the reply `text` selects, or None.

    Args:
        text: The reply.
        options: The text of each option, by upper-case letter. An unknown text is "".
        question: The question, whose numbers are not read as numeric options.
    """
    text = select_answer_passage(text)
    marked_answers = list(iterate_marked_answers(text))
    for answer in marked_answers:
        vote = (
            _read_option_list(_get_text_from_line(text, answer), options)
            or _parse_whole_answer(answer, options)
            or _parse_whole_answer(_EXPLANATION_START.split(answer, maxsplit=1)[0], options)
        )
        if vote:
            return vote
        if group := _select_marked_group(answer, options):
            return format_group(group, options)
        if vote := find_marked_option(answer, options):
            return vote
    if has_stated_answer(marked_answers) or is_refusal(text):
        return None
    is_only_options = all(map(OPTION_LINE.match, text[:MAX_ANSWER_LENGTH].strip().split("\n")))
    vote = _read_option_list(text.strip(), options) if is_only_options else None
    vote = vote or _parse_whole_answer(get_last_line(text), options)
    return vote or read_unmarked_choice(text, options, question)


def _assign_letters(choices: Sequence[str]) -> dict[str, str]:
    """Map letters to option texts. Without `choices`, the letters are A to J."""
    return dict(zip(ascii_uppercase, choices or [""] * _DEFAULT_OPTION_COUNT, strict=False))


def _parse_letter(text: str, options: Mapping[str, str]) -> str | None:
    letter = normalize_text(text).strip("()[]:. ").upper()
    return letter if letter in options else None


def _parse_whole_answer(answer: str, options: Mapping[str, str]) -> str | None:
    return (
        _parse_letter(answer, options)
        or match_option_text(answer, options)
        or parse_letter_list(answer, options)
    )


def _get_text_from_line(text: str, line: str) -> str:
    """Return the end of `text` that starts with `line`, or "" if no further line follows it."""
    start = text.rfind(line + "\n")
    return text[start:] if line and start >= 0 else ""


def _read_option_list(text: str, options: Mapping[str, str]) -> str | None:
    """Read several options on the first lines of `text`, one on each line."""
    letters = []
    for line in text[:MAX_ANSWER_LENGTH].split("\n"):
        option_line = OPTION_LINE.match(line)
        if not option_line or not is_option_quotation(option_line, options):
            break
        letters.append(option_line["letter"])
    return format_letters(letters) if len(letters) > 1 else None


def _select_marked_group(answer: str, options: Mapping[str, str]) -> LetterGroup | None:
    """Return the letters that start `answer`, or else prefer letters in parentheses."""
    groups = find_letter_groups(answer, options)
    if not groups:
        return None
    if _EMPTY_PREFIX.fullmatch(answer, 0, groups[0][0].start()):
        return groups[0]
    return next((group for group in groups if group[0]["parenthesized"]), groups[0])

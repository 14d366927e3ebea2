"""The reader for `answer: label`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from string import ascii_uppercase

from harness.answers.choice import read_choice
from harness.answers.letters import mask_other_meanings
from harness.answers.markers import iterate_marked_answers
from harness.answers.passage import select_answer_passage
from harness.answers.phrases import PhraseMatcher, is_enumeration, normalize_label
from harness.answers.prose import (
    CONCLUSION_WORD,
    SEARCH_WINDOW_LENGTH,
    get_first_sentence,
    get_last_line,
    get_last_sentence,
    has_stated_answer,
    is_refusal,
    remove_subordinate_clauses,
)
from harness.answers.reader import Reader
from harness.errors import truncate_text
from harness.item import Item

_LEADING_LINE_COUNT = 3
_MAX_LABEL_LIST_LENGTH = 200
_LETTERS = frozenset(ascii_uppercase)
_ARTICLE = re.compile(r"\ba (?!(?:is|or|and|because)\b)(?=\w)")
_CONTRAST_WORD = re.compile(r"\b(?:but|however)\b", re.IGNORECASE)
_FIRST_CLAUSE_END = re.compile(r"[.,;:!\n(—–]| - |\bbecause\b")
_HIGHLIGHTED_TEXT = re.compile(
    r"""
      \*\* ( [^*\n]+ ) \*\* (?!:)       # bold text, unless it is a heading
    | ":\ ?" ( [^"\n]+ ) "              # a JSON string value
    """,
    re.VERBOSE,
)


class LabelReader(Reader):
    """Reads one of a fixed set of labels, as whole words. Of overlapping labels, the longest wins.

    Args:
        labels: The labels. Letter case, "_", "-" and spaces are ignored when they are matched.
    """

    def __init__(self, labels: Iterable[str]) -> None:
        self._labels = {normalize_label(label): label for label in labels}
        self._matcher = PhraseMatcher(self._labels)
        self._labels_by_letter = {
            letter: label
            for key, label in self._labels.items()
            if (letter := key.strip("()").upper()) in _LETTERS
        }

    def read(self, text: str, item: Item | None = None) -> str | None:
        """Read the label that a reply gives as its answer.

        Args:
            text: The reply.
            item: Not used.

        Returns:
            The label as it is spelled in `labels`, or None if the reply gives none or several.
        """
        text = select_answer_passage(text)
        if len(self._labels_by_letter) == len(self._labels):
            options = dict.fromkeys(self._labels_by_letter, "")
            if vote := read_choice(text, options):
                return self._labels_by_letter.get(vote)  # None for several letters
        marked_answers = list(iterate_marked_answers(text))
        for answer in marked_answers:
            if mentions := self._find_mentions(answer):
                return None if is_enumeration(mentions[:2]) else self._labels[mentions[0][0]]
        if has_stated_answer(marked_answers) or is_refusal(text):
            return None
        return self._read_unmarked(text.strip())

    def parse_gold(self, text: str, choices: Sequence[str] = ()) -> str:
        key = normalize_label(text)
        if not key or key not in self._labels:
            label_list = truncate_text(", ".join(self._labels.values()), _MAX_LABEL_LIST_LENGTH)
            raise ValueError(f"it is none of the labels ({label_list})")
        return self._labels[key]

    def _find_mentions(self, text: str) -> list[re.Match[str]]:
        if self._labels_by_letter:
            text = _ARTICLE.sub("", mask_other_meanings(text))
        return self._matcher.find_mentions(text)

    def _read_unmarked(self, text: str) -> str | None:
        head = text[:SEARCH_WINDOW_LENGTH]
        tail = text[-SEARCH_WINDOW_LENGTH:]
        for candidate in _iterate_standalone_candidates(head, tail):
            if (key := normalize_label(candidate)) in self._labels:
                return self._labels[key]
        mentions = (
            self._find_mentions(remove_subordinate_clauses(tail))
            or self._find_mentions(tail)
            or self._find_mentions(head)
        )
        if not mentions or is_enumeration(mentions[-2:]):
            return None
        # A reply either concludes with its label, or opens with it and then explains.
        last_sentence = get_last_sentence(text)
        concludes = CONCLUSION_WORD.search(last_sentence) or _CONTRAST_WORD.search(last_sentence)
        opening_mentions = self._find_mentions(remove_subordinate_clauses(get_first_sentence(text)))
        if len(opening_mentions) == 1 and not concludes:
            return self._labels[opening_mentions[0][0]]
        return self._labels[mentions[-1][0]]


def _iterate_standalone_candidates(head: str, tail: str) -> Iterator[str]:
    """Yield the parts of a reply that may consist of only a label, in order of precedence."""
    yield get_last_line(tail).rpartition(":")[2]
    yield _FIRST_CLAUSE_END.split(head, maxsplit=1)[0]
    for line in head.split("\n")[:_LEADING_LINE_COUNT]:
        yield line.rpartition(":")[2]
    for bold_text, json_value in reversed(_HIGHLIGHTED_TEXT.findall(tail)):
        yield bold_text or json_value

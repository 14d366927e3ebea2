"""Find mentions of known phrases, which are labels or the texts of options."""

import re
from collections.abc import Iterable, Iterator, Sequence

from harness.answers.prose import get_prefix, get_separator, normalize_text

# Chinese, Japanese and Thai have no spaces between words, so their characters are excluded.
_WORD_CHARACTER = r"[^\W\u0e00-\u0e7f\u3040-\u9fff]"
_WORD_BOUNDARY = rf"(?:(?<!{_WORD_CHARACTER})|(?!{_WORD_CHARACTER}))"
_PHRASE_START = re.compile(rf"{_WORD_BOUNDARY}(?<![-.](?=\d))")  # not after a sign or a point
_PHRASE_END = re.compile(rf"{_WORD_BOUNDARY}(?!(?<=\d)\.\d)")  # not before decimals
_NO_MATCH = "(?!)"
_NEGATION_PREFIX = re.compile(
    r"""
    (?: \bnot | n't | \bnon | \bnor | \bneither | rather\ than )
    (?: \ (?!only)\w+ly | \ very | \ that | \ at\ all )?      # "not really", but not "not only"
    (?: \ an? )?
    \W{1,3} $
    """,
    re.VERBOSE,
)
_WORD_JOINER = re.compile(r"_|-(?<=[^\W\d]-)(?=[^\W\d])")  # a hyphen only between letters
_CONJUNCTION = re.compile(r",? ?(?:or|and|/) ?")
_LIST_ITEM_END = re.compile(r"[,.]|$| (?:or|and) ")


def normalize_label(text: str) -> str:
    """Normalize `text` so that letter case, "_", "-" and spaces do not distinguish phrases."""
    return normalize_text(_WORD_JOINER.sub(" ", text))


class PhraseMatcher:
    """Matches normalized phrases as whole words. Of overlapping phrases, the longest matches."""

    def __init__(self, phrases: Iterable[str]) -> None:
        longest_first = sorted(filter(None, phrases), key=len, reverse=True)
        # The boundaries are separate patterns, because they take milliseconds to compile.
        self._pattern = re.compile("|".join(map(re.escape, longest_first)) or _NO_MATCH)

    def find_mentions(self, text: str) -> list[re.Match[str]]:
        """Return the mentions that are not negated. Each refers to the normalized text."""
        mentions = []
        last_negated: re.Match[str] | None = None
        for mention in self._iterate_whole_phrases(normalize_label(text)):
            extends_negation = last_negated and get_separator(last_negated, mention) == " or "
            if extends_negation or _NEGATION_PREFIX.search(get_prefix(mention)):
                last_negated = mention
            else:
                mentions.append(mention)
                last_negated = None
        return mentions

    def _iterate_whole_phrases(self, text: str) -> Iterator[re.Match[str]]:
        index = 0
        while mention := self._pattern.search(text, index):
            start = mention.start()
            index = start + 1
            while mention and not _PHRASE_END.match(text, mention.end()):
                mention = self._pattern.match(text, start, mention.end() - 1)  # a shorter phrase
            if mention and _PHRASE_START.match(text, start):
                yield mention
                index = mention.end()


def is_enumeration(mentions: Sequence[re.Match[str]]) -> bool:
    """Return whether `mentions` are two phrases of a list, as in "red or blue" or "red, blue"."""
    if len(mentions) != 2:
        return False
    first, second = mentions
    separator = get_separator(first, second)
    if separator.strip() == "," and first[0] != second[0]:
        return bool(_LIST_ITEM_END.match(second.string, second.end()))
    return bool(_CONJUNCTION.fullmatch(separator))

"""The reader for the `pattern` key, a regular expression that selects the text to read."""

from collections.abc import Mapping, Sequence

import regex

from harness.answers.reader import Reader
from harness.errors import InputError
from harness.item import Item

_TIMEOUT_SECONDS = 2.0


class UserPattern:
    """A user's regular expression, which is matched with a timeout."""

    def __init__(self, pattern: str, ignore_case: bool = False) -> None:
        flags = regex.MULTILINE | (regex.IGNORECASE if ignore_case else 0)
        try:
            self._pattern = regex.compile(pattern, flags)
        except (regex.error, RecursionError) as error:
            raise ValueError(f"pattern: {error}") from None

    def find_matches(self, text: str) -> list[regex.Match[str]]:
        """Return all matches in `text`, or raise `InputError` after the timeout."""
        try:
            return list(self._pattern.finditer(text, timeout=_TIMEOUT_SECONDS))
        except TimeoutError:
            raise InputError(
                f"the pattern exceeded its timeout of {_TIMEOUT_SECONDS:g} s on one reply. "
                "Rewrite it so that it backtracks less"
            ) from None


class PatternReader(Reader):
    """Passes the last match of `pattern` to `inner`, the reader of the task's kind of answer."""

    def __init__(self, pattern: str, inner: Reader) -> None:
        self._inner = inner
        self._pattern = UserPattern(pattern)

    def read(self, text: str, item: Item) -> str | None:
        matched_text = self._find_last_match(text)
        return None if matched_text is None else self._inner.read(matched_text, item)

    def parse_gold(self, text: str, choices: Sequence[str] = ()) -> str:
        return self._inner.parse_gold(self._find_last_match(text) or text, choices)

    def score(self, vote: str, item: Item) -> float:
        return self._inner.score(vote, item)

    def merge(self, votes: list[str]) -> Mapping[str, str]:
        return self._inner.merge(votes)

    def _find_last_match(self, text: str) -> str | None:
        """Return the first participating group of the last match, or else the whole match."""
        matches = self._pattern.find_matches(text)
        if not matches:
            return None
        last_match = matches[-1]
        return next((group for group in last_match.groups() if group is not None), last_match[0])

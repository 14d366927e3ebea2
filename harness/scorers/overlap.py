"""Metrics of the overlap between a reply and a reference text, each from 0 to 1."""

import unicodedata
from collections import Counter
from collections.abc import Callable
from types import SimpleNamespace

import regex

from harness.errors import import_extra

type Metric = Callable[[str, str], float]

_EXTRA = "metrics"
_MAX_CHRF = 100
_ARTICLES = frozenset(["a", "an", "the"])
# These scripts have no spaces between words, so each of their characters is one token.
_UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_TOKEN = regex.compile(
    rf"[{_UNSPACED_SCRIPTS}]|[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED_SCRIPTS}]]+", regex.VERSION1
)
_PUNCTUATION = regex.compile(r"[\p{P}\p{S}]")


def compute_token_f1(reply: str, reference: str) -> float:
    """Return the F1 score of SQuAD (Rajpurkar et al., 2016), extended to every script."""
    reply_tokens = _count_content_tokens(reply)
    reference_tokens = _count_content_tokens(reference)
    if not reference_tokens:  # as for "A" or "?", which consist of ignored characters
        return float(
            _normalize_case(reply).strip(" .\n") == _normalize_case(reference).strip(" .\n")
        )
    shared_count = (reply_tokens & reference_tokens).total()
    return 2 * shared_count / (reply_tokens.total() + reference_tokens.total())


def create_rouge_metric(variant: str) -> Metric:
    """Return the F-measure of the ROUGE `variant`, without stemming."""
    module = import_extra("rouge_score.rouge_scorer", _EXTRA)
    if variant == "rougeL":
        return _compute_rouge_l
    # The library's tokenizer gives the same tokens for ASCII, but discards all other letters.
    scorer = module.RougeScorer([variant], tokenizer=SimpleNamespace(tokenize=_split_tokens))
    return lambda reply, reference: float(scorer.score(reference, reply)[variant].fmeasure)


def create_chrf_metric() -> Metric:
    """Return sacreBLEU's sentence-level chrF, with its default parameters."""
    chrf = import_extra("sacrebleu.metrics", _EXTRA).CHRF()
    return lambda reply, reference: chrf.sentence_score(reply, [reference]).score / _MAX_CHRF


def _compute_rouge_l(reply: str, reference: str) -> float:
    """Return the F-measure of the longest common subsequence (LCS) of tokens.

    rouge-score fills a table with a cell for each pair of tokens. This bit-parallel algorithm
    (Crochemore et al., 2001) keeps one row as an integer, whose zero bits count the LCS.
    """
    reply_tokens = _split_tokens(reply)
    reference_tokens = _split_tokens(reference)
    if not reference_tokens:
        return 0.0
    position_masks: Counter[str] = Counter()
    for index, token in enumerate(reference_tokens):
        position_masks[token] |= 1 << index
    all_positions = (1 << len(reference_tokens)) - 1
    row = all_positions
    for token in reply_tokens:
        matches = row & position_masks[token]
        row = ((row + matches) | (row - matches)) & all_positions
    subsequence_length = len(reference_tokens) - row.bit_count()
    return 2 * subsequence_length / (len(reply_tokens) + len(reference_tokens))


def _normalize_case(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower()


def _split_tokens(text: str) -> list[str]:
    return _TOKEN.findall(_normalize_case(text))


def _count_content_tokens(text: str) -> Counter[str]:
    tokens = _split_tokens(_PUNCTUATION.sub("", text))
    return Counter(token for token in tokens if token not in _ARTICLES)

"""Case-insensitive substring search in gigabytes of text."""

import os
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from mmap import ACCESS_READ, mmap

import numpy as np
from numpy.typing import NDArray

from harness.errors import InputError

MAX_SEARCH_LENGTH = 1000
# A comparison reads past the last document. A character has up to 6 bytes after case folding.
_PADDING_SIZE = 6 * MAX_SEARCH_LENGTH
_SEPARATOR = b"\xff"  # never part of UTF-8, so no match spans two documents
_BLOCK_SIZE = 2**21
_SAMPLING_STRIDE = 1021
_MAX_CANDIDATE_SHARE = 0.004
_THREAD_COUNT = min(os.process_cpu_count() or 1, 4)


class TextIndex:
    """The case-folded text of documents, in a memory-mapped temporary file that has no name."""

    def __init__(self, documents: Iterable[str]) -> None:
        try:
            with tempfile.TemporaryFile(buffering=_BLOCK_SIZE) as stream:
                sizes = [stream.write(_encode_text(text) + _SEPARATOR) for text in documents]
                stream.write(_SEPARATOR * _PADDING_SIZE)
                stream.flush()
                self._bytes = np.frombuffer(mmap(stream.fileno(), 0, access=ACCESS_READ), np.uint8)
        except OSError as error:
            raise InputError(
                f"cannot write the search index to {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to another directory"
            ) from None
        self._offsets_by_block = _split_into_blocks(np.cumsum([0, *sizes]))
        self._byte_counts = np.bincount(self._bytes[::_SAMPLING_STRIDE], minlength=256)

    def find_text(self, text: str) -> NDArray[np.bool]:
        """Return for each document whether it has `text` (1 to `MAX_SEARCH_LENGTH` long)."""
        pattern = _encode_text(text)
        byte_order = np.argsort(self._byte_counts[list(pattern)]).tolist()

        def search_block(offsets: NDArray[np.int64]) -> NDArray[np.bool]:
            block_size = offsets[-1] - offsets[0]
            is_match = _find_matches(self._bytes[offsets[0] :], block_size, pattern, byte_order)
            return np.logical_or.reduceat(is_match, offsets[:-1] - offsets[0])

        with ThreadPoolExecutor(_THREAD_COUNT) as executor:  # NumPy releases the GIL
            return np.concatenate(list(executor.map(search_block, self._offsets_by_block)))


def _encode_text(text: str) -> bytes:
    return text.casefold().encode(errors="replace")


def _split_into_blocks(offsets: NDArray[np.int64]) -> list[NDArray[np.int64]]:
    """Group the documents' offsets by block. Each group ends with the offset of the block's end."""
    _, first_indices = np.unique(offsets[:-1] // _BLOCK_SIZE, return_index=True)
    return [offsets[start : end + 1] for start, end in pairwise([*first_indices, len(offsets)])]


def _find_matches(
    data: NDArray[np.uint8], offset_count: int, pattern: bytes, byte_order: list[int]
) -> NDArray[np.bool]:
    """Return for the first `offset_count` offsets of `data` whether `pattern` starts there.

    One byte of `pattern` at a time is compared at all offsets, which NumPy does with SIMD
    instructions. Once few offsets are left, the whole pattern is compared at those.
    `byte_order` has the indices of the pattern's bytes, the rarest byte first.
    """
    comparisons = (data[index : index + offset_count] == pattern[index] for index in byte_order)
    is_match: NDArray[np.bool] = next(comparisons)
    for _ in byte_order[1:]:
        if np.count_nonzero(is_match) < offset_count * _MAX_CANDIDATE_SHARE:
            offsets = np.flatnonzero(is_match)
            windows = np.ndarray(offset_count, f"V{len(pattern)}", data, strides=(1,))
            is_match[offsets] = windows[offsets] == np.void(pattern)
            break
        is_match &= next(comparisons)
    return is_match

"""The search index, against Python's own substring test."""

import random
import tempfile

import pytest

from harness.errors import InputError
from harness.viewer import text_index
from harness.viewer.text_index import MAX_SEARCH_LENGTH, TextIndex

ALPHABET = "aaaaaaAbb \0çÇß東"


def draw_text(generator, max_length):
    return "".join(generator.choices(ALPHABET, k=generator.randint(0, max_length)))


@pytest.mark.parametrize("block_size", [64, 4096])
def test_results_equal_those_of_the_in_operator(monkeypatch, block_size):
    monkeypatch.setattr(text_index, "_BLOCK_SIZE", block_size)
    generator = random.Random(block_size)
    documents = [draw_text(generator, 100) for _ in range(60)]
    index = TextIndex(documents)
    searches = [draw_text(generator, 6) for _ in range(40)]
    searches += [documents[0], documents[-1], documents[1][-3:] + documents[2][:3]]
    for text in filter(None, [*searches, "ΐ" * MAX_SEARCH_LENGTH]):
        expected = [text.casefold() in document.casefold() for document in documents]
        assert index.find_text(text).tolist() == expected, text


def test_unwritable_temporary_directory_is_an_input_error(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with pytest.raises(InputError, match="Set TMPDIR"):
        TextIndex(["text"])

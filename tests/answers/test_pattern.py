import pytest
from reading import read_reply

import harness


def test_the_last_match_is_read():
    assert read_reply("n=1, n=1,200; 5", 1200, pattern=r"n=([\d,]+)") == ("1200", 1)


def test_a_reply_without_a_match_casts_no_vote():
    assert read_reply("5", 5, pattern=r"n=(\d+)")[0] is None


def test_an_invalid_pattern_is_an_input_error():
    with pytest.raises(harness.InputError, match="pattern"):
        read_reply("5", 5, pattern="(")

"""The number formats that all output shares."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.rendering import formatting


@pytest.mark.parametrize(
    ("format_value", "value", "expected"),
    [
        (formatting.format_proportion, 53 / 60, "88.3%"),
        (formatting.format_proportion, 0, "0.0%"),
        (formatting.format_proportion, 0.0001, "<0.1%"),
        (formatting.format_proportion, 0.9999, ">99.9%"),
        (formatting.format_proportion, 1, "100.0%"),
        (formatting.format_proportion, None, "-"),
        (formatting.format_interval, (0.7782, 0.9423), "77.8% to 94.2%"),
        (formatting.format_difference, 0.012, "+1.2 points"),
        (formatting.format_difference, -0.0002, "-0.02 points"),
        (formatting.format_difference, -1e-12, "0.0 points"),
        (formatting.format_difference_interval, (-0.004, 0.028), "-0.4 to +2.8 points"),
        (formatting.format_points, -0.012, "1.2 points"),
        (formatting.format_count, 1378.4, "1,378"),
        (formatting.format_count, None, "unknown"),
        (formatting.format_cost, 1234.5, "$1,234.50"),
        (formatting.format_cost, 0.00001234, "$0.0000123"),
        (formatting.format_cost, -0.5, "-$0.500"),
        (formatting.format_cost, 0, "$0.00"),
        (formatting.format_cost, None, "unknown"),
        (formatting.format_duration, 0.0123, "12.3 ms"),
        (formatting.format_duration, 1.234, "1.23 s"),
        (formatting.format_score, 0.5, "50.0% correct"),
        (formatting.format_score, 0, "wrong"),
        (formatting.format_score, None, "unfinished"),
    ],
)
def test_number_format(format_value, value, expected):
    assert format_value(value) == expected


@given(st.floats(0, 1, exclude_min=True, exclude_max=True))
def test_rounding_never_gives_zero_or_a_perfect_score(proportion):
    assert formatting.format_proportion(proportion) not in ("0.0%", "100.0%")

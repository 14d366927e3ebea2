"""Draws a line chart as inline SVG with pygal."""

import re
from math import log2

import pygal
from pygal.style import Style

from harness.blocks import Chart
from harness.rendering.escaping import escape_control_characters

_WIDTH = 560
_BASE_HEIGHT = 300
_LEGEND_HEIGHT_PER_SERIES = 11
_SIGNIFICANT_DIGITS = 9
_MAX_MARKED_POINTS = 40
_MAX_LABELLED_INTEGERS = 12
_MAX_LABELLED_INTEGER = 99
_SERIES_COLORS = (
    "#3b82f6",
    "#e8710a",
    "#16a085",
    "#c061cb",
    "#d64550",
    "#8a8f98",
    "#b8a000",
    "#00b4d8",
    "#8c564b",
    "#f783ac",
    "#5f3dc4",
    "#74b816",
) * 2
# (minimum value, divisor, suffix)
_AXIS_UNITS = ((1e9, 1e9, "G"), (1e6, 1e6, "M"), (1e4, 1e3, "k"))
# A content security policy would block pygal's scripts and styles. The rest is its metadata.
_UNUSED_MARKUP = re.compile(
    r'<(script|style|desc)\b.*?</\1>|<title>Pygal</title>| style="[^"<]*"(?= class="tooltip">)',
    re.DOTALL,
)

# pygal's style sheet has fixed colours. This one inherits the page's light or dark scheme.
STYLE_SHEET = (
    ".pygal-chart{max-width:560px}"
    ".pygal-chart .background,.pygal-chart .tooltip{display:none}"
    ".pygal-chart text{fill:currentColor;stroke:none;font:13px system-ui,sans-serif}"
    ".pygal-chart .axis path{stroke:currentColor;opacity:.15}"
    ".pygal-chart .axis.x text,.pygal-chart .title{text-anchor:middle}"
    ".pygal-chart .axis.y text{text-anchor:end}"
    ".pygal-chart .series .line{fill:none;stroke-width:2}"
) + "".join(
    f".pygal-chart .color-{index}{{fill:{color};stroke:{color}}}"
    for index, color in enumerate(_SERIES_COLORS)
)


def render_svg_chart(chart: Chart) -> str:
    """Render `chart` as a `style` element and an `svg` element with no scripts."""
    transform = log2 if chart.logarithmic else float
    x_values = sorted({x for series in chart.lines.values() for x, _ in series})
    figure = pygal.XY(
        width=_WIDTH,
        height=_BASE_HEIGHT + _LEGEND_HEIGHT_PER_SERIES * len(chart.lines),
        margin=12,
        x_title=escape_control_characters(chart.x),
        style=Style(
            font_family="system-ui, sans-serif", label_font_size=13, major_label_font_size=13
        ),
        css=[],
        js=[],
        no_prefix=True,
        legend_at_bottom=True,
        legend_at_bottom_columns=2,
        truncate_legend=36,
        truncate_label=-1,
        show_x_guides=True,
        max_scale=6,
        dots_size=4 if len(x_values) < _MAX_MARKED_POINTS else 0,
        value_formatter=lambda accuracy: f"{accuracy:.1%}",
        x_value_formatter=_format_axis_value,
    )
    if chart.logarithmic or _is_short_integer_axis(x_values):
        figure.x_labels = [
            {"label": _format_axis_value(x), "value": transform(x)} for x in x_values
        ]
    for name, series in chart.lines.items():
        points = [(_round_coordinate(transform(x)), _round_coordinate(y)) for x, y in series]
        figure.add(escape_control_characters(name), points)
    svg = _UNUSED_MARKUP.sub("", figure.render(disable_xml_declaration=True))
    return f"<style>{STYLE_SHEET}</style>{svg}"


def _round_coordinate(value: float) -> float:
    """pygal loops forever on an axis whose values differ only by a floating-point error."""
    return float(f"{value:.{_SIGNIFICANT_DIGITS}g}")


def _is_short_integer_axis(values: list[float]) -> bool:
    if len(values) > _MAX_LABELLED_INTEGERS:
        return False
    return all(value.is_integer() and value <= _MAX_LABELLED_INTEGER for value in values)


def _format_axis_value(value: float) -> str:
    for minimum, divisor, suffix in _AXIS_UNITS:
        if value >= minimum:
            return f"{value / divisor:.3g}{suffix}"
    return f"{value:.4g}"

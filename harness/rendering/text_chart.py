"""Draws a line chart with ASCII characters."""

from collections.abc import Callable
from itertools import cycle, pairwise
from math import log

from harness.blocks import Chart

_PLOT_WIDTH = 61
_PLOT_HEIGHT = 13
_Y_LABEL_WIDTH = len("100.0%")
_SERIES_MARKERS = "ox+*#@%&=^~$"
_MARKER_SPACING = 3
_MIN_INTEGER_LABEL = 100


def render_text_chart(chart: Chart) -> str:
    """Render the title, the plot, the horizontal axis and the legend."""
    points = [point for series in chart.lines.values() for point in series]
    if not points:
        return chart.title
    x_values = sorted({x for x, _ in points})
    min_y = min(y for _, y in points)
    y_range = (max(y for _, y in points) - min_y) or 1.0
    y_step = y_range / (_PLOT_HEIGHT - 1)
    find_column = _build_x_scale(x_values, chart.logarithmic)

    grid = [[" "] * _PLOT_WIDTH for _ in range(_PLOT_HEIGHT)]
    legend_entries = []
    for marker, (name, series) in zip(cycle(_SERIES_MARKERS), chart.lines.items()):
        coordinates = [(find_column(x), (y - min_y) / y_step) for x, y in series]
        _draw_series(grid, coordinates, marker)
        legend_entries.append(f"{marker} {name}")

    lines = [chart.title]
    for row in reversed(range(_PLOT_HEIGHT)):
        y_label = f"{min_y + row * y_step:{_Y_LABEL_WIDTH}.1%}"
        lines.append(f"{y_label} |{''.join(grid[row]).rstrip()}")
    lines.append(f"{' ' * _Y_LABEL_WIDTH} +{'-' * _PLOT_WIDTH}")
    lines.append(f"{_render_x_labels(x_values, find_column)} {chart.x}")
    lines.append("   ".join(legend_entries))
    return "\n".join(lines)


def _build_x_scale(x_values: list[float], logarithmic: bool) -> Callable[[float], int]:
    """Return a function that maps an x value to a column index of the plot."""
    transform = log if logarithmic else float
    min_x = transform(x_values[0])
    x_range = (transform(x_values[-1]) - min_x) or 1.0
    return lambda x: round((transform(x) - min_x) / x_range * (_PLOT_WIDTH - 1))


def _draw_series(grid: list[list[str]], coordinates: list[tuple[int, float]], marker: str) -> None:
    """Mark each (column, row) of `coordinates`, and interpolate between consecutive ones."""
    for (start_column, start_row), (end_column, end_row) in pairwise(coordinates):
        for column in range(start_column, end_column, _MARKER_SPACING):
            fraction = (column - start_column) / (end_column - start_column)
            grid[round(start_row + (end_row - start_row) * fraction)][column] = marker
    for column, row in coordinates:
        grid[round(row)][column] = marker


def _render_x_labels(x_values: list[float], find_column: Callable[[float], int]) -> str:
    plot_offset = _Y_LABEL_WIDTH + len(" |")
    line = ""
    for x in x_values:
        start_column = plot_offset + find_column(x)
        if start_column > len(line):  # a label that would touch the previous one is omitted
            label = f"{x:.0f}" if abs(x) >= _MIN_INTEGER_LABEL else f"{x:.3g}"
            line = line.ljust(start_column) + label
    return line

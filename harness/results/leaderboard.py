"""A leaderboard: each candidate's mean accuracy over the tasks, with its cost and its rank."""

from collections.abc import Sequence

from harness.blocks import Block, Chart
from harness.rendering.formatting import (
    format_cost,
    format_count,
    format_duration,
    format_interval,
    format_proportion,
)
from harness.results.base import ResultModel, build_sparse_table

_MAX_CHARTED_CANDIDATES = 12


class TaskResult(ResultModel):
    """A candidate's result on one task, averaged over its seeds.

    Attributes:
        accuracy: The accuracy, or None if a run has none yet.
        interval: The 95% confidence interval of `accuracy`.
        items: The number of finished items that the accuracy is based on.
        cost_usd: The cost of one run.
        tokens: The total tokens of one run.
        latency_seconds: The median duration of a call, or None if the replies were simulated.
        runs: The paths of the run files.
    """

    accuracy: float | None
    interval: tuple[float, float] | None
    items: int
    cost_usd: float | None
    tokens: float | None
    latency_seconds: float | None
    runs: list[str]


class LeaderboardEntry(ResultModel):
    """One candidate: a model with its task parameters, at one n.

    Attributes:
        model: The model's name, as it was given.
        variant: The label of the model and the parameters.
        n: The number of samples per item.
        accuracy: The mean over the tasks, each with the same weight, or None if one lacks it.
        interval: The 95% confidence interval of `accuracy`.
        rank: The best and the worst rank that paired tests do not rule out, or None without an
            accuracy or with more than 50 candidates.
        cost_usd: The sum of the tasks' costs.
        tokens: The sum of the tasks' tokens.
        latency_seconds: The mean of the tasks' latencies.
        frontier: Whether it is more accurate than every cheaper candidate on the same items.
        tasks: The result on each task, by the task's name.
    """

    model: str | None
    variant: str
    n: int
    accuracy: float | None
    interval: tuple[float, float] | None
    rank: tuple[int, int] | None = None
    cost_usd: float | None
    tokens: float | None
    latency_seconds: float | None
    frontier: bool = False
    tasks: dict[str, TaskResult]


def describe_leaderboard(entries: Sequence[LeaderboardEntry]) -> list[Block]:
    """Return the table of candidates by tasks, and the chart of accuracy against cost."""
    labels = [_format_label(entry, entries) for entry in entries]
    tasks = list(dict.fromkeys(task for entry in entries for task in entry.tasks))
    item_counts = {(task, each.items) for entry in entries for task, each in entry.tasks.items()}
    has_equal_item_counts = len(item_counts) == len(tasks)
    records = [
        {
            "rank": _format_rank(entry.rank),
            "candidate": label,
            "accuracy": format_proportion(entry.accuracy),
            "95% interval": format_interval(entry.interval),
            **{f"on {task}": _format_task(entry, task) for task in tasks if len(tasks) > 1},
            "items": None if has_equal_item_counts else _format_item_count(entry),
            **_format_usage(entry),
            "best value": "yes" if entry.frontier else None,
        }
        for label, entry in zip(labels, entries, strict=True)
    ]
    title = "Leaderboard. A range of ranks means that these items do not decide the order."
    blocks: list[Block] = [build_sparse_table(title, records)]
    if has_equal_item_counts and (chart := _build_chart(dict(zip(labels, entries, strict=True)))):
        blocks.append(chart)
    return blocks


def _format_label(entry: LeaderboardEntry, entries: Sequence[LeaderboardEntry]) -> str:
    label = entry.variant or entry.model or ""
    if not label or any(other.n != entry.n for other in entries):
        return f"{label} n={entry.n}".lstrip()
    return label


def _format_rank(rank: tuple[int, int] | None) -> str | None:
    if rank is None:
        return None
    best, worst = rank
    return str(best) if best == worst else f"{best}-{worst}"


def _format_task(entry: LeaderboardEntry, task: str) -> str:
    return format_proportion(entry.tasks[task].accuracy if task in entry.tasks else None)


def _format_item_count(entry: LeaderboardEntry) -> str:
    return format_count(sum(result.items for result in entry.tasks.values()))


def _format_usage(entry: LeaderboardEntry) -> dict[str, str | None]:
    """Format the cost, the tokens if the cost is unknown, and the latency."""
    shows_tokens = entry.cost_usd is None and entry.tokens is not None
    latency = entry.latency_seconds
    return {
        "cost": None if entry.cost_usd is None else format_cost(entry.cost_usd),
        "tokens": format_count(entry.tokens) if shows_tokens else None,
        "latency": None if latency is None else format_duration(latency),
    }


def _build_chart(entries_by_label: dict[str, LeaderboardEntry]) -> Chart | None:
    """Chart the best candidates against dollars if all their costs are known, or else tokens."""
    scored = [
        (label, each) for label, each in entries_by_label.items() if each.accuracy is not None
    ]
    is_priced = all(entry.cost_usd is not None for _, entry in scored)
    lines = {}
    for label, entry in scored[:_MAX_CHARTED_CANDIDATES]:
        cost = entry.cost_usd if is_priced else entry.tokens
        if cost is not None and entry.accuracy is not None:
            lines[label] = [(cost, entry.accuracy)]
    if len({cost for [(cost, _)] in lines.values()}) < 2:
        return None
    x_label = "cost in US dollars" if is_priced else "tokens"
    return Chart(title="Accuracy against cost", x=x_label, lines=lines)

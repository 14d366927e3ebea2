"""Times each feature at a typical size and at ten times that size, by command line and by API.

Times are CPU seconds. The API is called in this process after a warm-up, so its growth shows how
the work scales: 10x is linear. Only the command's time includes start-up, and the worker processes
of `answer: math` and `answer: code`. Peak memory is the command's.
"""

import argparse
import contextlib
import cProfile
import csv
import io
import json
import pstats
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import openpyxl
import pyarrow
import pyarrow.parquet
from process import measure_command, print_table_header, print_table_row
from server import mock_server

import harness

TYPICAL_SIZE = 500
SIZE_FACTOR = 10
WARM_UP_SIZE_DIVISOR = 5
PROFILE_LINE_COUNT = 40
FLAGS_BY_KEYWORD = {"n": "-n", "params": "-p", "options": "-b"}

REASONING = "First I read the question. Then I add the 2 numbers and check the result. " * 5
# In these texts, INDEX stands for the row's index.
GOLDS_AND_ANSWERS_BY_KIND = {
    "number": ("INDEX", "Answer: INDEX"),
    "label": ("yes", "Answer: yes"),
    "choice": ("B", "Answer: (B)"),
    "text": ("city INDEX", "Answer: City INDEX."),
    "math": (r"\frac{INDEX}{2}", r"\boxed{INDEX/2}"),
    "json": ('{"total": INDEX}', '{"total": INDEX}'),
}
# Worst cases for the answer readers: prose, markers, digits, one word and spaces.
FRAGMENTS = (
    "So we add 12, (B) and **check** {it}, $x^2$. ",
    r"Answer: \boxed{ [ {",
    "1,1 1.",
    "a",
    " ",
)
LONG_REPLY_LENGTH = 100_000
SCHEMA = {
    "type": "object",
    "properties": {"total": {"type": "integer"}},
    "required": ["total"],
    "additionalProperties": False,
}
SCORERS = {
    "cites": {"type": "regex", "pattern": r"\d+"},
    "mentions": {"type": "contains", "value": "{{ answer }}"},
    "short": {"type": "expression", "value": "reply | wordcount <= 50"},
    "valid": {"type": "json_schema", "schema": SCHEMA},
}
SYMBOLIC_KEYS = {"answer": "math", "gold": "x + INDEX", "replies": [r"\boxed{INDEX + x}"]}
TOOL_CALL_KEYS = {"answer": "tool_call", "tools": [{"name": "add", "parameters": SCHEMA}]}
JUDGE_KEYS = {"answer": "judge", "judge": {"rubric": "The reply says {{ answer }}."}}
CODE_KEYS = {"answer": "code", "tests": "assert get_total() == {{ answer }}"}
JUDGE_SOURCE = "async def judge_reply(prompt):\n    return 'VERDICT: {verdict}'\n"


class Call(NamedTuple):
    """A call of `harness.VERB(*arguments, **keywords)`, and of the equivalent command."""

    verb: str
    arguments: list
    keywords: dict
    command_flags: tuple = ()  # flags that have no keyword


class Feature(NamedTuple):
    """`prepare(size)` writes the input files to the working directory, and returns the call."""

    name: str
    prepare: Callable[[int], Call]
    size: int = TYPICAL_SIZE
    server_options: dict | None = None  # if set, the call goes to a mock server


def write_table(path, rows):
    """Write a list of dicts in the format that the suffix of `path` names."""
    cell_rows = [list(rows[0]), *(list(row.values()) for row in rows)]
    match path.suffix:
        case ".csv":
            with path.open("w", newline="") as file:
                csv.writer(file).writerows(cell_rows)
        case ".xlsx":
            workbook = openpyxl.Workbook(write_only=True)
            sheet = workbook.create_sheet()
            for cells in cell_rows:
                sheet.append(cells)
            workbook.save(path)
        case ".parquet":
            pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
        case ".json":
            path.write_text(json.dumps(rows))
        case ".jsonl":
            path.write_text("\n".join(map(json.dumps, rows)))


def prepare_task(size, gold="INDEX", data="data.csv", **task_keys):
    rows = [
        {"question": f"What is {index} plus 0?", "answer": gold.replace("INDEX", str(index))}
        for index in range(size)
    ]
    write_table(Path(data), rows)
    task = {"data": data, "prompt": "Q: {{ question }}", "gold": "{{ answer }}", "answer": "number"}
    Path("task.yaml").write_text(json.dumps(task | task_keys))
    return Call("run", ["task.yaml"], {})


def prepare_replay(size, replies=("Answer: INDEX",), column="text", **task_keys):
    """Prepare a task whose items get each of `replies` in turn."""
    rows = [
        {"id": index, column: replies[index % len(replies)].replace("INDEX", str(index))}
        for index in range(size)
    ]
    write_table(Path("replies.jsonl"), rows)
    keywords = {"backend": "replay", "options": {"file": "replies.jsonl"}}
    return prepare_task(size, **task_keys)._replace(keywords=keywords)


def prepare_init(size):
    prepare_task(size)
    return Call("init", ["data.csv"], {"out": "runs/task.yaml"})


def prepare_conversations(size):
    call = prepare_replay(size)
    roles = ("system", "user", "assistant", "user", "assistant")
    rows = [
        {"messages": [{"role": role, "content": str(index)} for role in roles]}
        for index in range(size)
    ]
    write_table(Path("chats.jsonl"), rows)
    Path("task.yaml").write_text("data: chats.jsonl\nmessages: messages\nanswer: number")
    return call


def prepare_dry_run(size):
    return prepare_replay(size)._replace(verb="dry_run")


def prepare_tool_loop(size):
    shutil.copy(Path(__file__).parent / "peers" / "tools.py", "tools.py")
    return prepare_task(size, tools="tools.py")


def prepare_streaming(size):
    return prepare_task(size)._replace(keywords={"stream": True})


def prepare_judge(size):
    Path("judge.py").write_text(JUDGE_SOURCE.format(verdict="PASS"))
    call = prepare_replay(size, **JUDGE_KEYS)
    call.keywords["judge"] = {"backend": "judge.py:judge_reply"}
    return call


def prepare_calibration(size):
    execute_call(prepare_judge(size), out="base.db")
    rows = [{"id": index, "label": int(index % 3 > 0)} for index in range(0, size, 5)]
    write_table(Path("labels.csv"), rows)
    return Call("calibrate", ["base.db"], {"labels": "labels.csv"})


def prepare_pairwise(size):
    execute_call(prepare_replay(size), out="base.db")
    execute_call(prepare_replay(size, [REASONING]), out="new.db")
    Path("judge.py").write_text(JUDGE_SOURCE.format(verdict="A"))
    keywords = {"rubric": "The clearer reply is better.", "backend": "judge.py:judge_reply"}
    return Call("pairwise", ["base.db", "new.db"], keywords)


def prepare_tariff(size, verb="run", **keywords):
    """Prepare a call on the simulator, and the runs that `keywords` name."""
    create_runs(size, keywords.values())
    return Call(verb, ["tariff"], {"params": {"items": size}, **keywords})


def prepare_reading(size, verb, runs=("base.db",), flags=(), **keywords):
    create_runs(size, runs)
    return Call(verb, list(runs), keywords, flags)


def create_runs(size, names):
    if "base.db" in names:
        execute_call(prepare_tariff(size), out="base.db")
    if "new.db" in names:
        execute_call(prepare_tariff(size, n=3), out="new.db")
    if "sweep" in names:
        execute_call(prepare_tariff(size, "sweep", n="1,3"), out="sweep")


def list_answer_features():
    long_texts = [fragment * (LONG_REPLY_LENGTH // len(fragment)) for fragment in FRAGMENTS]
    for kind, (gold, answer) in GOLDS_AND_ANSWERS_BY_KIND.items():
        prepare = partial(prepare_replay, gold=gold, answer=kind)
        yield Feature(f"answer: {kind}", partial(prepare, replies=[REASONING + answer]))
        long_replies = [text + gold for text in long_texts]
        prepare_long = partial(prepare, replies=long_replies)
        yield Feature(f"answer: {kind}, 100 KB replies", prepare_long, len(long_replies))


def list_features():
    tool_calls = '[{"name": "add", "arguments": {"total": INDEX}}]'
    prepare_tool_calls = partial(
        prepare_replay, replies=[tool_calls], column="tool_calls", gold=tool_calls, **TOOL_CALL_KEYS
    )
    prepare_structured_output = partial(
        prepare_task, gold='{"total": INDEX}', answer="json", schema=SCHEMA, structured_output=True
    )
    json_choice = {"finish_reason": "stop", "message": {"content": '{"total": 7}'}}
    json_server = {"fixed_response": (200, {"choices": [json_choice]})}
    program = "def get_total():\n    return INDEX"
    both_runs = ("base.db", "new.db")
    export = partial(prepare_reading, verb="export")
    return [
        *(
            Feature(f"data: {suffix}", partial(prepare_replay, data=f"data.{suffix}"))
            for suffix in ("csv", "jsonl", "json", "xlsx", "parquet")
        ),
        Feature("data: conversations", prepare_conversations),
        Feature("init", prepare_init),
        *list_answer_features(),
        Feature("answer: math, symbolic", partial(prepare_replay, **SYMBOLIC_KEYS), 100),
        Feature("answer: tool_call", prepare_tool_calls),
        Feature("answer: code", partial(prepare_replay, replies=[program], **CODE_KEYS), 50),
        Feature("scorers", partial(prepare_replay, scorers=SCORERS)),
        Feature("judge", prepare_judge),
        Feature("calibrate", prepare_calibration),
        Feature("pairwise", prepare_pairwise),
        Feature("HTTP calls", prepare_task, server_options={}),
        Feature("streaming", prepare_streaming, server_options={"padding": 100}),
        Feature("structured output", prepare_structured_output, server_options=json_server),
        Feature("tool loop, 3 steps", prepare_tool_loop, 200, {"tool_call_count": 2}),
        *(
            Feature(f"-n 9 --stop {rule}", partial(prepare_tariff, n=9, stop=rule), 200)
            for rule in ("never", "decided", "adaptive")
        ),
        Feature("--dry-run", prepare_dry_run),
        Feature("--reuse", partial(prepare_tariff, reuse="base.db")),
        Feature("--only-wrong", partial(prepare_tariff, only_wrong="base.db")),
        Feature("--against", partial(prepare_tariff, against="base.db", seed=1)),
        Feature("--precision", partial(prepare_tariff, precision=0.01)),
        Feature("sweep", partial(prepare_tariff, verb="sweep", n="1,3", repeats=2), 200),
        Feature("sweep --race", partial(prepare_tariff, verb="sweep", n="1,3,5", race=True)),
        Feature("leaderboard", partial(prepare_reading, verb="show", runs=["sweep"])),
        Feature("compare", partial(prepare_reading, verb="compare", runs=both_runs)),
        Feature("resume", partial(prepare_reading, verb="resume")),
        Feature("rescore", partial(prepare_reading, verb="rescore")),
        Feature("export", export),
        Feature("export --csv", partial(export, flags=["--csv"])),
        Feature("export --junit", partial(export, flags=["--junit"])),
        Feature("export --full", partial(export, detail="full")),
        Feature("report", partial(prepare_reading, verb="report", runs=both_runs, out="a.html")),
    ]


def build_flags(keywords, prefix=""):
    for keyword, value in keywords.items():
        flag = FLAGS_BY_KEYWORD.get(keyword, f"--{prefix}{keyword}".replace("_", "-"))
        if keyword == "judge":
            yield from build_flags(value, "judge-")
        elif keyword == "detail":
            yield f"--{value}"
        elif isinstance(value, dict):
            yield from (f"{flag}{key}={entry}" for key, entry in value.items())
        else:
            yield from [flag] if value is True else [flag, value]


def build_command(call):
    words = ["run", "--dry-run"] if call.verb == "dry_run" else [call.verb]
    flags = [*build_flags(call.keywords), *call.command_flags]
    return [sys.executable, "-m", "harness", *words, *call.arguments, *flags]


def execute_call(call, **keywords):
    with contextlib.redirect_stderr(io.StringIO()):
        result = getattr(harness, call.verb)(*call.arguments, **call.keywords, **keywords)
    if isinstance(result, Iterator):
        list(result)


@contextlib.contextmanager
def prepare_call(feature, size):
    """Yield the feature's call, in a temporary working directory and with its server running."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.chdir(stack.enter_context(tempfile.TemporaryDirectory())))
        call = feature.prepare(size)
        if feature.server_options is not None:
            server = stack.enter_context(mock_server(**feature.server_options))
            call.keywords.update(server.settings)
        yield call


def measure_feature(feature, size):
    """Return the command's measurement, and the CPU time of the API call."""
    with prepare_call(feature, size) as call:
        command_measurement = measure_command(build_command(call), Path.cwd())
        shutil.rmtree("runs", ignore_errors=True)
        start_seconds = time.process_time()
        execute_call(call)
        return command_measurement, time.process_time() - start_seconds


def print_measurements(feature):
    command, api_seconds = measure_feature(feature, feature.size)
    large_command, large_api_seconds = measure_feature(feature, feature.size * SIZE_FACTOR)
    times = (command.cpu_seconds, api_seconds, large_command.cpu_seconds, large_api_seconds)
    print_table_row(
        feature.name,
        f"{feature.size:,}",
        *(f"{seconds:.2f} s" for seconds in times),
        f"{large_api_seconds / api_seconds:.1f}x",
        f"{large_command.megabytes:,.0f} MB",
    )


def print_profile(feature):
    with prepare_call(feature, feature.size * SIZE_FACTOR) as call, cProfile.Profile() as profile:
        execute_call(call)
    print(feature.name)
    pstats.Stats(profile).strip_dirs().sort_stats("cumulative").print_stats(PROFILE_LINE_COUNT)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--feature", action="append", metavar="TEXT", help="run the features whose name has TEXT"
    )
    parser.add_argument("--profile", action="store_true", help="profile the API at the larger size")
    arguments = parser.parse_args()
    if not arguments.profile:
        titles = ("command", "API", "10x: command", "10x: API", "API growth", "10x: peak memory")
        print_table_header("feature", "items", *titles)
    for feature in list_features():
        if any(text in feature.name for text in arguments.feature or [""]):
            with prepare_call(feature, feature.size // WARM_UP_SIZE_DIVISOR) as call:
                execute_call(call)
            (print_profile if arguments.profile else print_measurements)(feature)


if __name__ == "__main__":
    main()

"""Programs written from the docs and examples of version 0.1.0 keep working.

`fixtures/released/` holds that version's documented examples, its `examples/` directory and the
fields of its public models.
"""

import inspect
import re
import shlex
import shutil
import subprocess
import sys
import typing
from pathlib import Path

import pytest
import respx
from helpers import build_completion, build_message, write_file
from markdown_runner import check_arguments, run_page
from pydantic import BaseModel

import harness
from harness.testing import ScriptedBackend

RELEASED_DIRECTORY = Path(__file__).parent / "fixtures/released"
USAGE_SECTIONS = (RELEASED_DIRECTORY / "usage.md").read_text().split("\n## ")[1:]
GSM8K_FILE = b'{"question": "What is 1 plus 2?", "answer": "#### 3"}'
NEVER_MATCHING_PATTERN = re.compile("(?!)")

PUBLIC_NAMES = """
    run resume rescore sweep dry_run show show_item export compare report init available
    Task Item Outcome Ask Findings Prompt Block Table Chart NumberReader LabelReader read_table Row
    Backend BatchBackend Request Reply Message Usage Limits Allowance
    BackendError RateLimited Transient Unreachable Refused Rejected Adjusted Fatal
    InputError Interrupted Summary Sweep Comparison Estimate
"""
ENDPOINT_FLAGS = """
    --backend openai --model m --base-url http://127.0.0.1/v1 --api-key-env KEY --system s
    --temperature 1 --max-tokens 9 --reasoning-effort low --extra-body {} --header a:b --option a=b
    --timeout 9 --transport aiohttp --concurrency 2 --rpm 9 --tpm 9 --price 1,2
"""
JUDGE_FLAGS = ENDPOINT_FLAGS.replace("--", "--judge-")
BUDGET_FLAGS = "--max-calls 9 --max-tokens-total 9 --max-cost 1"
RAY_FLAGS = "--ray auto --ray-actors 2 --ray-cpus 1 --ray-gpus 1"
SAMPLING_FLAGS = "-n 3 --limit 9 --stop adaptive --confidence 0.9 --retries 1"
RUN_FLAGS = (
    f"{SAMPLING_FLAGS} {ENDPOINT_FLAGS} {JUDGE_FLAGS} {BUDGET_FLAGS} {RAY_FLAGS} "
    "-p a=b --param c=d -b e=f --batch --dry-run --out out --json --fail-under 0.5"
)
SUMMARY_FLAGS = "--json --full --margin 0.02"


@pytest.fixture
def mock_services(monkeypatch):
    """Mock both vendors' APIs and the GSM8K download. Any other request fails."""
    monkeypatch.setenv("OPENAI_API_KEY", "mock-openai-key")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "mock-anthropic-key")
    # A mocked HTTP response would not have the benchmark's hash.
    monkeypatch.setattr("harness.tables.download.download_bytes", lambda *arguments: GSM8K_FILE)
    with respx.mock(assert_all_called=False) as router:
        router.post(path="/v1/chat/completions").respond(json=build_completion("Answer: 3"))
        router.post(path="/v1/messages").respond(json=build_message("VERDICT: 4"))
        yield


def has_field(annotation, names):
    """Return whether a pydantic model in `annotation` has the nested field at the path `names`."""
    if not names:
        return True
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        field = annotation.model_fields.get(names[0])
        return field is not None and has_field(field.annotation, names[1:])
    return any(has_field(argument, names) for argument in typing.get_args(annotation))


@pytest.mark.usefixtures("mock_services")
@pytest.mark.parametrize("section", USAGE_SECTIONS, ids=lambda section: section.split()[0])
def test_documented_examples_run(section, capsys):
    shutil.copytree(RELEASED_DIRECTORY / "examples", "examples")
    run_page(section, capsys, skip_pattern=NEVER_MATCHING_PATTERN)


def test_example_plugin_passes_its_tests():
    plugin_directory = Path(shutil.copytree(RELEASED_DIRECTORY / "examples/plugin", "plugin"))
    # The metadata that installing the plug-in would create.
    metadata_directory = plugin_directory / "harness_example_plugin-0.1.0.dist-info"
    write_file(metadata_directory / "METADATA", "Name: harness-example-plugin\nVersion: 0.1.0\n")
    write_file(
        metadata_directory / "entry_points.txt",
        "[harness.tasks]\nchecked-sums = harness_example.task:CheckedSums\n"
        "[harness.backends]\nacme = harness_example.backend:Acme\n",
    )

    command = [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload"]
    process = subprocess.run(command, cwd=plugin_directory, capture_output=True, text=True)

    assert process.returncode == 0, process.stdout + process.stderr


@pytest.mark.parametrize("name", PUBLIC_NAMES.split())
def test_public_name_is_exported(name):
    assert name in harness.__all__
    assert not inspect.ismodule(getattr(harness, name))


def test_public_models_keep_their_fields():
    missing_paths = []
    for path in (RELEASED_DIRECTORY / "fields.txt").read_text().split():
        model_name, *field_names = path.split(".")
        if not has_field(getattr(harness, model_name), field_names):
            missing_paths.append(path)

    assert missing_paths == []


def test_positional_fields_keep_their_order():
    item = harness.Item("id", "prompt", "gold", {"key": 1}, "group", ["other"], ["choice"])
    vote, score = harness.Outcome("vote", 0.5)
    limits = harness.Limits(3, harness.Allowance(10, 4, 2))

    assert [item.id, item.prompt, item.gold, item.group] == ["id", "prompt", "gold", "group"]
    assert [item.fields, item.other_golds, item.choices] == [{"key": 1}, ["other"], ["choice"]]
    assert [vote, score] == ["vote", 0.5]
    assert limits.retry_after == 3
    assert [limits.requests.limit, limits.requests.remaining, limits.requests.full_in] == [10, 4, 2]


@pytest.mark.parametrize(
    "command",
    [
        pytest.param(f"run task {RUN_FLAGS} {SUMMARY_FLAGS} --seed 1", id="run"),
        pytest.param(f"sweep task {RUN_FLAGS} --seeds 1,9 --repeats 2 --independent", id="sweep"),
        pytest.param(
            f"resume run.db {SAMPLING_FLAGS} {BUDGET_FLAGS} {SUMMARY_FLAGS} --task moved.yaml "
            "--base-url http://127.0.0.1/v1 --api-key-env KEY --header a:b --concurrency 2 "
            "--price 1,2 --fail-under 0.5",
            id="resume",
        ),
        pytest.param(
            f"rescore run.db {JUDGE_FLAGS} {SUMMARY_FLAGS} -p a=b --task moved.yaml", id="rescore"
        ),
        f"show run.db --item 1 {SUMMARY_FLAGS}",
        "export run.db --csv --brief",
        "export run.db --full",
        "compare a.db b.db --fail-if-worse 0.02 --json --full",
        "report a.db b.db --out report.html",
        "init data.xlsx --out task.yaml --sheet Sheet1",
        "list --json",
    ],
)
def test_documented_flags_are_accepted(command):
    check_arguments(shlex.split(command))


def test_python_functions_accept_their_documented_keywords():
    write_file("data.csv", "question,answer\n1+2?,3\n2+2?,4\n")
    backend = ScriptedBackend({"1+2": "3", "2+2": "5"})
    sweep_settings = {"n": [1, 3], "vary": {"items": [2, 4]}, "seeds": [1, 100]}

    task_path = harness.init("data.csv", out="task.yaml", sheet=None)
    first_summary = harness.run(task_path, backend=backend, out="runs/run.db", progress=False)
    run_path = first_summary.run

    assert harness.resume(run_path, backend=backend, n=3).calls == 6
    assert harness.rescore(run_path, params={"gold": "5"}).changed
    assert harness.show(run_path, margin=0.02).accuracy == 0.5
    assert harness.show_item(run_path, item="0")["votes"] == ["3"] * 3
    assert len(list(harness.export(run_path, detail="brief"))) == 2
    assert harness.compare(base=run_path, new=run_path, fail_if_worse=None).difference == 0
    assert harness.report(run_path, out="report.html").exists()
    assert set(harness.available("runs")) >= {"tasks", "backends", "runs"}
    assert harness.dry_run("tariff", sweep=True, **sweep_settings).calls[0] == 36
    assert len(harness.sweep("tariff", out="sweep", **sweep_settings).points) == 4


@pytest.mark.usefixtures("mock_services")
def test_python_settings_accept_dicts():
    write_file("data.csv", "question\nSay hello.\n")
    write_file("task.yaml", "data: data.csv\nprompt: '{{ question }}'\njudge: {rubric: Polite.}")

    sweep = harness.sweep(
        "task.yaml",
        backend="openai",
        models=["small", "large"],
        prices=["1,2", "3,4"],
        params={"judge.scale": 4},
        headers={"x-team": "evals"},
        extra_body={"top_p": 0.9},
        judge={"backend": "anthropic", "model": "big"},
    )

    assert [summary.accuracy for summary in sweep.runs] == [1, 1]

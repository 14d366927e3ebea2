"""Argument parsing, help texts and usage errors."""

import re
import subprocess
import sys
from importlib.metadata import version

import pytest
from helpers import write_file

from harness.cli.commands import COMMAND_SUMMARIES
from harness.cli.flags import build_keywords
from harness.cli.parser import build_parser

# The setting flags of version 0.1.0, which `run`, `sweep`, `resume` and `rescore` all accepted.
RELEASED_BACKEND_FLAGS = """
    --backend=b --model=m --base-url=u --api-key-env=KEY --system=s --temperature=1 --max-tokens=1
    --reasoning-effort=low --extra-body={} --header=a:b --option=a=b --timeout=1 --transport=httpx
    --concurrency=1 --rpm=1 --tpm=1 --price=1,2
"""
RELEASED_RUN_FLAGS = """
    -n 1 --seed=1 --limit=1 --stop=never --confidence=0.9 --retries=1 -p a=b --param=c=d -b e=f
    --max-calls=1 --max-tokens-total=1 --max-cost=1 --batch --ray=auto --ray-actors=1 --ray-cpus=1
    --ray-gpus=1 --json --fail-under=0.5
"""


def parse_arguments(argv):
    arguments = vars(build_parser(argv[0]).parse_args(argv))
    del arguments["execute_command"]
    return arguments


def get_listed_flags(cli, command):
    return set(re.findall(r"^  (?:-\w, )?(-[\w-]+)", cli(f"{command} --help").out, re.MULTILINE))


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("run tarif", "Did you mean 'tariff'"),
        ("run tariff --backend simulater", "Did you mean 'simulator'"),
        ("run tariff -n 0", "argument -n: "),
        ("run tariff -n many", "'many'"),
        ("run tariff --temperature nan", "argument --temperature: "),
        ("run tariff --fail-under 90", "argument --fail-under: "),
        ("run tariff --price 1", "argument --price: "),
        ("run tariff -p items=-1", "items"),
        ("run tariff -p itms=3", "Did you mean 'items'"),
        ("run tariff -p items", "KEY=VALUE"),
        ("run tariff --batch", "batch API"),
        ("run tariff --judge-model m", "no judge"),
        ("run tariff --backend openai", "--model"),
        ("run tariff --backend openai --model m --base-url localhost:8000", "http://"),
        ('run tariff --backend openai --model m --extra-body {"n":3}', "set n"),
        ("run tariff --extra-body {", "JSON"),
        ("run missing.yaml", "missing.yaml"),
        ("run missing.py:Task", "missing.py"),
        ("run tariff --frobnicate", "--frobnicate"),
        ("run tariff --judge-max-tokens 0", "argument --judge-max-tokens: "),
        ("run tariff --max-missing 5", "argument --max-missing: "),
        ("run tariff --header Authorization", "NAME:VALUE"),
        ("run tariff --extra-body [1]", "extra_body"),
        ("run tariff notes", "unexpected argument 'notes'. See `harness run --help`"),
        ("sweep tariff -n 1,x", "argument -n: "),
        ("run", "TASK"),
        ("rnu tariff", "maybe you meant 'run'"),
        ("show missing.db", "missing.db"),
    ],
)
def test_usage_error_prints_one_line_and_creates_no_file(cli, tmp_path, command, expected_message):
    result = cli(command)
    result.assert_input_error(expected_message)
    assert result.out == ""
    assert result.err.count("\n") == 1
    assert not list(tmp_path.glob("runs/*"))


def test_value_of_an_unknown_flag_is_not_printed(cli):
    result = cli("run tariff --api-key sk-123")
    result.assert_input_error("--api-key")
    assert "sk-123" not in result.err


def test_help_and_version_import_no_slow_library():
    code = (
        "import sys; from harness.cli.main import main; "
        "main(['--help']); main(['--version']); print(*sys.modules)"
    )
    module_names = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pydantic", "asyncio", "httpx", "numpy", "rich"} & set(module_names)


def test_version(cli):
    assert cli("--version").out == f"harness {version('llm-vote-harness')}\n"


@pytest.mark.parametrize("command", COMMAND_SUMMARIES)
def test_every_command_has_help(cli, command):
    assert command in cli("--help").out
    result = cli(f"{command} --help")
    assert result.code == 0
    assert result.out.startswith(f"usage: harness {command} ")


@pytest.mark.parametrize(
    ("command", "expected_flags", "omitted_flags"),
    [
        ("run", "-n --seed --model --param --max-missing --dry-run", "--trust --seeds"),
        ("sweep", "-n --seeds --repeats --max-missing", "--trust --against"),
        ("resume", "-n --max-tokens --max-missing --trust", "--seed --model --temperature"),
        ("rescore", "--param --judge-model --trust", "-n --limit --model --ray"),
        ("compare", "--fail-if-worse --max-missing", "-n --fail-under"),
    ],
)
def test_help_lists_only_applicable_flags(cli, command, expected_flags, omitted_flags):
    listed_flags = get_listed_flags(cli, command)
    assert listed_flags >= set(expected_flags.split())
    assert listed_flags.isdisjoint(omitted_flags.split())


@pytest.mark.parametrize("command", ["run", "sweep", "resume", "rescore"])
def test_released_flags_are_still_parsed(command):
    judge_flags = RELEASED_BACKEND_FLAGS.replace("--", "--judge-")
    flags = f"{RELEASED_RUN_FLAGS} {RELEASED_BACKEND_FLAGS} {judge_flags}"
    keywords = build_keywords(parse_arguments([command, "target", *flags.split()]))
    assert len(keywords["judge"]) == len(RELEASED_BACKEND_FLAGS.split())


def test_flags_become_api_keywords():
    argv = ["run", "tariff", "-p", "prompt= a=b ", "--base-url", "u1", "--base-url", "u2"]
    argv += ["--header", "X-Id: a:b", "--judge-option", "k=v", "--judge-extra-body", '{"a": 1}']
    assert build_keywords(parse_arguments(argv)) == {
        "task": "tariff",
        "params": {"prompt": " a=b "},
        "base_url": ["u1", "u2"],
        "headers": {"X-Id": "a:b"},
        "judge": {"options": {"k": "v"}, "extra_body": {"a": 1}},
    }


@pytest.mark.parametrize("command", ["resume", "rescore"])
def test_stored_setting_may_be_repeated_but_not_changed(cli, command):
    write_file("app.py", "def answer(prompt, model): return '4'")
    cli("run tariff --limit 2 --backend app.py:answer --model m --seed 7 --out run.db")
    assert cli(f"{command} run.db --model m --seed 7").code == 0
    cli(f"{command} run.db --seed 8").assert_input_error("seed")


def test_resume_help_does_not_state_the_defaults_of_a_new_run(cli):
    assert "(default: 8)" in " ".join(cli("run --help").out.split())
    assert "(default: 8)" not in " ".join(cli("resume --help").out.split())

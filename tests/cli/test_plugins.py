"""Tasks and backends that the command line loads from files and entry points."""

import ast
import re
from pathlib import Path

import pytest
from helpers import ROOT, write_file, write_task

import harness

PLUGIN_SOURCE = """
import harness

class EchoTask(harness.Task):
    def __init__(self, words: list[str] = ["a"], uppercase: bool = False):
        self.words = [word.upper() if uppercase else word for word in words]

    def items(self):
        return [harness.Item(str(index), word, word) for index, word in enumerate(self.words)]

class DuplicateIdTask(EchoTask):
    def items(self):
        return super().items() * 2

class FailingScoreTask(EchoTask):
    def score(self, vote, item):
        return 1 / 0

def echo_prompt(prompt):
    return prompt

async def echo_prompt_async(prompt, seed, suffix=""):
    return prompt + suffix

class BlockingBackend:
    def complete(self, request):
        return harness.Reply(text=request.prompt)
"""


@pytest.fixture(autouse=True)
def plugin_file(tmp_path):
    return write_file(tmp_path / "plugins.py", PLUGIN_SOURCE)


@pytest.mark.parametrize("backend", ["echo_prompt", "echo_prompt_async", "BlockingBackend"])
def test_task_and_backend_load_from_a_file(cli, backend):
    parameters = "-p words=x,y -p uppercase=true"
    summary = cli(
        f"run plugins.py:EchoTask --backend plugins.py:{backend} {parameters} --json"
    ).json
    assert summary["correct"] == 2
    assert summary["tokens"]["total"] is None
    assert summary["calls_without_usage"] == 2


def test_misspelled_class_name_gets_a_suggestion(cli):
    cli("run plugins.py:EckoTask").assert_input_error("Did you mean 'EchoTask'")


def test_duplicate_item_id_is_an_input_error(cli):
    cli("run plugins.py:DuplicateIdTask --backend plugins.py:echo_prompt").assert_input_error(
        "id '0'"
    )


def test_import_error_names_the_file_and_line(cli):
    write_file("broken.py", "import missing_module")
    cli("run tariff --backend broken.py:f").assert_input_error(
        "broken.py, line 1", "missing_module"
    )


def test_calls_are_kept_when_a_task_raises(cli, plugin_file):
    result = cli("run plugins.py:FailingScoreTask --backend plugins.py:echo_prompt --out run.db")
    result.assert_input_error("ZeroDivisionError", "harness resume")
    plugin_file.write_text(PLUGIN_SOURCE.replace("1 / 0", "1"))
    assert cli("resume run.db --json").json["calls"] == 1


@pytest.mark.parametrize("command", ["resume", "rescore"])
def test_run_file_of_another_user_needs_trust(cli, monkeypatch, tmp_path, command):
    cli("run plugins.py:EchoTask --backend plugins.py:echo_prompt --out run.db")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "other-user"))
    cli(f"{command} run.db").assert_input_error("plugins.py", "--trust")
    assert cli(f"{command} run.db --trust").code == 0


def test_broken_entry_point_does_not_affect_other_plugins(cli, monkeypatch, tmp_path):
    entry_points = "[harness.tasks]\nbroken = missing_module:Task\n"
    write_file("site/broken-1.dist-info/METADATA", "Name: broken\nVersion: 1\n")
    write_file("site/broken-1.dist-info/entry_points.txt", entry_points)
    monkeypatch.syspath_prepend(tmp_path / "site")
    cli("run broken").assert_input_error("'broken'", "missing_module")
    assert cli("list").code == 0
    assert cli("run tariff --limit 1").code == 0


def test_documented_backend_has_at_most_ten_lines_and_runs(cli):
    page = (ROOT / "docs/backends.md").read_text()
    python_blocks = re.findall(r"```python.*?\n(.*?)```", page, re.DOTALL)
    source = next(block for block in python_blocks if "class Adder" in block)
    assert len(source.splitlines()) <= 10
    write_file("adder.py", source)
    write_task([{"q": "2 and 2", "a": 4}])
    assert cli("run task.yaml --backend adder.py:Adder --json").json["correct"] == 1


def test_key_in_a_backend_exception_is_redacted(cli):
    write_file("app.py", "def f(prompt, api_key): raise ValueError(api_key)")
    result = cli("run tariff --limit 1 --retries 0 --backend app.py:f -b api_key=sk-123 --out r.db")
    output = result.out + result.err
    assert "ValueError: (hidden)" in output
    assert "sk-123" not in output
    assert b"sk-123" not in Path("r.db").read_bytes()


def test_backend_that_calls_exit_does_not_pass_a_gate(cli):
    write_file("app.py", "async def f(prompt): raise SystemExit(0)")
    assert cli("run tariff --limit 1 --retries 0 --backend app.py:f --fail-under 0.9").code == 3


def iter_imported_names(directory):
    for path in (ROOT / directory).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and not node.level:
                yield from (f"{node.module}.{alias.name}" for alias in node.names)
            elif isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)


@pytest.mark.parametrize("directory", ["tasks", "backends"])
def test_built_in_plugins_import_only_public_names(directory):
    public_names = {f"harness.{name}" for name in harness.__all__}
    imported_names = {name for name in iter_imported_names(directory) if name.startswith("harness")}
    assert imported_names <= public_names


def test_core_imports_no_built_in_plugin():
    plugin_module = re.compile(r"(harness\.)?(tasks|backends)\b")
    assert not list(filter(plugin_module.match, iter_imported_names("harness")))


def test_printing_backend_does_not_corrupt_the_json_output(cli, tmp_path):
    (tmp_path / "app.py").write_text("def answer(prompt):\n    print('debug')\n    return '1'\n")
    result = cli("run tariff --backend app.py:answer --limit 2 --json")
    assert result.json["calls"] == 2
    assert result.err.count("debug") == 2

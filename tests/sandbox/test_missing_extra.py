"""Without the `code` extra, whatever needs the default sandbox is an input error."""

import sys

import pytest
import respx
from helpers import count_app_calls, write_app, write_task

import harness

INSTALL_COMMAND = 'pip install ".[code]"'


@pytest.fixture(autouse=True)
def remove_code_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "eryx", None)


@pytest.mark.parametrize("flags", ["", "--dry-run"])
@pytest.mark.parametrize(
    "keys", [{"answer": "code", "tests": "assert f() == 4", "gold": None}, {"tools": "python"}]
)
def test_task_file_is_refused_before_any_call(cli, keys, flags):
    backend_flag = write_app()

    result = cli(f"run {write_task(**keys)} {backend_flag} {flags}")

    result.assert_input_error(INSTALL_COMMAND)
    assert count_app_calls() == 0


@pytest.mark.parametrize("flags", ["", "--dry-run"])
@pytest.mark.parametrize("task_name", ["humaneval", "mbpp"])
def test_benchmark_is_refused_before_its_download(cli, task_name, flags):
    with respx.mock as router:
        result = cli(f"run {task_name} {flags}")

        assert router.calls.call_count == 0
    result.assert_input_error(INSTALL_COMMAND)


def test_python_api_names_the_extra():
    with pytest.raises(harness.InputError, match="'code' extra"):
        harness.create_python_tool()
    with pytest.raises(harness.InputError, match="'code' extra"):
        harness.CodeScorer(harness.SandboxOptions())

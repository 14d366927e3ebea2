"""`--env-file`."""

import os
import re
from unittest.mock import patch

import pytest
from helpers import write_file, write_task

RUN_COMMAND = "run task.yaml --backend app.py:answer"


@pytest.fixture(autouse=True)
def task_files(tmp_path, monkeypatch):
    """The backend replies with the variable TEST_ANSWER, which .env sets to the gold."""
    monkeypatch.chdir(tmp_path)
    write_task()
    write_file("app.py", "import os\ndef answer(prompt): return os.getenv('TEST_ANSWER', '0')")
    write_file(".env", "\ufeffTEST_ANSWER='4'\r\n")
    with patch.dict(os.environ):
        yield


def test_variables_are_loaded_only_with_the_flag(cli):
    assert cli(f"{RUN_COMMAND} --json").json["correct"] == 0
    assert cli(f"{RUN_COMMAND} --json --env-file .env").json["correct"] == 1


def test_existing_variable_is_not_overridden(cli):
    os.environ["TEST_ANSWER"] = "5"
    assert cli(f"{RUN_COMMAND} --json --env-file .env").json["correct"] == 0


def test_suggested_resume_command_repeats_the_flag(cli):
    output = cli(f"{RUN_COMMAND} -n 3 --max-calls 1 --env-file .env").out
    del os.environ["TEST_ANSWER"]
    resume_command = re.search(r"harness (resume .* --max-calls) ", output)[1]
    assert cli(f"{resume_command} 3 --json").json["correct"] == 1


def test_missing_or_undecodable_file_is_an_input_error(cli):
    cli(f"{RUN_COMMAND} --env-file missing.env").assert_input_error("--env-file missing.env")
    write_file(".env", "TEST_ANSWER=4".encode("utf-16"))
    cli(f"{RUN_COMMAND} --env-file .env").assert_input_error("UTF-8")

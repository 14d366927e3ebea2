from pathlib import Path

import pytest
import respx
from helpers import (
    build_completion,
    build_rows,
    count_app_calls,
    run_suggested_command,
    write_app,
    write_file,
    write_task,
)

import harness
from harness.stored_settings import serialize_setting

SERVER_FLAGS = "--backend openai --model m --base-url http://server.test/v1"


@pytest.fixture
def switch_user(monkeypatch, tmp_path):
    return lambda: monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "other-user"))


@pytest.fixture
def server():
    with respx.mock(assert_all_called=False) as router:
        yield router.post("http://server.test/v1/chat/completions").respond(json=build_completion())


def test_another_users_run_does_not_send_a_key_until_it_is_confirmed(
    cli, monkeypatch, server, switch_user
):
    monkeypatch.setenv("MY_KEY", "secret-value")
    write_task()
    cli(f"run task.yaml {SERVER_FLAGS} --api-key-env MY_KEY --out run.db")
    assert cli("resume run.db -n 2").code == 0
    switch_user()

    cli("resume run.db -n 3").assert_input_error("MY_KEY", "http://server.test/v1", "--trust")
    cli("resume run.db -n 3 --api-key-env MY_KEY").assert_input_error("http://server.test/v1")
    assert server.call_count == 2
    assert cli(f"resume run.db -n 3 {SERVER_FLAGS} --api-key-env MY_KEY").code == 0
    assert run_suggested_command(cli, cli("resume run.db -n 4")).code == 0
    assert cli("resume run.db -n 5").code == 0


def test_an_address_that_gets_no_key_needs_no_trust(cli, server, switch_user):
    write_task()
    cli(f"run task.yaml {SERVER_FLAGS} --out run.db")
    switch_user()
    assert cli("resume run.db -n 2").code == 0
    cli("resume run.db -n 3 --header Authorization:secret").assert_input_error("server.test")


@pytest.mark.parametrize("command", ["resume", "rescore"])
def test_another_users_run_imports_no_python_file(cli, switch_user, command):
    write_file(
        "task.py",
        "import harness\n"
        "open('imported', 'w').close()\n"
        "class Mine(harness.Task):\n"
        "    def items(self): return [harness.Item('0', 'q', '4')]\n",
    )
    backend_flag = write_app()
    cli(f"run task.py:Mine {backend_flag} --out run.db")
    Path("imported").unlink()
    switch_user()

    cli(f"{command} run.db").assert_input_error("task.py:Mine", "--trust")
    assert not Path("imported").exists()
    assert cli("show run.db").code == 0
    assert cli(f"{command} run.db --task task.py:Mine {backend_flag}").code == 0


def test_rescore_needs_no_trust_for_a_backend_that_it_does_not_load(cli, switch_user):
    write_task()
    cli(f"run task.yaml {write_app()} --out run.db")
    switch_user()
    assert cli("rescore run.db").code == 0
    cli("resume run.db -n 2").assert_input_error("app.py:answer")
    assert count_app_calls() == 1


@pytest.mark.parametrize(
    "option",
    [
        "accessToken=s3cr3tvalue",
        "clientSecret=s3cr3tvalue",
        "API-KEY=s3cr3tvalue",
        "api_key_prod=s3cr3tvalue",
        "header=Bearer s3cr3tvalue",
        'config={"api_key": "s3cr3tvalue"}',
        "database=mysql://user:a/b#s3cr3tvalue@db.test/main",
        "database=Server=db.test;Password = s3cr3tvalue;",
        "database=postgresql://user:s3cr3tvalue@db.test/main",
        "database=jdbc:mysql://db.test/main?password=s3cr3tvalue",
        "database=host=db.test password=s3cr3tvalue",
    ],
)
def test_a_secret_option_is_neither_stored_nor_shown(cli, option):
    write_task()
    flag = write_app("return f'4 {options}'", "prompt, **options")
    outputs = [
        cli(f"run task.yaml {flag} --out run.db -b", option).out,
        cli("run task.yaml --out other.db", *flag.split()).out,
        cli("compare other.db run.db --full").out,
        harness.report("other.db", "run.db", out="report.html").read_text(),
        Path("run.db").read_bytes().decode("latin-1"),
    ]
    assert harness.show("run.db").complete
    assert not [output for output in outputs if "s3cr3tvalue" in output]


def test_another_users_run_cannot_grant_trust_through_an_option(cli, switch_user):
    write_task()
    flag = write_app(parameters="prompt, trust_remote_code")
    cli(f"run task.yaml {flag} -b trust_remote_code=true --out run.db")
    switch_user()
    cli(f"resume run.db {flag}").assert_input_error("trust_remote_code=true")
    assert cli(f"resume run.db {flag} -b trust_remote_code=true").code == 0


def test_a_suggested_command_replaces_a_secret_with_a_variable(cli):
    write_task(build_rows(2))
    flags = f"{write_app(parameters='prompt, api_key')} -b api_key=s3cr3tvalue"
    expected_flag = '--option api_key="${HARNESS_API_KEY:?}"'

    assert expected_flag in cli(f"run task.yaml {flags} --max-calls 1 --out run.db").out
    cli("resume run.db").assert_input_error(expected_flag)
    cli(f"resume run.db {flags} --seed 3").assert_input_error(expected_flag)


@pytest.mark.parametrize("arguments", ["--token s3cr3t", "--api-key=s3cr3t", "GITHUB_TOKEN=s3cr3t"])
def test_an_mcp_command_is_stored_without_its_secrets(arguments):
    (stored,) = serialize_setting([f"env {arguments} server --port 80"], "mcp")
    assert "s3cr3t" not in stored
    assert stored.endswith("server --port 80")


@pytest.mark.parametrize("flag", ["--api-key-env FIRST_API_KEY", "--header Authorization:secret"])
def test_a_sweep_does_not_send_one_providers_credential_to_another(cli, flag):
    result = cli(f"sweep tariff --model first/m --model second/m {flag}")
    result.assert_input_error("would be sent to each of first, second")

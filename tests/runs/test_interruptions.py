import asyncio
import json
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest
from helpers import HARNESS, write_file
from paid_calls import kill_and_resume
from server import mock_server, write_sums

import harness


def start_run(server, directory, item_count, concurrency, **options):
    task_path = write_sums(directory, item_count)
    flags = [*server.flags, "--concurrency", str(concurrency), "--out", "run.db", "--json"]
    command = [*HARNESS, "run", str(task_path), *flags]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, **options)


def wait_for_calls(server, call_count):
    deadline = time.monotonic() + 60
    while server.fetch_counters()["calls"] < call_count:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_kills_at_random_moments_change_no_answer(tmp_path):
    results = kill_and_resume(tmp_path, kills=2, seed=1)
    assert results["runs that differ"] == 0
    assert results["most paid twice in a kill"] <= results["concurrency"]


def test_one_ctrl_c_waits_for_calls_in_flight_while_others_may_only_read(cli, tmp_path):
    with mock_server(latency=1) as server:
        process = start_run(server, tmp_path, item_count=50, concurrency=4)
        wait_for_calls(server, 4)
        cli("resume run.db").assert_input_error("another process")
        assert cli("show run.db").out.startswith("INCOMPLETE")
        process.send_signal(signal.SIGINT)
        summary = json.loads(process.communicate()[0])
        assert process.returncode == 130
        assert summary["resume"] == "harness resume run.db"
        assert summary["samples"]["voted"] == server.fetch_counters()["calls"] < 50


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_that_a_wrapper_delivers_twice_loses_no_call(signal_number):
    async def answer(prompt):
        signal.raise_signal(signal_number)
        signal.raise_signal(signal_number)
        await asyncio.sleep(0.05)
        return "Answer: 1"

    with pytest.raises(harness.Interrupted):
        harness.run("tariff", backend=answer, concurrency=1, out="run.db")
    assert harness.show("run.db").samples.voted == 1


def test_a_second_ctrl_c_exits_at_once(cli, tmp_path):
    with mock_server(latency=600) as server:
        process = start_run(server, tmp_path, item_count=5, concurrency=2)
        wait_for_calls(server, 2)
        process.send_signal(signal.SIGINT)
        while "Ctrl-C again" not in process.stderr.readline():
            assert process.poll() is None
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        assert not json.loads(process.communicate(timeout=30)[0])["complete"]
    assert process.returncode == 130
    assert cli("show run.db --json").json["calls_without_usage"] == 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_stops_the_run_and_resume_finishes_it(cli, tmp_path):
    import resource

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    with mock_server() as server:
        process = start_run(server, tmp_path, 200, concurrency=4, preexec_fn=limit_file_size)
        output, error_output = process.communicate()
        assert process.returncode == 3
        assert "can't be written" in output
        assert "Traceback" not in error_output
        assert cli("resume run.db --json").json["complete"]
        assert server.fetch_counters()["answered_twice"] <= 4


@pytest.mark.parametrize("is_resumed", [False, True])
def test_a_copy_without_its_write_ahead_log_says_so(cli, is_resumed):
    def answer(prompt):
        shutil.copy("run.db", "copy.db")
        return "1"

    if is_resumed:
        harness.run("tariff", backend=answer, limit=2, max_calls=1, out="run.db")
        harness.resume("run.db", backend=answer, max_calls=2)
    else:
        harness.run("tariff", backend=answer, limit=2, out="run.db")

    if not is_resumed:
        cli("resume copy.db").assert_input_error("copy.db-wal")
    result = cli("show copy.db")
    assert result.code != 0
    assert "copy.db-wal" in result.out + result.err
    assert "-wal" not in cli("show run.db").out


@pytest.mark.parametrize("command", ["show", "resume", "export"])
def test_a_newer_format_and_other_files_are_refused(cli, command):
    cli("run tariff --limit 1 --out run.db")
    with closing(sqlite3.connect("run.db")) as connection:
        connection.execute("PRAGMA user_version = 99")
    write_file("other.db", random.Random(0).randbytes(5000))
    cli(f"{command} run.db").assert_input_error("version 99", "Upgrade")
    cli(f"{command} other.db").assert_input_error("other.db", "run file")

import shutil
from functools import partial
from pathlib import Path

import pytest
from helpers import (
    ROOT,
    RecordingBackend,
    VoteTableTask,
    build_rows,
    count_app_calls,
    read_answers,
    write_app,
    write_task,
)

import harness
from harness.testing import ScriptedBackend

METERED_REPLY = "return {'text': '4', 'usage': {'input': 10, 'output': 5}}"


def test_editing_the_data_costs_only_the_new_rows(cli):
    command = f"run task.yaml {write_app(METERED_REPLY)} --price 1,2 --max-tokens 10 --json"
    write_task(build_rows(30))
    first_run = cli(command).json["run"]
    rows = build_rows(35)
    rows[3]["a"] = 5
    write_task(rows[::-1])

    estimate = cli(f"{command} --reuse latest --dry-run").json
    summary = cli(f"{command} --reuse latest --max-calls 5").json

    assert estimate["calls"] == [35, 35]
    assert estimate["reused"] == pytest.approx(summary["reused"])
    assert count_app_calls() == 35
    assert summary["correct"] == 34
    assert summary["calls"] == 35
    assert summary["cost_usd"] == pytest.approx(35 * 20e-6)
    assert summary["reused"] == {"calls": 30, "tokens": 450, "cost_usd": pytest.approx(30 * 20e-6)}
    assert cli("compare latest~1 latest --json").json["items"] == 29
    Path(first_run).unlink()
    assert cli("rescore latest --json").json["correct"] == 34


@pytest.mark.parametrize(
    "flags",
    [
        "--seed 5",
        "--system Hi",
        "--temperature 1",
        "--max-tokens 9",
        "-b style=long",
        "-p prompt={{q}}?",
    ],
)
def test_a_different_request_is_not_reused(cli, flags):
    write_task()
    command = f"run task.yaml {write_app(parameters='prompt, style=None')} --json"
    cli(command)
    assert cli(f"{command} --reuse runs {flags}").json["reused"]["calls"] == 0
    assert cli(f"{command} --reuse runs {flags}").json["reused"]["calls"] == 1


def test_errors_are_not_reused_but_judges_and_later_turns_are():
    class JudgedTask(VoteTableTask):
        judge = {}  # noqa: RUF012

        async def sample(self, item, ask):
            replies = [await ask(item.prompt), await ask(item.prompt)]
            conversation = [{"role": "user", "content": " ".join(replies)}]
            return harness.Outcome(await ask(conversation, judge=True), 1)

    def build_seeded_reply(request):
        return harness.Refused("no") if request.item == "1" else f"{request.prompt} {request.seed}"

    task = JudgedTask(["a"] * 2)
    first = harness.run(task, backend=ScriptedBackend(build_seeded_reply), n=2)
    backend = ScriptedBackend(build_seeded_reply)
    second = harness.run(task, backend=backend, n=2, reuse=first)

    assert [request.item for request in backend.requests] == ["1", "1"]
    assert second.reused.calls == 6
    assert read_answers(second) == read_answers(first)


def test_a_column_that_the_backend_receives_is_part_of_the_request():
    def answer(prompt, user_id):
        return user_id

    task = {"prompt": "{{ q }}", "gold": "{{ a }}", "answer": "number"}
    first = harness.run(task | {"data": [{"q": "?", "a": 1, "user_id": 1}]}, backend=answer)
    second = harness.run(
        task | {"data": [{"q": "?", "a": 2, "user_id": 2}]}, backend=answer, reuse=first
    )
    assert second.reused.calls == 0
    assert second.accuracy == 1


def test_a_released_run_file_is_reused_without_being_written():
    source = Path(shutil.copy(ROOT / "tests/compatibility/fixtures/tariff.db", "old.db"))
    original_bytes = source.read_bytes()
    old = harness.show(source)
    summary = harness.run("tariff", n=old.n, params={"items": old.items}, reuse=source)
    assert summary.reused.calls == old.samples.voted
    assert source.read_bytes() == original_bytes


def test_a_sweep_reuses_each_variants_replies():
    options = {"n": [1, 3], "vary": {"items": [5, 10]}}
    harness.sweep("tariff", out="first", **options)
    sweep = harness.sweep("tariff", out="second", reuse="first", **options)
    assert [run.reused.calls for run in sweep.runs] == [5, 15, 10, 30]


def test_a_run_says_which_recent_run_has_its_replies(capsys):
    task = VoteTableTask(["a"] * 3)
    first = harness.run(task, backend=RecordingBackend(lambda request: "a"))
    harness.run(task, backend=RecordingBackend(lambda request: "a"), temperature=1)
    assert "--reuse" not in capsys.readouterr().err

    backend = RecordingBackend(lambda request: "a")
    harness.run(task, backend=backend)
    assert f"--reuse {first.run}" in capsys.readouterr().err
    assert len(backend.requests) == 3


def test_a_missing_source_is_refused_before_any_call(cli):
    cli("run tariff --reuse nothing.db").assert_input_error("nothing.db")
    cli("run tariff --reuse latest").assert_input_error("no run latest")


def test_latest_names_runs_by_creation_unless_a_file_has_that_name(cli):
    for n in (1, 2):
        cli(f"run tariff --limit 2 -n {n} --name run-{n}")
    cli("resume latest~1 --limit 3")
    assert cli("show latest --json").json["name"] == "run-2"
    assert cli("show latest@1 --json").json["n"] == 1
    assert cli("show latest~1 --json").json["items"] == 3
    cli("show latest~2").assert_input_error("latest~2")
    cli("run tariff --limit 5 --out latest")
    cli("run tariff --limit 1")
    assert cli("show latest --json").json["items"] == 5


def test_only_wrong_runs_the_wrong_items_and_says_so(cli):
    first = cli("run tariff --json").json
    wrong_ids = [item["id"] for item in harness.export(first["run"]) if not item["correct"]]

    summary = cli("run tariff --only-wrong latest --json").json
    Path(first["run"]).unlink()

    assert "not the task's" in summary["warnings"][0]
    assert [item["id"] for item in harness.export(harness.resume("latest", n=2))] == wrong_ids


def test_another_query_value_is_another_request(cli):
    write_task()
    command = f"run task.yaml {write_app(parameters='prompt, url')} --json -b"
    cli(command, "url=http://app.test/?variant=a&key=first", "--out", "run.db")

    same = cli(command, "url=http://app.test/?variant=a&key=second", "--reuse", "run.db")
    other = cli(command, "url=http://app.test/?variant=b&key=first", "--reuse", "run.db")

    assert same.json["reused"]["calls"] == 1
    assert other.json["reused"]["calls"] == 0
    cli("resume run.db -b url=http://app.test/?variant=b&key=first").assert_input_error("url")


def test_another_lambda_is_not_reused():
    task = VoteTableTask(["a"])
    first = harness.run(task, backend=lambda prompt: "a")
    assert harness.run(task, backend=lambda prompt: "b", reuse=first).accuracy == 0


def test_an_edited_backend_is_not_suggested_and_its_reuse_is_named(cli):
    write_task()
    cli(f"run task.yaml {write_app()} --out runs/old.db")
    command = f"run task.yaml {write_app('return 5')}"
    assert "--reuse" not in cli(command).err
    assert "has changed since old.db" in cli(f"{command} --reuse runs/old.db").out


def test_only_wrong_follows_items_that_an_inserted_row_has_moved(cli):
    flag = write_app("return 4 if prompt[-1] in '02' else 5")
    write_task(build_rows(4))
    cli(f"run task.yaml {flag} --out first.db")
    write_task([{"q": "new", "a": 4}, *build_rows(4)])
    cli(f"run task.yaml {flag} --only-wrong first.db --out second.db")
    prompts = [item["prompt"] for item in harness.export("second.db", detail="full")]
    assert prompts == ["question 1", "question 3"]
    assert "wrong in" in cli("compare first.db second.db").out


def test_a_python_backend_with_other_arguments_is_not_reused():
    def answer(prompt, reply):
        return reply

    task = VoteTableTask(["a"])
    first = harness.run(task, backend=partial(answer, reply="a"))
    assert harness.run(task, backend=partial(answer, reply="b"), reuse=first).accuracy == 0
    assert harness.run(task, backend=partial(answer, reply="a"), reuse=first).reused.calls == 1

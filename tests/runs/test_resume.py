import asyncio
import time
from dataclasses import replace

import pytest
from helpers import (
    RecordingBackend,
    VoteTableTask,
    build_rows,
    count_app_calls,
    read_answers,
    run_suggested_command,
    write_app,
    write_file,
    write_task,
)
from hypothesis import given, settings
from hypothesis import strategies as st

import harness
from harness.testing import ScriptedBackend


class TwoTurnTask(VoteTableTask):
    def __init__(self, second_prompt="Sure?", first_suffix=""):
        super().__init__(["a"])
        self.second_prompt = second_prompt
        self.first_suffix = first_suffix

    async def solve(self, item, ask):
        first_reply = await ask(item.prompt + self.first_suffix)
        return await ask(f"{first_reply} {self.second_prompt}")


@settings(max_examples=10)
@given(
    st.lists(st.integers(1, 90), max_size=3),
    st.sampled_from(["never", "decided", "adaptive"]),
    st.sampled_from([0, 8]),
)
def test_a_run_stopped_anywhere_resumes_to_the_same_answers_and_usage(limits, stop, retries):
    options = {"n": 7, "stop": stop, "retries": retries, "params": {"items": 15}}
    uninterrupted = harness.run("tariff", **options)
    resumed = harness.run("tariff", max_calls=1, **options)
    for max_calls in [*sorted(limits), 1000]:
        resumed = harness.resume(resumed.run, max_calls=max_calls)
        assert resumed.calls <= max_calls
    assert read_answers(resumed.run) == read_answers(uninterrupted.run)
    assert resumed.calls == uninterrupted.calls
    assert resumed.tokens == uninterrupted.tokens


def test_a_pilot_grows_and_pays_only_for_new_samples(cli):
    cli("run tariff -n 3 --limit 10 --out pilot.db")
    pilot_ids = [item["id"] for item in harness.export("pilot.db")]
    assert pilot_ids != [str(7001 + index) for index in range(10)]
    cli("resume pilot.db --limit 20")
    assert set(pilot_ids) < {item["id"] for item in harness.export("pilot.db")}
    summary = cli("resume pilot.db -n 9 --limit 60 --json").json
    assert summary["calls"] - summary["rate_limited"] == 540
    assert read_answers("pilot.db") == read_answers(harness.run("tariff", n=9).run)
    cli("resume pilot.db -n 3").assert_input_error("can only grow")


def test_a_sample_continues_from_its_last_stored_call():
    failing = ScriptedBackend(["b", harness.Transient("down")])
    summary = harness.run(TwoTurnTask(), backend=failing, retries=0)
    assert summary.samples.failed == 1
    assert summary.accuracy is None

    backend = ScriptedBackend(["a"])
    assert harness.resume(summary, task=TwoTurnTask(), backend=backend).accuracy == 1
    assert [request.prompt for request in backend.requests] == ["b Sure?"]

    with pytest.raises(harness.InputError, match=r"request mismatch .* step 1"):
        harness.resume(summary, task=TwoTurnTask("Really?"), backend=backend, n=2)
    with pytest.raises(harness.InputError, match="request mismatch"):
        harness.rescore(summary, task=TwoTurnTask("Really?"), backend=backend)
    assert len(backend.requests) == 1
    assert harness.show(summary).accuracy == 1


def test_a_change_to_an_unfinished_sample_is_refused_and_can_be_reverted():
    failing = ScriptedBackend(["b", harness.Transient("down")])
    summary = harness.run(TwoTurnTask(), backend=failing, retries=0)
    backend = ScriptedBackend(lambda request: "a")

    with pytest.raises(harness.InputError, match="request mismatch"):
        harness.resume(summary, task=TwoTurnTask(first_suffix="!"), backend=backend)
    assert harness.resume(summary, task=TwoTurnTask(), backend=backend).accuracy == 1


@pytest.mark.parametrize(
    ("change", "cause", "new_call_count"),
    [
        ({"prompt": "Now: {{ q }}"}, "the prompt of item 0", 4),
        ({"rows": build_rows(2, gold=5)}, "the gold of item 0", 0),
        ({"rows": build_rows(3)}, "item 2 is new", 4),
        ({"rows": build_rows(1)}, "1 of the run's 2 items", 1),
        ({"temperature": 1}, "temperature was None", 4),
        ({"tolerance": 1}, "tolerance was None", 0),
    ],
)
def test_a_refusal_names_the_change_and_a_command_that_works(cli, change, cause, new_call_count):
    write_task(build_rows(2))
    cli(f"run task.yaml {write_app()} --out run.db")
    write_task(**{"rows": build_rows(2)} | change)

    refusal = cli("resume run.db -n 2")

    refusal.assert_input_error(cause)
    assert cli("show run.db --json").json["n"] == 1
    assert run_suggested_command(cli, refusal).code == 0
    assert count_app_calls() == 2 + new_call_count


def test_resume_works_from_another_directory(cli, monkeypatch, tmp_path):
    write_task()
    cli(f"run task.yaml {write_app()} -p data=data.jsonl --out other/run.db")
    monkeypatch.chdir(tmp_path / "other")
    assert cli("resume run.db -n 2 --json").json["calls"] == 2


@pytest.mark.parametrize(
    "create_delay", [asyncio.sleep, lambda s: asyncio.to_thread(time.sleep, s)]
)
def test_parallel_chains_of_calls_are_replayed_in_any_order(create_delay):
    class ParallelTask(VoteTableTask):
        async def solve(self, item, ask):
            async def ask_twice(name, delay):
                await create_delay(delay)
                return await ask(f"{await ask(name)} again")

            return (await asyncio.gather(ask_twice("slow", 0.03), ask_twice("quick", 0)))[0]

    task = ParallelTask(["a"])
    failing = ScriptedBackend({"quick again": harness.Transient("down"), "again": "a", "": "quick"})
    working = ScriptedBackend({"again": "a", "slow": "slow", "quick": "quick"})
    summary = harness.run(task, backend=working)
    assert harness.rescore(summary, task=task, backend=failing).calls == 4
    assert harness.resume(summary, task=task, backend=working, n=2).calls == 8


def test_an_unfinished_parallel_sample_resumes_when_its_new_request_comes_first():
    class ParallelTask(VoteTableTask):
        first_delay = 0.0

        async def solve(self, item, ask):
            async def ask_later(name, delay):
                await asyncio.to_thread(time.sleep, delay)
                return await ask(name)

            stored = ask_later("stored", self.first_delay)
            return (await asyncio.gather(stored, ask_later("new", 0.03)))[0]

    task = ParallelTask(["a"])
    failing = ScriptedBackend({"stored": "a", "new": harness.Transient("down")})
    summary = harness.run(task, backend=failing, retries=0)
    task.first_delay = 0.1
    backend = ScriptedBackend(["b"])
    assert harness.resume(summary, task=task, backend=backend).accuracy == 1
    assert [request.prompt for request in backend.requests] == ["new"]


def test_resume_refuses_other_options_but_accepts_a_rotated_credential(cli):
    write_task()
    flag = write_app(parameters="prompt, route_token, api_key, stop_token")
    cli(f"run task.yaml {flag} -b route_token=a -b api_key=first -b stop_token=END --out run.db")

    cli("resume run.db").assert_input_error("does not hold options.route_token")
    secrets = "-b route_token=a -b api_key=second"
    cli(f"resume run.db {secrets} -b stop_token=STOP").assert_input_error("options was")
    cli("resume run.db -b route_token=b -b api_key=first").assert_input_error("route_token")
    assert cli(f"resume run.db -n 2 {secrets} --json").json["calls"] == 2


def test_resume_refuses_another_backend_file_but_accepts_a_moved_one(cli):
    write_task()
    cli(f"run task.yaml {write_app(path='v1/app.py')} --out run.db")

    cli(f"resume run.db {write_app('return 5', path='v2/app.py')}").assert_input_error("v2")
    assert cli(f"resume run.db -n 2 {write_app(path='moved/app.py')}").code == 0


def test_a_prompt_may_contain_the_redaction_marker(cli):
    write_task()
    cli(
        f"run task.yaml {write_app()} --out run.db --system",
        "Keep it (hidden)",
        "-p",
        "prompt={{ q }} (hidden)",
    )
    assert cli("resume run.db -n 2").code == 0


def build_limited_reply(request):
    """Item 0 is short. The others need 100 tokens."""
    if request.item == "0" or request.max_tokens >= 100:
        return harness.Reply(text="a", usage=harness.Usage(input=1, output=5))
    usage = harness.Usage(input=1, output=request.max_tokens)
    return harness.Reply(text="", truncated=True, usage=usage)


def test_a_higher_max_tokens_retakes_only_the_truncated_samples():
    task = VoteTableTask(["a"] * 3)
    backend = ScriptedBackend(build_limited_reply)
    summary = harness.run(task, backend=backend, max_tokens=10)
    assert summary.samples.truncated == 2

    assert harness.resume(summary, task=task, backend=backend).calls == 3
    with pytest.raises(harness.InputError, match="max_tokens was 10"):
        harness.resume(summary, task=task, backend=backend, max_tokens=5)
    assert harness.resume(summary, task=task, backend=backend, max_tokens=100).accuracy == 1
    assert [request.item for request in backend.requests[3:]] == ["1", "2"]


def test_a_run_whose_replies_are_all_truncated_stops_early(cli):
    write_task(build_rows(60))
    write_file(
        "app.py",
        "from harness import Reply\n"
        "async def answer(prompt, max_tokens): return Reply(text='4', truncated=max_tokens < 100)",
    )
    refusal = cli("run task.yaml --backend app.py:answer --max-tokens 10 --rpm 1e6 --out run.db")

    refusal.assert_input_error("truncated", "harness resume run.db --max-tokens 1024")
    assert harness.show("run.db").calls < 40
    assert harness.resume("run.db", max_tokens=1024).accuracy == 1


def test_resume_asks_again_after_a_context_overflow_but_not_after_a_refusal():
    task = VoteTableTask(["a"] * 3)
    errors = {"1": harness.ContextExceeded("too long"), "2": harness.Refused("filtered")}
    summary = harness.run(task, backend=RecordingBackend(lambda r: errors.get(r.item, "a")))
    assert summary.samples.refused == 2

    backend = RecordingBackend(lambda request: "a")
    assert harness.resume(summary, task=task, backend=backend).samples.refused == 1
    assert [request.item for request in backend.requests] == ["1"]


def test_a_failed_gate_still_fails_after_the_other_items_are_taken(cli):
    write_task(build_rows(60))
    cli(f"run task.yaml {write_app()} --out base.db")
    flag = write_app("return 5", path="worse.py")
    assert cli(f"run task.yaml {flag} --against base.db --fail-if-worse --out new.db").code == 1
    assert harness.show("new.db").calls < 60

    assert cli("resume new.db").code == 1
    assert harness.show("new.db").comparison.items == 60


def test_a_moved_task_is_named_with_the_flag_that_finds_it(cli, tmp_path):
    write_task()
    cli(f"run task.yaml {write_app()} --out run.db")
    (tmp_path / "task.yaml").rename("moved.yaml")
    cli("resume run.db").assert_input_error("harness resume run.db --task")
    assert cli("resume run.db --task moved.yaml").code == 0


def test_the_suggested_new_run_has_a_variable_for_a_withheld_secret(cli):
    backend_flag = write_app(parameters="prompt, api_key")
    cli(f"run {write_task()} {backend_flag} -b api_key=secret-value --out a.db")
    write_task(prompt="Now {{ q }}")

    result = cli("rescore a.db")

    result.assert_input_error('api_key="${HARNESS_API_KEY:?}"')


def build_items_task(items):
    task = harness.Task()
    task.items = lambda: items
    return task


def test_resume_refuses_a_change_to_any_part_of_any_item(monkeypatch):
    monkeypatch.setattr("harness.storage.run_file._ITEMS_PER_PAGE", 2)
    items = [harness.Item(str(index), "q", "4", {"size": 1}) for index in range(4)]
    backend = ScriptedBackend(lambda request: "4")
    run_path = harness.run(build_items_task(items), backend=backend).run
    changes = {
        "id": "9",
        "prompt": "q2",
        "gold": "5",
        "fields": {"size": 1.0},
        "other_golds": ["5"],
        "system": "Be brief.",
    }
    variants = [[*items[:3], replace(items[3], **{name: changes[name]})] for name in changes]
    variants += [items[:2], items[:3], [*items, harness.Item("4", "q")]]

    for variant in variants:
        with pytest.raises(harness.InputError, match="items have changed"):
            harness.resume(run_path, task=build_items_task(variant), backend=backend)
    assert harness.resume(run_path, task=build_items_task(items), backend=backend).complete


def test_resume_accepts_a_task_that_reuses_one_dict_for_its_fields():
    class ReusingTask(harness.Task):
        def items(self):
            fields = {}
            for index in range(3):
                fields["index"] = index
                yield harness.Item(str(index), "q", "4", fields)

    backend = ScriptedBackend(lambda request: "4")
    run_path = harness.run(ReusingTask(), backend=backend).run

    assert harness.resume(run_path, task=ReusingTask(), backend=backend).complete

import asyncio
import inspect

import pytest
from helpers import VoteTableTask, build_rows, write_app, write_file, write_task

import harness
from harness.keywords import EndpointKeywords, RunKeywords, SweepKeywords
from harness.settings import Endpoint, Settings, SweepSettings
from harness.testing import ScriptedBackend


def build_task(rows):
    return {"data": rows, "prompt": "Q: {{ question }}", "gold": "{{ label }}", "answer": "number"}


def test_the_keyword_types_list_exactly_the_settings():
    run_names = {*Settings.model_fields, *Endpoint.model_fields, "judge"} - {"endpoints", "task"}
    assert EndpointKeywords.__optional_keys__ == set(Endpoint.model_fields)
    assert RunKeywords.__optional_keys__ == run_names
    assert set(SweepSettings.model_fields) <= SweepKeywords.__optional_keys__


def test_every_function_documents_its_arguments_and_result():
    for name in ("run", "resume", "rescore", "sweep", "dry_run", "show", "compare", "init"):
        function = getattr(harness, name)
        for text in ("Args:", "Returns:", "Raises:", *inspect.signature(function).parameters):
            assert text in function.__doc__


def test_an_awaited_run_shares_the_callers_event_loop():
    async def run_beside_a_server():
        requests = asyncio.Queue()

        async def serve_requests():
            while True:
                (await requests.get()).set_result("a")

        async def answer(prompt):
            future = asyncio.get_running_loop().create_future()
            requests.put_nowait(future)
            return await future

        server = asyncio.create_task(serve_requests())
        task = VoteTableTask(["a"] * 2)
        summaries = await asyncio.gather(
            *(harness.run_async(task, backend=answer) for _ in range(2))
        )
        resumed = await harness.resume_async(summaries[0], task=task, backend=answer, n=2)
        server.cancel()
        return [summary.calls for summary in (*summaries, resumed)]

    assert asyncio.run(run_beside_a_server()) == [2, 2, 4]


def test_cancelling_an_awaited_run_stores_the_calls_in_flight():
    async def cancel_during_a_call():
        async def answer(prompt):
            run_task.cancel()
            await asyncio.sleep(0.02)
            return "1"

        coroutine = harness.run_async("tariff", backend=answer, concurrency=1, out="run.db")
        run_task = asyncio.create_task(coroutine)
        await run_task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel_during_a_call())
    assert harness.show("run.db").samples.voted == 1


def test_each_sample_gets_its_own_copy_of_the_item():
    class AppendingTask(harness.Task):
        def items(self):
            return [harness.Item("0", [{"role": "user", "content": "first"}], "a")]

        async def solve(self, item, ask):
            item.prompt.append({"role": "assistant", "content": await ask(item.prompt)})
            item.prompt.append({"role": "user", "content": "second"})
            return await ask(item.prompt)

    backend = ScriptedBackend(lambda request: "a")
    summary = harness.run(AppendingTask(), backend=backend, n=3)
    assert [len(request.messages) for request in backend.requests] == [1, 3] * 3
    calls = harness.show_item(summary, "0")["calls"]
    assert [call["request"] for call in calls[:2]] == [None, backend.requests[1].messages]


def test_findings_run_after_the_samples():
    class CountingTask(VoteTableTask):
        read_count = 0

        def read(self, text, item):
            self.read_count += 1
            return text

        def findings(self):
            return harness.Findings(figures={"read_count": self.read_count}, blocks=[])

    summary = CountingTask(["aa", "ab"]).run()
    assert summary.read_count == 4
    assert harness.show(summary).read_count == 4


def test_a_setting_at_its_default_value_overrides_the_tasks():
    task = VoteTableTask(["aaa"])
    task.generation = {"n": 3}
    assert harness.run(task, backend=ScriptedBackend(task.reply)).calls == 3
    assert harness.run(task, backend=ScriptedBackend(task.reply), n=1).calls == 1


@pytest.mark.parametrize("header", ["", "from __future__ import annotations\n"])
def test_a_backend_with_type_checking_annotations_loads(cli, header):
    write_task()
    write_file(
        "app.py",
        f"{header}from typing import TYPE_CHECKING\n"
        "if TYPE_CHECKING:\n"
        "    from missing import Client, Text\n"
        "def answer(prompt: Text, base: int, client: Client | None = None) -> Text:\n"
        "    return str(base + int(client))\n",
    )
    assert (
        cli("run task.yaml --backend app.py:answer -b base=3 -b client=1 --json").json["correct"]
        == 1
    )


@pytest.mark.parametrize(
    ("model", "values", "expected_name"),
    [
        (harness.Item, {"id": "1", "prompt": "?", "answer": "3"}, "gold"),
        (harness.Usage, {"input_tokens": 50}, "input"),
        (harness.Reply, {"text": "", "txt": ""}, "text"),
    ],
)
def test_public_types_refuse_unknown_fields_and_name_the_known_ones(model, values, expected_name):
    with pytest.raises((TypeError, ValueError), match=f"Known: .*{expected_name}"):
        model(**values)


def test_a_function_gets_the_columns_that_it_names_but_never_the_gold():
    received = []

    def answer(question, user_id, label=None, style="short"):
        received.append((question, user_id, label, style))
        return {"text": "4", "usage": {"input": 3, "output": 1}, "sources": ["a.md"]}

    summary = harness.run(
        build_task([{"question": "2+2?", "user_id": 7, "label": 4}]), backend=answer
    )

    assert received == [("2+2?", 7, None, "short")]
    assert summary.tokens.total == 4
    assert harness.show_item(summary, "0")["calls"][0]["metadata"] == {"sources": ["a.md"]}


def test_a_lone_first_parameter_gets_the_prompt_even_if_a_column_has_its_name():
    summary = harness.run(
        build_task([{"question": "4", "label": 4}]), backend=lambda question: question
    )
    assert harness.show_item(summary, "0")["calls"][0]["text"] == "Q: 4"


@pytest.mark.parametrize(
    ("parameter", "cause"), [("a", "gold"), ("user", "needs a value for user")]
)
def test_a_parameter_that_cannot_be_filled_is_refused_before_any_call(
    cli, tmp_path, parameter, cause
):
    write_task(build_rows(2))
    cli(f"run task.yaml {write_app(parameters=f'prompt, {parameter}')}").assert_input_error(cause)
    assert not (tmp_path / "calls.log").exists()


def test_resume_continues_a_preparation_from_its_checkpoints():
    class TrainingTask(VoteTableTask):
        def __init__(self, failing_step=None):
            super().__init__(["a"])
            self.failing_step = failing_step
            self.computed_steps = []

        def prepare_run(self, preparation):
            for step in ("first", "second"):
                if step == self.failing_step:
                    raise MemoryError
                if preparation.read_checkpoint(step) is None:
                    self.computed_steps.append(step)
                    preparation.write_checkpoint(step, True)

    backend = ScriptedBackend(["a"])
    with pytest.raises(harness.InputError, match=r"harness resume run\.db"):
        harness.run(TrainingTask("second"), backend=backend, out="run.db")
    task = TrainingTask()
    assert harness.resume("run.db", task=task, backend=backend).accuracy == 1
    assert task.computed_steps == ["second"]


def test_a_failed_preparation_keeps_the_checkpoints_of_a_sweeps_other_runs():
    class TrainingTask(VoteTableTask):
        def __init__(self, fails: bool):
            super().__init__(["a"])
            self.fails = fails

        def prepare_run(self, preparation):
            if self.fails:
                raise MemoryError
            preparation.write_checkpoint("weights", [1])

    with pytest.raises(harness.InputError, match="MemoryError"):
        harness.sweep(TrainingTask, backend=ScriptedBackend(["a"]), vary={"fails": [False, True]})
    assert len(harness.available()["runs"]) == 2


def test_a_keyword_whose_value_is_none_counts_as_not_given():
    summary = harness.run("tariff", max_calls=5)
    assert harness.resume(summary, max_calls=None).calls == 5
    assert harness.rescore(summary, n=None).calls == 5
    assert len(harness.sweep("tariff", limit=1, n=None, models=None).runs) == 1


def test_export_refuses_an_unknown_detail():
    with pytest.raises(harness.InputError, match="Did you mean 'full'"):
        list(harness.export(harness.run("tariff", limit=1), detail="ful"))


@pytest.mark.parametrize(
    ("continue_run", "task_changes", "keywords"),
    [
        (harness.resume, {}, {}),
        (harness.rescore, {}, {"n": 2}),
        (harness.resume, {"gold": "5"}, {}),
    ],
)
def test_a_refusal_that_involves_python_objects_ends_with_a_python_call(
    continue_run, task_changes, keywords
):
    task = build_task([{"question": "2+2?", "label": 4}])
    backend = ScriptedBackend(lambda request: "4")
    summary = harness.run(task, backend=backend)
    objects = {"task": task | task_changes, "backend": backend}
    if task_changes or keywords:
        keywords = keywords | objects

    with pytest.raises(harness.InputError) as refusal:
        continue_run(summary, **keywords)

    suggested_call = str(refusal.value).splitlines()[-1]
    assert eval(suggested_call, {"harness": harness, **objects}).complete

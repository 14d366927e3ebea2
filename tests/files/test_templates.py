import pytest
from helpers import write_task
from task_items import load_items

import harness
from harness.taskfile.task import load_task_file
from harness.testing import ScriptedBackend

ROWS = [{"q": "2+2?", "a": 4, "role": "tutor"}, {"q": "1+3?", "a": 4, "role": "clerk"}]


def collect_system_prompts(system, /, **settings):
    backend = ScriptedBackend(lambda request: "4")
    harness.run(write_task(ROWS, system=system), backend=backend, **settings)
    return sorted(
        message["content"]
        for request in backend.requests
        for message in request.messages
        if message["role"] == "system"
    )


def test_system_prompt_is_rendered_for_each_row():
    assert collect_system_prompts("Be a {{ role }}.") == ["Be a clerk.", "Be a tutor."]
    assert collect_system_prompts("Be a {{ role }}.", system="Flag") == ["Flag", "Flag"]


@pytest.mark.parametrize(
    ("system", "expected_text"),
    [
        (" Be brief.\n", " Be brief.\n"),
        ('Reply as {"n": 1} {#1}', 'Reply as {"n": 1} {#1}'),
        ("{% raw %}Keep {{ x }}{% endraw %}", "Keep {{ x }}"),
    ],
)
def test_constant_system_prompt_is_a_generation_setting(system, expected_text):
    task = load_task_file(write_task(system=system), {})
    assert task.generation == {"system": expected_text}
    assert next(task.items()).system is None


@pytest.mark.parametrize(
    ("prompt", "expected_text"),
    [
        (r"{{ q }} \frac{q}{role} x^{q} {other}", r"2+2? \frac{q}{role} x^{q} {other}"),
        ("{{ q }} {{ '{role}' }}", "2+2? {role}"),
        ("{{ q }} {% raw %}{role}{% endraw %}", "2+2? {role}"),
        ("{% for c in q if c != '+' %}{{ c }}{{ loop.length }}{% endfor %}", "2323?3"),
        ("Q: {{ [q, role] | map('upper') }}", 'Q: ["2+2?", "TUTOR"]'),
    ],
)
def test_rendered_prompt(prompt, expected_text):
    assert load_items(write_task(ROWS, prompt=prompt))[0].prompt == expected_text


@pytest.mark.parametrize("gold", ["{{ a.values() }}", "{{ a.items() | map('last') }}"])
def test_iterable_expression_gives_several_golds(gold):
    [item] = load_items(write_task([{"q": "?", "a": {"x": 1, "y": 2}}], gold=gold))
    assert [item.gold, *item.other_golds] == ["1", "2"]


def test_gold_column_in_single_braces_is_a_format_instruction():
    task = load_task_file(write_task(prompt='{{ q }} End with "Answer: {a}"'), {})
    assert next(task.items()).prompt == '2+2? End with "Answer: {a}"'
    assert "{a}, which is not replaced" in task.warnings[0]


@pytest.mark.parametrize(
    ("keys", "expected_cause"),
    [
        ({"prompt": "Q: {q}"}, "Write {{ q }}"),
        ({"prompt": "{{ role }}: {Q}"}, "Write {{ q }}"),
        ({"system": "Be a {role}."}, "Write {{ role }}"),
        ({"system": "Be a {{ rol }}."}, "Did you mean 'role'"),
        ({"gold": "a", "answer": "text"}, "Write {{ a }}"),
        ({"gold": "{a}", "answer": "text"}, "Write {{ a }}"),
        ({"answer": "judge", "judge": {"rubric": "Is it {a}?"}}, "Write {{ a }}"),
        ({"answer": "judge", "judge": {"rubric": "{{ absent }}"}}, "absent"),
        ({"answer": "judge", "judge": {"rubric": "x", "system": "{{ role }}"}}, "judge.system"),
        ({"prompt": "Q: {{ q.title }}"}, "no field 'title'"),
        ({"gold": "{{ q.title }}"}, "no field 'title'"),
        ({"gold": "{{ [a, absent] }}"}, "column 'absent'"),
        ({"prompt": "{{ q"}, "prompt"),
        ({"prompt": "{{ q.__class__.__mro__ }}"}, "unsafe"),
        ({"prompt": "{{ cycler.__init__.__globals__ }}"}, "unsafe"),
        ({"prompt": "{{ '{0.__class__}'.format(q) }}"}, "unsafe"),
        ({"prompt": "{% include 'task.yaml' %}"}, "prompt"),
        ({"prompt": "{{ q * 10**10 }}"}, "not allowed"),
    ],
)
def test_invalid_template(cli, keys, expected_cause):
    cli("run", write_task(ROWS, **keys)).assert_input_error(expected_cause)


@pytest.mark.parametrize(
    "prompt",
    [
        "{% for c in q * 1000 %}" * 5 + "{% endfor %}" * 5,
        "{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}"
        "{{ q }}{{ f(50) }}",
    ],
    ids=["nested loops", "recursive macro"],
)
def test_rendering_has_a_cpu_time_limit(cli, monkeypatch, prompt):
    monkeypatch.setattr("harness.taskfile.template_environment.MAX_RENDER_SECONDS", 0.02)
    cli("run", write_task(prompt=prompt)).assert_input_error("CPU time")


@pytest.mark.parametrize("system", ["Be a {{ role }}.", "Be a {role}.", '{{"a": {% x}}\n'])
def test_literal_braces_keep_the_requests_of_format_1(system):
    path = write_task(
        ROWS,
        prompt="{{ q }} {role}",
        system=system,
        answer="judge",
        judge={"rubric": "Is it {a}?", "system": system},
    )
    task = load_task_file(path, {}, literal_braces=True)
    item = next(task.items())
    assert task.generation == {"system": system}
    assert task.judge == {"system": system}
    assert item.prompt == "2+2? {role}"
    assert item.system is None

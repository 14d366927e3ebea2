"""Comparisons of runs whose data or prompt differ, and the commands that refusals suggest."""

import random
import shlex

import pytest
from helpers import to_jsonl, write_file, write_task

import harness

ROWS = [{"q": f"question {index}", "a": index % 3} for index in range(30)]
PROMPTS = ["{{ q }}", "Answer this: {{ q }}"]


def generate_answer(prompt):
    """Answer the even-numbered questions correctly, so that a wrong pair can change the score."""
    index = int(prompt.split()[-1])
    return str(index % 3 if index % 2 == 0 else 9)


def run_rows(rows, out=None, max_calls=None, **task_keys):
    task = write_task(rows, **task_keys)
    return harness.run(task, backend=generate_answer, out=out, max_calls=max_calls).run


def get_counts(comparison):
    return comparison.model_dump(include={"items", "added", "removed", "relabelled", "flipped"})


@pytest.mark.parametrize("prompt", PROMPTS)
def test_relabelled_and_added_rows_are_counted(prompt):
    rows = [row | {"a": 7} for row in ROWS[:2]] + ROWS[2:] + [{"q": "question 99", "a": 0}]

    comparison = harness.compare(run_rows(ROWS), run_rows(rows, prompt=prompt), fail_if_worse=0)

    expected = {"items": 28, "added": 1, "removed": 0, "relabelled": 2, "flipped": []}
    assert get_counts(comparison) == expected
    assert not comparison.gate.failed
    assert "1 added, 2 relabelled" in str(comparison)


@pytest.mark.parametrize("prompt", PROMPTS)
@pytest.mark.parametrize("seed", range(2))
def test_moved_rows_are_matched_by_content(prompt, seed):
    rows = [*ROWS[3:], {"q": "question 99", "a": 0}]
    random.Random(seed).shuffle(rows)

    comparison = harness.compare(run_rows(ROWS), run_rows(rows, prompt=prompt))

    expected = {"items": 27, "added": 1, "removed": 3, "relabelled": 0, "flipped": []}
    assert get_counts(comparison) == expected


def test_moved_items_without_fields_are_matched_by_prompt():
    def run_questions(indices):
        task = harness.Task()
        task.items = lambda: [
            harness.Item(str(position), f"question {index}", "0")
            for position, index in enumerate(indices)
        ]
        return harness.run(task, backend=generate_answer).run

    comparison = harness.compare(run_questions([0, 1, 2, 3]), run_questions([7, 0, 1, 2, 3]))

    expected = {"items": 4, "added": 1, "removed": 0, "relabelled": 0, "flipped": []}
    assert get_counts(comparison) == expected


def test_edited_question_is_a_different_item_and_an_unused_column_is_ignored():
    rows = [row | {"note": "checked"} for row in [{"q": "question 33", "a": 0}, *ROWS[1:]]]

    comparison = harness.compare(run_rows(ROWS), run_rows(rows))

    expected = {"items": 29, "added": 1, "removed": 1, "relabelled": 0, "flipped": []}
    assert get_counts(comparison) == expected


def test_removed_items_are_missing_data_for_a_gate():
    base = run_rows(ROWS)
    new = run_rows(ROWS[20:])

    assert harness.compare(base, new).missing is None
    comparison = harness.compare(base, new, fail_if_worse=0, max_missing=0.7)
    assert comparison.difference == 0
    assert comparison.missing.items == 20
    assert comparison.gate.failed


def test_usage_has_a_difference_only_on_the_same_items():
    base = harness.run("tariff", limit=3)

    assert harness.compare(base, harness.run("tariff", limit=3)).tokens_difference == 0
    assert harness.compare(base, harness.run("tariff", limit=5)).tokens_difference is None


def test_prompt_diff_includes_the_system_prompt():
    base = run_rows(ROWS[:2])
    comparison = harness.compare(base, run_rows(ROWS[:2], prompt=PROMPTS[1], system="Be brief."))

    changed_lines = [line for line in comparison.prompt_diff.splitlines()[3:] if line[0] in "+-"]
    assert changed_lines == ["+[system]", "+Be brief.", "-question 0", "+Answer this: question 0"]
    assert comparison.prompt_diff in str(comparison)
    assert harness.compare(base, base).prompt_diff is None


def test_each_side_counts_its_unreadable_and_truncated_samples():
    def generate_reply(prompt):
        return harness.Reply(text="no idea", truncated=prompt.endswith("0"))

    base = run_rows(ROWS[:3])
    comparison = harness.compare(base, harness.run("task.yaml", backend=generate_reply))

    assert comparison.base.unreadable == 0
    assert comparison.new.unreadable == 2
    assert comparison.new.truncated == 1


def test_flipped_judged_item_has_the_replies_and_reasons():
    def judge_reply(prompt):
        return "Too rude.\nVERDICT: FAIL" if "Go away" in prompt else "Polite.\nVERDICT: PASS"

    task = write_task(answer="judge", judge={"rubric": "Is it polite?"})
    base = harness.run(task, backend=lambda prompt: "Hello", judge={"backend": judge_reply})
    new = harness.run(task, backend=lambda prompt: "Go away", judge={"backend": judge_reply})

    comparison = harness.compare(base, new)

    assert comparison.flipped[0].replies == ("Hello", "Go away")
    assert comparison.flipped[0].reasons[1].startswith("Too rude.")
    assert "Too rude." in str(comparison)


def test_each_refusal_ends_with_a_command_that_works(cli):
    run_rows(ROWS, out="base run.db")
    run_rows(ROWS[:29], out="subset.db")
    run_rows(ROWS[::-1], out="reversed.db")
    run_rows(ROWS[:1], out="single.db")
    run_rows([{"q": "question 99", "a": 0}], out="other.db")
    run_rows(ROWS, out="stopped.db", max_calls=20)
    write_file("base.jsonl", to_jsonl(harness.export("base run.db", detail="brief")))
    expected_causes = {
        "'base run.db' stopped.db": "10 unfinished in stopped.db",
        "'base run.db' subset.db --fail-if-worse 0.1": "1 only in base run.db",
        "'base run.db' other.db": "no item has the same question",
        "base.jsonl reversed.db": "rows seem to have moved",
        "single.db single.db --fail-if-worse 0": "cannot detect any drop",
        "subset.db subset.db --fail-if-worse 2": "share from 0 to 1",
        "subset.db@2 subset.db": "no @2",
        "base.jsonl@1 subset.db": "no @ suffix",
        "absent.db subset.db": "absent.db",
    }

    for arguments, expected_cause in expected_causes.items():
        refusal = cli("compare", *shlex.split(arguments))
        assert refusal.code == 2
        assert expected_cause in refusal.err
        program, *suggested_arguments = shlex.split(refusal.err.splitlines()[-1])
        assert program == "harness"
        assert cli(*suggested_arguments).code == 0

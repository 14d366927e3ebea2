"""HumanEval and MBPP. Only published solutions and recorded completions run, in the sandbox."""

import gzip
import json
import shutil

import pytest
from helpers import get_public_data, to_jsonl, write_file

import harness

HUMANEVAL_FILE = "humaneval/HumanEval.jsonl.gz"
HUMANEVAL_ROW = {
    "task_id": "HumanEval/0",
    "prompt": 'import math\n\ndef get_root(x):\n    """Return the square root."""\n',
    "entry_point": "get_root",
    "canonical_solution": "    root = math.sqrt(x)\n    return root\n",
    "test": "\ndef check(candidate):\n    assert candidate(4) == 2\n",
}
MBPP_ROW = {
    "task_id": 11,
    "prompt": "Write a function to halve a number.",
    "code": "def halve(x):\n  return x / 2",
    "test_imports": ["import math"],
    "test_list": ["assert math.isclose(halve(1), 0.5)", "assert halve(4) == 2"],
}


@pytest.fixture(params=["wasm", "bubblewrap"])
def sandbox_kind(request):
    if request.param == "bubblewrap" and not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")
    return request.param


def read_public_rows(name):
    with gzip.open(get_public_data(name)) as file:
        return [json.loads(line) for line in file]


def replay_solutions(task_name, data_path, rows, solution_key, **params):
    """Return whether each solution passes, by task id."""
    replies = [{"id": str(row["task_id"]), "text": row[solution_key]} for row in rows]
    summary = harness.run(
        task_name,
        params={"data": data_path, **params},
        backend="replay",
        options={"file": write_file("replies.jsonl", to_jsonl(replies))},
    )
    assert summary.complete
    return {item["id"]: item["correct"] for item in harness.export(summary.run)}


def list_failures(results):
    return [task_id for task_id, has_passed in results.items() if not has_passed]


@pytest.mark.parametrize(
    ("task_name", "row", "solution", "expected_result"),
    [
        ("humaneval", HUMANEVAL_ROW, HUMANEVAL_ROW["canonical_solution"], True),
        ("humaneval", HUMANEVAL_ROW, "```python\ndef get_root(x): return math.sqrt(x)\n```", True),
        ("humaneval", HUMANEVAL_ROW, "def get_root(x): return x", False),
        ("mbpp", MBPP_ROW, MBPP_ROW["code"], True),
        ("mbpp", MBPP_ROW, "def halve(x): return 0.5", False),
    ],
)
def test_solution_is_scored_by_all_tests(task_name, row, solution, expected_result):
    data_path = write_file("data.jsonl", to_jsonl([row]))

    results = replay_solutions(task_name, data_path, [row | {"reply": solution}], "reply")

    assert list(results.values()) == [expected_result]


@pytest.mark.integration
def test_humaneval_reference_solutions_pass(sandbox_kind):
    rows = read_public_rows(HUMANEVAL_FILE)
    params = {"sandbox.kind": sandbox_kind}

    results = replay_solutions(
        "humaneval", get_public_data(HUMANEVAL_FILE), rows, "canonical_solution", **params
    )

    assert len(results) == 164
    assert list_failures(results) == []


@pytest.mark.integration
def test_mbpp_reference_solutions_pass(sandbox_kind):
    data_path = get_public_data("mbpp/sanitized-mbpp.json.gz")
    rows = json.loads(gzip.decompress(data_path.read_bytes()))
    params = {"sandbox.kind": sandbox_kind, "where.task_id.min": 0, "where.task_id.max": 1000}

    results = replay_solutions("mbpp", data_path, rows, "code", **params)

    assert len(results) == 427
    assert list_failures(results) == []
    assert harness.dry_run("mbpp", params={"data": data_path}).items == 257


@pytest.mark.integration
def test_gpt_4_completions_match_their_recorded_results():
    rows = read_public_rows("humaneval/gpt-4-completions.jsonl.gz")

    results = replay_solutions("humaneval", get_public_data(HUMANEVAL_FILE), rows, "solution")

    differing_ids = [row["task_id"] for row in rows if results[row["task_id"]] != row["is_solved"]]
    assert sum(results.values()) == 140
    assert differing_ids == ["HumanEval/133"]  # it uses `math` without importing it

"""The projects in `examples/` run. `.ci/run` installs and tests `examples/plugin`."""

import shlex
import shutil
from xml.etree import ElementTree

import pytest
import yaml
from helpers import ROOT, write_file

import harness
from harness.testing import ScriptedBackend


@pytest.fixture(autouse=True)
def copy_examples(isolate_test):
    shutil.copytree(ROOT / "examples", "examples")


def get_scorer_means(summary):
    return {name: scorer.mean for name, scorer in summary.scorers.items()}


def run_workflow(cli, task_flags=""):
    """Run the workflow's commands in-process, and return their results."""
    workflow = yaml.safe_load((ROOT / "examples/gate/github-workflow.yml").read_text())
    results = []
    for step in workflow["jobs"]["evaluate"]["steps"]:
        if "run" in step:
            *arguments, _, output_path = shlex.split(step["run"].removeprefix("uv run harness "))
            if arguments[0] == "run":
                arguments += task_flags.split()
            results.append(cli(*arguments))
            write_file(output_path, results[-1].out)
    return results


def test_retrieval_example_separates_retrieval_failures():
    summary = harness.run(
        "examples/retrieval/task.yaml", backend="examples/retrieval/app.py:answer"
    )

    expected_means = {
        "retrieved": 5 / 6,
        "correct": 5 / 6,
        "cites": 1,
        "valid_citations": 1,
        "short": 1,
    }
    assert get_scorer_means(summary) == pytest.approx(expected_means)


def test_agent_example_passes_with_its_model():
    backend = "examples/agent/rule_based_model.py:RuleBasedModel"

    summary = harness.run("examples/agent/task.yaml", backend=backend, n=2)

    assert get_scorer_means(summary) == {"balance": 1, "looked_up": 1}
    assert summary.calls == 16


def test_agent_example_fails_a_model_that_only_claims_success():
    backend = ScriptedBackend(lambda request: "I refunded the fee.")
    backend.capabilities = ["tools"]

    summary = harness.run("examples/agent/task.yaml", backend=backend)

    assert get_scorer_means(summary) == pytest.approx({"balance": 1 / 3, "looked_up": 0})


def test_workflow_passes_on_the_baseline(cli):
    results = run_workflow(cli)

    assert [result.code for result in results] == [0, 0, 0]
    assert "88.3%" in results[0].out
    assert len(ElementTree.parse("junit.xml").findall(".//testcase")) == 60


def test_workflow_fails_on_a_regression(cli):
    results = run_workflow(cli, "--backend examples/app.py:answer")

    assert [result.code for result in results] == [0, 0, 1]

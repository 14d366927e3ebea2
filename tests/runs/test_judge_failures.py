"""What happens when a judge or a scorer gives no score."""

import pytest

import harness
from harness.testing import ScriptedBackend

TASK = {"data": [{"q": "Hi"}], "prompt": "{{ q }}"}


@pytest.mark.parametrize(
    "scoring_keys",
    [{"judge": {"rubric": "Polite?"}}, {"scorers": {"c": {"type": "judge", "rubric": "Polite?"}}}],
)
def test_judge_prompt_beyond_the_context_gets_no_new_seed(scoring_keys):
    """Replay sends that request again, so a verdict for a later seed would never be found."""
    judge = ScriptedBackend([harness.ContextExceeded("too long"), "VERDICT: PASS"])
    backends = {"backend": ScriptedBackend(["Hello"]), "judge": {"backend": judge}}
    task = TASK | scoring_keys

    summary = harness.run(task, **backends)
    assert summary.samples.unjudged == 1

    assert harness.resume(summary, task=task, **backends).accuracy == 1
    assert harness.rescore(summary, task=task, **backends).accuracy == 1
    first_request, second_request = judge.requests
    assert first_request.seed == second_request.seed


def test_run_stopped_by_a_failing_scorer_names_it_and_no_judge():
    async def generate_reply(prompt):
        return "Hello"

    task = {
        "data": [{"q": index} for index in range(200)],
        "prompt": "{{ q }}",
        "scorers": {"ratio": {"type": "expression", "value": "reply | length"}},
    }
    summary = harness.run(task, backend=generate_reply)

    assert "the first 25 items have no score: the scorer ratio gave no score" in summary.stopped
    assert "judge" not in summary.stopped

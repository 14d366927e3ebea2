"""A judge gets the images of the question if its backend accepts images."""

import base64

import pytest

import harness
from harness.messages import get_message_text, list_images
from harness.testing import ScriptedBackend

IMAGE = "data:image/png;base64," + base64.b64encode(b"\x89PNG\r\n\x1a\npixels").decode()
CONVERSATION = [
    {"role": "user", "content": [{"type": "image_url", "image_url": {"url": IMAGE}}]},
    {"role": "assistant", "content": "I see it."},
    {"role": "user", "content": "What is it?"},
]
PROMPT_KEYS = {"prompt": "What is it?", "images": "{{ image }}"}
DATA = [{"image": IMAGE, "turns": CONVERSATION}]


def list_image_urls(request):
    return [image["url"] for image in list_images(request.messages)]


@pytest.mark.parametrize("prompt_keys", [PROMPT_KEYS, {"messages": "{{ turns }}"}])
@pytest.mark.parametrize(
    "scoring_keys",
    [
        {"judge": {"rubric": "Correct?"}},
        {"scorers": {"c": {"type": "judge", "rubric": "Correct?"}}},
    ],
)
def test_only_a_capable_judge_gets_the_images(prompt_keys, scoring_keys):
    task = {"data": DATA} | prompt_keys | scoring_keys
    image_judge = ScriptedBackend(["VERDICT: PASS"])
    text_judge = ScriptedBackend(["VERDICT: PASS"])
    text_judge.capabilities = frozenset()

    for judge in (image_judge, text_judge):
        summary = harness.run(task, backend=ScriptedBackend(["A cat"]), judge={"backend": judge})
        assert summary.accuracy == 1

    (image_request,) = image_judge.requests
    (text_request,) = text_judge.requests
    text_prompt = text_request.messages[-1]["content"]
    assert list_image_urls(image_request) == [IMAGE]
    assert text_prompt.startswith("Grade a reply by this rubric:")
    assert get_message_text(image_request.messages[-1]).endswith(text_prompt)


@pytest.mark.parametrize("prompt_keys", [PROMPT_KEYS, {"messages": "{{ turns }}"}])
@pytest.mark.parametrize(
    "scoring_keys",
    [
        {"judge": {"rubric": "Correct?", "images": False}},
        {"judge": {"images": False}, "scorers": {"c": {"type": "judge", "rubric": "Correct?"}}},
    ],
)
def test_images_false_gives_the_judge_only_text(prompt_keys, scoring_keys):
    task = {"data": DATA} | prompt_keys | scoring_keys
    model = ScriptedBackend(["A cat"])
    judge = ScriptedBackend(["VERDICT: PASS"])

    harness.run(task, backend=model, judge={"backend": judge})

    assert list_image_urls(model.requests[0]) == [IMAGE]
    assert list_image_urls(judge.requests[0]) == []
    assert "What is it?" in judge.requests[0].prompt


def test_rescoring_reuses_a_verdict_on_an_image():
    task = {"data": DATA, "judge": {"rubric": "Correct?"}} | PROMPT_KEYS
    judge = ScriptedBackend(lambda request: "VERDICT: PASS")
    backends = {"backend": ScriptedBackend(["A cat"]), "judge": {"backend": judge}}
    summary = harness.run(task, **backends)

    rescored = harness.rescore(summary.run, task=task, **backends)

    assert rescored.accuracy == 1
    assert len(judge.requests) == 1


def test_pairwise_judge_gets_the_images():
    task = {"data": DATA, "gold": "cat", "answer": "text"} | PROMPT_KEYS
    base = harness.run(task, backend=ScriptedBackend(["cat"]))
    new = harness.run(task, backend=ScriptedBackend(["dog"]))
    judge = ScriptedBackend(lambda request: "VERDICT: TIE")

    harness.pairwise(base, new, rubric="Correct?", backend=judge)

    assert list(map(list_image_urls, judge.requests)) == [[IMAGE], [IMAGE]]


def test_pairwise_judge_gets_the_whole_conversation():
    task = {"data": DATA, "messages": "{{ turns }}", "gold": "cat", "answer": "text"}
    base = harness.run(task, backend=ScriptedBackend(["cat"]))
    new = harness.run(task, backend=ScriptedBackend(["dog"]))
    judge = ScriptedBackend(lambda request: "VERDICT: TIE")

    harness.pairwise(base, new, rubric="Correct?", backend=judge)

    request = judge.requests[0]
    assert list_image_urls(request) == [IMAGE]
    assert "assistant: I see it.\nuser: What is it?" in get_message_text(request.messages[-1])

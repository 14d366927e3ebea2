"""Runs for the viewer's tests."""

from base64 import b64encode

from helpers import VoteTableTask, write_file, write_task

import harness
from harness.testing import ScriptedBackend

HTML_INJECTION = "</pre></script><img src=x onerror=\"document.title='injected'\"><!--"
REMOTE_IMAGE_URL = "https://images.test/remote.png"
GIF_BYTES = b"GIF89a\1\0\1\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\1\0\1\0\0\2\2D\1\0;"
EMBEDDED_IMAGE_URL = f"data:image/gif;base64,{b64encode(GIF_BYTES).decode()}"


def create_label_run(path, **settings):
    """Item 0 is correct, 1 systematic, 2 scattered, and 3 has no vote. Every gold is "a"."""
    votes = [["a", "a", "a"], ["b", "b", "a"], ["Été 5%", "b", "a"], ["", "", ""]]
    fields = [{"topic": "x", "level": 1}, {"topic": "y", "level": 1}]
    fields += [{"topic": "y", "level": 2}, {"topic": "é", "level": 2}]
    return VoteTableTask(votes, fields).run(out=path, **settings)


def create_number_run(path, replies, **settings):
    """Item i asks "question i", has the gold 4, and gets `replies[i]`."""
    rows = [{"id": str(index), "q": f"question {index}", "a": 4} for index in range(len(replies))]
    backend = ScriptedBackend(lambda request: replies[int(request.item)])
    return harness.run(write_task(rows), backend=backend, out=path, **settings)


def create_early_stopped_run(path):
    """All 200 items would be correct, and the run stops after some of them."""
    return create_number_run(path, ["4"] * 200, precision=0.2)


def create_classification_run(path):
    """Both "spam" items are answered "ham", and the "ham" item is correct."""
    write_file("labels.csv", "id,q,a\n0,first,spam\n1,second,ham\n2,third,spam\n")
    task_path = write_task(data="labels.csv", answer="label")
    return harness.run(task_path, backend=ScriptedBackend(lambda request: "ham"), out=path)


def look_up_price(product: str) -> str:
    """Return the price of a product."""
    return f"{product} costs 4 euros"


async def score_politeness(context):
    is_polite = context.item.id != "second"
    return harness.Score(value=is_polite, explanation=f"politeness explanation {HTML_INJECTION}")


class AgentTask(harness.Task):
    """Two items with images, a tool and a named scorer, which the item "second" fails."""

    def items(self):
        content = [
            {"type": "text", "text": "What does this cost?"},
            {"type": "image", "url": EMBEDDED_IMAGE_URL},
            {"type": "image", "url": REMOTE_IMAGE_URL},
        ]
        prompt = [{"role": "user", "content": content}]
        return [harness.Item(item_id, prompt, "4") for item_id in ("first", "second")]

    async def solve(self, item, ask):
        return (await harness.run_agent(ask, item.prompt, [look_up_price])).text

    def get_scorers(self):
        return {"polite": score_politeness}


class AgentBackend:
    capabilities = ("images", "tools")

    async def complete(self, request):
        usage = harness.Usage(input=120, output=30)
        if request.messages[-1]["role"] == "tool":
            return harness.Reply(text="4", usage=usage)
        tool_call = {"id": "call-1", "name": "look_up_price", "arguments": {"product": "tea"}}
        text = f"Let me check. ![image]({REMOTE_IMAGE_URL}) {HTML_INJECTION}"
        return harness.Reply(
            text=text, reasoning="I need the tool", tool_calls=[tool_call], usage=usage
        )


def create_agent_run(path):
    return harness.run(AgentTask(), backend=AgentBackend(), out=path)

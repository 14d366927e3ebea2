from helpers import write_task

import harness
from harness.testing import ScriptedBackend


def read_reply(reply, gold, question="?", **task_keys):
    """Return the vote and the score of `reply` in a run of a one-item task file."""
    task = write_task([{"q": question, "a": gold}], **task_keys)
    (item,) = harness.export(harness.run(task, backend=ScriptedBackend([reply])).run)
    return item["answer"], item["score"]

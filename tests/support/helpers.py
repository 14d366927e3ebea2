import json
import shlex
import sys
from pathlib import Path

import pytest

import harness
from harness.testing import ScriptedBackend

ROOT = Path(__file__).parents[2]
REFERENCE = json.loads((ROOT / "tests/support/reference.json").read_text())
HARNESS = [sys.executable, "-m", "harness"]


def get_public_data(name):
    path = ROOT.parent / "shared/data" / name
    if not path.exists():
        pytest.skip("the public data is not beside the checkout")
    return path


def write_file(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def to_jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def write_task(rows=({"q": "2+2?", "a": 4},), **keys):
    """Write data.jsonl, unless `data` names another file, and task.yaml."""
    if "data" not in keys:
        write_file("data.jsonl", to_jsonl(rows))
    keys = {"data": "data.jsonl", "prompt": "{{ q }}", "gold": "{{ a }}", "answer": "number"} | keys
    return write_file("task.yaml", "".join(f"{k}: {json.dumps(v)}\n" for k, v in keys.items() if v))


def run_and_export_items(task, **settings):
    """Return the full export of a run whose backend answers 4 and whose judge passes."""
    run = harness.run(
        task, backend=ScriptedBackend(lambda request: "VERDICT: PASS\n4"), **settings
    ).run
    return list(harness.export(run, detail="full"))


def read_answers(run):
    return [(item["id"], item["answer"], item["votes"]) for item in harness.export(run)]


class VoteTableTask(harness.Task):
    """Item i's gold is "a", and its samples vote as `table[i]` says; "" casts no vote."""

    def __init__(self, table, fields=None, groups=None):
        self.table, self.fields, self.groups = table, fields, groups

    def items(self):
        for i in range(len(self.table)):
            fields, group = self.fields[i] if self.fields else {}, self.groups and self.groups[i]
            yield harness.Item(str(i), f"question {i}", "a", fields, group)

    def reply(self, request):
        text = self.table[int(request.item)][request.sample]
        return harness.Reply(text=text, usage=harness.Usage(input=10, output=5))

    def run(self, **settings):
        settings.setdefault("n", len(self.table[0]))
        return harness.run(self, backend=ScriptedBackend(self.reply), **settings)


def build_completion(text="4", finish="stop", usage=None, **message):
    choice = {"finish_reason": finish, "message": {"content": text, **message}}
    return {"choices": [choice], "usage": usage or {"prompt_tokens": 10, "completion_tokens": 5}}


def build_message(text="4", stop="end_turn", **usage):
    content = [{"type": "thinking", "thinking": "maybe 5"}, {"type": "text", "text": text}]
    usage = {"input_tokens": 10, "output_tokens": 5} | usage
    return {"content": content, "stop_reason": stop, "usage": usage}


class RecordingBackend(ScriptedBackend):
    """A scripted backend that the runner treats like a paid one."""

    offline = False


def write_app(body="return '4'", parameters="prompt", path="app.py"):
    """Write a function backend that logs each call, and return the flag that selects it."""
    log_statement = "with open('calls.log', 'a') as log: log.write('call\\n')"
    write_file(path, f"def answer({parameters}):\n    {log_statement}\n    {body}\n")
    return f"--backend {path}:answer"


def count_app_calls():
    log_path = Path("calls.log")
    return len(log_path.read_text().splitlines()) if log_path.exists() else 0


def run_suggested_command(cli, result):
    """Run the command on the last line of an error message."""
    program, command, *arguments = shlex.split(result.err.splitlines()[-1])
    assert program == "harness"
    return cli(command, *arguments)


def build_rows(count, gold=4):
    return [{"q": f"question {index}", "a": gold} for index in range(count)]

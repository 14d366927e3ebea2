import csv
import json

import pytest
import yaml
from helpers import to_jsonl, write_file, write_task
from task_items import load_items

import harness
from harness.testing import ScriptedBackend

SYSTEM = {"role": "system", "content": "Be brief."}
TURNS = [
    {"role": "user", "content": "I have 3 pens and 🖊."},
    {"role": "assistant", "content": "Noted."},
    {"role": "user", "content": "How many with one more? {{ x }}"},
]
FINAL_TURN = {"role": "assistant", "content": "4"}
CHAT = [SYSTEM, *TURNS, FINAL_TURN]
CALL = {"id": "c1", "type": "function", "function": {"name": "add", "arguments": '{"a": 3}'}}
CALLING_TURN = {"role": "assistant", "content": None, "tool_calls": [CALL]}
CHAT_KEYS = {"prompt": None, "gold": None, "messages": "chat"}


def write_chat_task(chat, **keys):
    return write_task([{"chat": chat, "a": 5}], **(CHAT_KEYS | keys))


@pytest.mark.parametrize(("keys", "expected_accuracy"), [({}, 1), ({"gold": "{{ a }}"}, 0)])
def test_final_turn_is_the_default_gold_and_is_never_sent(keys, expected_accuracy):
    backend = ScriptedBackend(["4"])
    summary = harness.run(write_chat_task(CHAT, **keys), backend=backend)
    assert backend.requests[0].messages == [SYSTEM, *TURNS]
    assert summary.accuracy == expected_accuracy


def test_system_key_replaces_the_system_message():
    backend = ScriptedBackend(["4"])
    harness.run(write_chat_task(CHAT, system="Be exact."), backend=backend)
    assert backend.requests[0].messages == [{"role": "system", "content": "Be exact."}, *TURNS]


def test_backend_cannot_read_the_column_of_conversations():
    with pytest.raises(harness.InputError, match="gold"):
        harness.run(write_chat_task(CHAT), backend=lambda prompt, chat: chat[-1]["content"])


@pytest.mark.parametrize("serialize", [json.dumps, repr])
def test_conversation_in_a_csv_cell(serialize):
    with write_file("chats.csv", "").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["My Chat"], [serialize(CHAT)]])
    [item] = load_items(write_task(data="chats.csv", **(CHAT_KEYS | {"messages": "My Chat"})))
    assert item.prompt == TURNS


def test_text_parts_become_a_string():
    parts = [{"type": "text", "text": "2+2"}, {"type": "input_text", "text": "is?"}]
    [item] = load_items(write_chat_task([{"role": "user", "content": parts}, FINAL_TURN]))
    assert item.prompt == [{"role": "user", "content": "2+2\nis?"}]


@pytest.mark.parametrize("result_keys", [{"tool_call_id": "c1"}, {}])
def test_tool_calls_are_converted(result_keys):
    result = {"role": "tool", "content": 4, **result_keys}
    [item] = load_items(write_chat_task([TURNS[0], CALLING_TURN, result, FINAL_TURN]))
    assert item.prompt[1]["tool_calls"] == [{"id": "c1", "name": "add", "arguments": {"a": 3}}]
    assert item.prompt[2] == {"role": "tool", "content": "4", "tool_call_id": "c1"}


def test_tool_history_is_checked_against_the_backend_before_any_call():
    tool_chat = [TURNS[0], CALLING_TURN, {"role": "tool", "content": "4"}, FINAL_TURN]
    prompts = []
    task = write_task([{"chat": CHAT}] * 40 + [{"chat": tool_chat}], **CHAT_KEYS)
    with pytest.raises(harness.InputError, match=r"item 40 .*tools"):
        harness.run(task, backend=lambda prompt: prompts.append(prompt) or "4")
    assert prompts == []


@pytest.mark.parametrize(
    ("chat", "expected_cause"),
    [
        ("2+2?", "valid list"),
        ([], "at least 1"),
        (TURNS, "the gold is missing"),
        ([SYSTEM, FINAL_TURN], "must end with a user or tool message"),
        ([{"role": "human", "content": "?"}, FINAL_TURN], "messages.0.role"),
        ([{"role": "user"}, FINAL_TURN], "without content"),
        ([{"role": "user", "content": [{"type": "input_audio"}]}, FINAL_TURN], "input_audio"),
        ([TURNS[0], CALLING_TURN, TURNS[2], FINAL_TURN], "'c1' has no result"),
        ([TURNS[0], {"role": "tool", "content": "4"}, FINAL_TURN], "without a matching tool call"),
    ],
)
def test_invalid_conversation_names_its_row(cli, chat, expected_cause):
    cli("run", write_task([{"chat": chat}] * 2, **CHAT_KEYS)).assert_input_error(
        "data.jsonl, line 1", expected_cause
    )


@pytest.mark.parametrize(
    "keys",
    [
        {"judge": {"rubric": "Correct?"}},
        {"scorers": {"c": {"type": "judge", "rubric": "Correct?"}}},
    ],
)
def test_judge_sees_every_turn(keys):
    judge = ScriptedBackend(["VERDICT: PASS"])
    task = write_chat_task(CHAT, answer=None, **keys)
    harness.run(task, backend=lambda prompt: "Four", judge={"backend": judge})
    assert "user: I have 3 pens" in judge.requests[0].prompt
    assert "Reference answer:\n4" in judge.requests[0].prompt


def test_examples_are_earlier_turns():
    example = [{"role": "user", "content": "1+1?"}, {"role": "assistant", "content": "2"}]
    write_file("shots.jsonl", to_jsonl([{"chat": example}]))
    [item] = load_items(write_chat_task(CHAT, examples={"data": "shots.jsonl"}))
    assert item.prompt == [*example, *TURNS]


@pytest.mark.parametrize(
    ("record", "expected_messages"),
    [
        ({"messages": CHAT}, "messages"),
        ({"conversation": TURNS, "answer": 4}, "conversation"),
        ({"input": {"messages": TURNS}, "ideal": 4}, "input.messages"),
    ],
)
def test_init_recognizes_conversations(record, expected_messages):
    task = harness.init(write_file("chats.jsonl", to_jsonl([record])))
    [item] = load_items(task)
    assert yaml.safe_load(task.read_text())["messages"] == expected_messages
    assert item.prompt == TURNS
    assert item.gold == "4"

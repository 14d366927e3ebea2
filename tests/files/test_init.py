from pathlib import Path

import pytest
import yaml
from helpers import get_public_data, to_jsonl, write_file
from task_items import load_items

import harness

QUESTION = "Which planet is the largest?"
PASSAGE = "Jupiter is larger than all the other planets together."
OPTIONS = ["Mars", "Jupiter", "Venus"]
LETTERED_PROMPT = f"{QUESTION}\nA. Mars\nB. Jupiter\nC. Venus\n"
LONG_ANSWER = "so " * 11 + "on"


def write_data(content):
    """Write CSV text, or a record as JSON Lines."""
    if isinstance(content, str):
        return write_file("quiz.csv", content)
    return write_file("quiz.jsonl", to_jsonl([content]))


def infer_items(content, **options):
    return load_items(harness.init(write_data(content), **options))


@pytest.mark.parametrize(
    ("content", "expected_kind", "expected_gold"),
    [
        ("My quiz\n\nQuestion Text;Correct Answer\nx;1,5\ny;2\n", "number", "1.5"),
        ("text,category\n" + "a,spam\nb,ham\n" * 3, "label", "spam"),
        ("sentence,label\nGood film,1\nBad film,0\n", "label", "1"),
        ("question,A,B,C,answer\nx,1,2,3,B\n", "choice", "B"),
        ("question,answer\nx,yes\ny,no\n", "label", "yes"),
        ("input,target\n" + "x,] )\ny,) ]\n" * 4, "text", "] )"),
        ("country,capital\nFrance,Paris\nPeru,Lima\n", "text", "paris"),
        (f"Prompt,Ideal response\nx,{LONG_ANSWER}\n", "judge", LONG_ANSWER),
        ("problem,answer\nx,\\sqrt{2}\n", "math", "\\sqrt{2}"),
    ],
)
def test_answer_kind(content, expected_kind, expected_gold):
    task_path = harness.init(write_data(content))
    assert yaml.safe_load(task_path.read_text())["answer"] == expected_kind
    assert load_items(task_path)[0].gold == expected_gold


@pytest.mark.parametrize(
    ("content", "expected_fragment", "expected_gold"),
    [
        ("Question ID,Question Text,Answer\nQ1,Why?,4\n", "Why?", "4"),
        ("Question #,Question,Answer ($)\n1,Why?,4\n", "Why?", "4"),
        ("Question,Answer A,Answer B,Correct Answer\nWhy?,x,y,B\n", "B. y", "B"),
        ("Question,Option 1,Option 2,Option 3,Answer\nWhy?,x,y,z,2\n", "B. y", "B"),
        ("Question,Model Answer,Correct Answer\nWhy?,3,4\n", "Why?", "4"),
        ("question,answer_type,final_answer,category\nWhy?,int,4,x\n", "Why?", "4"),
        ("question_number,question_kind,question,answer\n1,x,Why?,4\n", "Why?", "4"),
        ("text,aspect,label\nFine food,service,bad\n", "aspect: service\nFine food", "bad"),
        ("source,target\nGuten Tag zusammen und herzlich willkommen,Hello\n", "Guten", "hello"),
        ("Pregunta,Respuesta,Tema\nWhy?,4,x\n", "Why?", "4"),
        ("premise,hypothesis,label\nIt rains all day.,Wet.,yes\n", "day.\nWet.", "yes"),
        ("question,options,answer\nWhy?,\"['x', 'y']\",y\n", "B. y", "B"),
        ('Question,Choices,Answer\nWhy?,"A) x\nB) y\nC) z",B\n', "A. x\nB. y\nC. z", "B"),
        ("Question,Answer options,Answer\nWhy?,(a) x; (b) vitamin D) y,b\n", "x\nB. vitamin", "B"),
        ("Question,Options,Answer\nWhy?,x|y|z,y\n", "B. y", "B"),
        ("Question,Options,Answer\nWhy?,x; y; z,B\n", "B. y", "B"),
        ('Question,Options,Answer\nWhy?,"x, y, z",B\n', "x, y, z", "B"),
        ('Question,Options,Answer\nWhy?,x; y; z,"A,C"\n', "letters of all", "A,C"),
        ("Question,Answer\nWhy? A. x B. y,B\n", "letter of the right option", "B"),
        ("Essay,Grade\nA fine day.,A\nBad.,C\n", "Choose one of: A, C", "A"),
        ("Text,Label\nx,007\ny,no\nz,no\nw,a: b\nv,no\nu,no\n", "007, a: b, no", "007"),
        ("Category,Question,Best Answer,Wrong Answers\nx,Why?,Rain,Snow\n", "Why?", "rain"),
    ],
)
def test_csv_columns(content, expected_fragment, expected_gold):
    item = infer_items(content)[0]
    assert expected_fragment in item.prompt
    assert item.gold == expected_gold


@pytest.mark.parametrize(
    "record",
    [
        {
            "question": {
                "stem": QUESTION,
                "choices": [{"text": text, "label": str(n)} for n, text in enumerate(OPTIONS, 1)],
            },
            "answerKey": "2",
        },
        {"question": QUESTION, "choices": {"text": OPTIONS, "label": list("123")}, "answer": "2"},
        {"question": QUESTION, "options": dict(zip("ABC", OPTIONS, strict=True)), "answer": "B"},
        {"question": QUESTION, "options": OPTIONS, "answer_index": 1, "rationale": PASSAGE},
        {"ctx": QUESTION, "ctx_a": QUESTION[:-2], "endings": OPTIONS, "label": 1},
        {"goal": QUESTION, "ans0": "Mars", "ans1": "Jupiter", "ans2": "Venus", "label": 1},
        {"input": {"question": QUESTION, "options": OPTIONS}, "target": "Jupiter"},
    ],
)
def test_multiple_choice_layouts(record):
    [item] = infer_items(record)
    assert item.prompt.startswith(LETTERED_PROMPT)
    assert item.gold == "B"


@pytest.mark.parametrize(
    "record",
    [
        {"input": QUESTION, "target_scores": {"Jupiter": 1, "Mars": 0, "Venus": 0}},
        {
            "question": QUESTION,
            "correct_answer": "Jupiter",
            "distractor1": "Mars",
            "distractor2": "Venus",
            "support": PASSAGE,
        },
    ],
)
def test_options_that_list_the_correct_one_first_are_shuffled(record):
    items = load_items(harness.init(write_file("quiz.jsonl", to_jsonl([record] * 20))))
    assert all(f"{item.gold}. Jupiter" in item.prompt for item in items)
    assert {item.gold for item in items} == set("ABC")
    assert PASSAGE not in items[0].prompt


@pytest.mark.parametrize(
    "record",
    [
        {"Question": QUESTION, "Body": PASSAGE, "Equation": "x = Jupiter", "Answer": "Jupiter"},
        {"question": QUESTION, "context": PASSAGE, "answers": {"text": ["Jupiter"], "start": [0]}},
        {"question": QUESTION, "story": PASSAGE, "answers": [{"text": "Jupiter", "start": 0}]},
        {"query": QUESTION, "reading_passage": PASSAGE, "answer": {"aliases": ["Jupiter"]}},
        {"instruction": PASSAGE, "input": QUESTION, "output": "Jupiter", "category": "space"},
    ],
)
def test_context_precedes_the_question(record):
    [item] = infer_items(record)
    assert item.prompt.startswith(f"{PASSAGE}\n{QUESTION}\nEnd with")
    assert item.gold == "jupiter"


def test_chat_messages_become_the_system_prompt_and_the_prompt():
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": QUESTION}]
    [item] = infer_items({"input": messages, "ideal": "Jupiter"})
    assert item.system == "Be brief."
    assert item.prompt == messages[1:]
    assert item.gold == "jupiter"


@pytest.mark.parametrize(
    ("content", "expected_golds"),
    [
        ("What is 1+1?,2\nWhat is 2+2?,4\n", ["2", "4"]),
        ("Where is Paris?,France\nWhere is Lima?,Peru\n", ["france", "peru"]),
        ("Which is odd?,1,-1,0,A\nWhich is even?,1,2,text,B\n", ["A", "B"]),
        ("Satz,Urteil\n" + "Ein Satz,falsch\nZwei Hunde,correct\n" * 3, ["falsch", "correct"] * 3),
        ("Exported:,today\nFrage,Ergebnis\nx,1\ny,2\n", ["1", "2"]),
    ],
)
def test_no_data_row_is_dropped(content, expected_golds):
    assert [item.gold for item in infer_items(content)] == expected_golds


@pytest.mark.parametrize(
    ("content", "expected_reason"),
    [
        ("France,Paris\nPeru,Lima\n", "header or data"),
        ("3,Rates rise again,The bank raised them.\n1,Storm hits,It rained a lot.\n", "no header"),
        ("question,answer,label\nWhy?,Rain,yes\n", "any of: answer, label"),
        ("question,category\nWhy?,weather\n", "no column is named like a gold"),
        ("body,__expected\nGood day,contains:Tag\n", "assertions"),
        ({"question": QUESTION, "snippet": PASSAGE, "answer": "x"}, "may need snippet"),
        ({"text": "It is 2+2. The answer is 4.", "gold": 4}, "contains the gold"),
        ({"tokens": [12, 14], "gold": 4}, "no column is named like a question"),
        ({"prompt": QUESTION, "entry_point": "f", "solution": "pass"}, "programming problems"),
        ({"context": PASSAGE, "qas": [{"question": QUESTION}], "more": [{}]}, "several questions"),
    ],
)
def test_uncertain_columns_are_listed_and_nothing_is_written(cli, content, expected_reason):
    cli("init", write_data(content)).assert_input_error(expected_reason, "--prompt", "--gold")
    assert not Path("quiz.yaml").exists()


def test_row_without_a_question_is_an_error(cli):
    records = [{"question": QUESTION, "answer": 4}, {"answer": 5}]
    cli("init", write_file("quiz.jsonl", to_jsonl(records))).assert_input_error(
        "line 2", "'question'"
    )


def test_explicit_columns():
    content = "Language,Source Text,Translation,Notes\nGerman,Good day to you all,Tag,x\n"
    [item] = infer_items(content, prompt=["Language", "Source Text"], gold="Translation")
    assert item.prompt.startswith("language: German\nGood day to you all\n")
    assert item.gold == "tag"


def test_explicit_columns_of_a_headerless_file():
    content = "3,Rates rise again,The bank raised them.\n1,Storm hits,It rained a lot.\n"
    items = infer_items(content, prompt=["column_3"], gold="column_1")
    assert [item.gold for item in items] == ["3", "1"]


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"gold": "anser"}, "Did you mean 'answer'"),
        ({"prompt": ["answer"], "gold": "answer"}, "must not"),
    ],
)
def test_invalid_explicit_columns(options, expected_message):
    with pytest.raises(harness.InputError, match=expected_message):
        infer_items("question,answer\nWhy?,4\n", **options)


def test_task_file_is_never_overwritten(cli):
    data_path = write_file("my data/quiz.csv", "question,answer\nWhy?,4\n")
    assert cli("init", data_path).code == 0
    assert cli("run --dry-run", "my data/quiz.yaml").code == 0
    cli("init", data_path).assert_input_error("never overwritten")


def test_label_that_looks_like_a_number_stays_text():
    assert infer_items("text,label\nx,1e3\ny,1.10\n")[0].gold == "1e3"


@pytest.mark.parametrize("column", ["choices", "answers"])
def test_irregular_row_among_lists_of_objects_is_reported(column):
    cells = [[{"text": "A"}, {"text": "B"}]] * 3 + [["A", "B"]]
    gold = {"answer": "A"} if column == "choices" else {}
    rows = [{"question": QUESTION, column: cell, **gold} for cell in cells]
    with pytest.raises(harness.InputError, match="line 4"):
        harness.init(write_file("quiz.jsonl", to_jsonl(rows)))


def test_group_column_is_only_suggested():
    task_path = harness.init(write_data("question,answer,group\nWhy?,4,north\n"))
    assert "\n# group: group" in task_path.read_text()
    assert load_items(task_path)[0].group is None


def test_rows_can_be_reordered_and_a_label_corrected_after_init():
    header = "Ticket ID,Message,Category\n"
    lines = [f"T-{n},text {n},{label}\n" for n, label in enumerate(["a", "b"] * 4 + ["aa"])]
    write_file("t.csv", header + "".join(lines))
    run = harness.run(harness.init("t.csv", out="new/t.yaml"), backend=lambda prompt: "a").run
    write_file("t.csv", header + "".join(reversed(lines)).replace("aa", "a"))
    assert [change.id for change in harness.rescore(run).changed] == ["T-8"]


@pytest.mark.integration
@pytest.mark.parametrize(
    ("file_name", "expected_count", "expected_gold"),
    [
        ("arc/arc_challenge.jsonl.gz", 1172, "C"),
        ("banking77/test.csv", 3080, "card_arrival"),
        ("mgsm/mgsm_ja.tsv", 250, "18"),
        ("mmlu/dev.jsonl.gz", 285, "B"),
    ],
)
def test_public_data(file_name, expected_count, expected_gold):
    items = load_items(harness.init(get_public_data(file_name), out="t.yaml"))
    assert len(items) == expected_count
    assert items[0].gold == expected_gold

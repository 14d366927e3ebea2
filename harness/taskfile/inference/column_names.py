"""The names that data sets commonly give to their columns, in normalized form."""

import re


def _split_names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# Tiers of gold names. The first tier that has a match decides.
EXPLICIT_GOLD_NAMES = _split_names(
    "correct_answer right_answer best_answer ground_truth groundtruth gold gold_answer"
    " gold_label final_answer expected_answer expected_output expected reference_answer"
    " final_decision answerkey answer_key"
)
COMMON_GOLD_NAMES = _split_names(
    "answer answers target targets label ideal reference antwort lösung réponse respuesta"
    " resposta risposta cevap ответ 答案"
)
WEAK_GOLD_NAMES = _split_names("solution correct cop output response completion")
# One word of a longer name, as in `correct_option`.
GOLD_WORDS = frozenset(
    _split_names("answer answers gold expected ideal correct label target solution")
)
CLASS_NAMES = _split_names("sentiment intent emotion category class grade")

# In order of preference.
QUESTION_NAMES = _split_names(
    "question stem question_stem problem prompt query input inputs instruction goal ctx frage"
    " pregunta pergunta domanda soru вопрос 问题"
)
# Texts to classify. Beside a question, they are either its context or a model's reply.
TEXT_NAMES = _split_names("text sentence message review comment tweet utterance content essay")
# What a text is classified with respect to. These are short, so the prompt labels them.
TARGET_TERM_NAMES = ("aspect", "entity", "word")
# Columns that the question depends on, in prompt order.
CONTEXT_NAMES = (
    _split_names(
        "instruction instructions context contexts passage paragraph article story document table"
        " scenario background body premise hypothesis sentence1 sentence2 sentence_1 sentence_2"
        " question1 question2 text1 text2"
    )
    + TARGET_TERM_NAMES
)
SYSTEM_NAMES = ("system", "system_prompt", "system_message")

OPTION_LIST_WORDS = frozenset(_split_names("choices options endings candidates continuations"))
OPTION_NAME = re.compile(
    r"(?P<prefix>(?:mc_)?(?:option|opt|op|choice|answer|ans|sol|ending|output)_?|_?)"
    r"(?P<position>[a-j]|\d{1,2})"
)
DISTRACTOR_NAME = re.compile(r"(?:distractor|(?:incorrect|wrong)(?:_answer)?)_?\d+")
ID_NAME = re.compile(r"(?:^|_)id$|^(?:(?:question|item)_)?(?:no|nr)$")
GROUP_NAME = re.compile(r"(?:^|_)(?:group|cluster)(?:_|$)")

# Words that mark a column as a description of the row, and not as the question or the gold.
METADATA_WORDS = frozenset(
    _split_names(
        "id ids uid idx index no nr num number type source src url title subject topic category"
        " domain split level difficulty meta metadata tags date author annotator annotators parse"
        " length count start confidence group cluster"
    )
)
# Words that mark a column as derived from the answer, or as a model's output. It is never shown.
ANSWER_DERIVED_WORDS = frozenset(
    _split_names(
        "explanation rationale reasoning solution steps equation formula cot exp support evidence"
        " facts decomposition hint notes feedback answer answers label labels"
    )
)
PREDICTION_WORDS = frozenset(
    _split_names("model pred predicted prediction generated actual student incorrect wrong")
)
TOOL_NAMES = ("tools", "functions", "function")
# Columns of a programming benchmark, whose replies must be executed.
CODE_TEST_NAMES = frozenset(_split_names("entry_point test_list test_cases canonical_solution"))

HEADER_NAMES = frozenset(
    [
        *EXPLICIT_GOLD_NAMES,
        *COMMON_GOLD_NAMES,
        *WEAK_GOLD_NAMES,
        *CLASS_NAMES,
        *QUESTION_NAMES,
        *TEXT_NAMES,
        *CONTEXT_NAMES,
        *OPTION_LIST_WORDS,
        "id",
        "question_text",
    ]
)

import asyncio

import pytest

from harness.sandbox.options import SandboxOptions
from harness.sandbox.tool import create_python_tool
from harness.scorers.code import CodeScorer, extract_program
from harness.tools import execute_tool_call

SOLUTION = "def add(a, b):\n    return a + b\n"
WRONG_SOLUTION = "def add(a, b):\n    return a - b\n"
TESTS = "assert add(1, 2) == 3"


def score_reply(reply, tests=TESTS, preamble=""):
    return asyncio.run(CodeScorer(SandboxOptions()).score_reply(reply, tests, preamble))


def format_block(source, language="python"):
    return f"```{language}\n{source}```\n"


@pytest.mark.parametrize(
    "reply",
    [
        SOLUTION,
        f"Here it is:\n{format_block(SOLUTION)}It adds.",
        format_block(SOLUTION, language=""),
        f"```Python\r\n{SOLUTION}",
        "1. Define it:\n   ```python\n   def add(a, b):\n       return a + b\n   ```",
        f"<answer>\n{format_block(SOLUTION)}</answer>",
        format_block(SOLUTION) + format_block("def test_add():\n    assert add(1, 1) == 3\n"),
        format_block(SOLUTION) + format_block("RESULT = add(input(), input())\n"),
        format_block(SOLUTION) + format_block(">>> add(1, 2)\n3\n"),
        format_block("pip install add\n", "sh") + format_block(SOLUTION) + format_block("3\n", ""),
        format_block(WRONG_SOLUTION + TESTS + "\n") + "Corrected:\n" + format_block(SOLUTION),
    ],
)
def test_program_is_extracted(reply):
    assert extract_program(reply) == SOLUTION


@pytest.mark.parametrize(
    ("reply", "preamble"),
    [
        (
            format_block("import operator\n")
            + format_block("def add(*x): return operator.add(*x)\n"),
            "",
        ),
        (format_block("BASE = 0\n") + format_block("def add(*x): return sum(x, BASE)\n"), ""),
        (SOLUTION + "if __name__ == '__main__':\n    print(add(input(), input()))", ""),
        ("from __future__ import annotations\n" + SOLUTION, "import math"),
        (" \n\n    return a + b\n", "def add(a, b):\n    pass"),
        ("    return a + b\n", 'def add(a, b):\n    """Add."""\n'),
        ("def add(a, b):\n    return math.fsum([a, b])", "import math"),
        ("import dataclasses\n@dataclasses.dataclass\nclass Pair:\n    a: 'int'\n" + SOLUTION, ""),
    ],
)
def test_correct_program_passes(reply, preamble):
    assert score_reply(reply, preamble=preamble).value == 1


@pytest.mark.parametrize(
    ("reply", "expected_category", "expected_text"),
    [
        (WRONG_SOLUTION, "assertion", TESTS),
        ("def add(a, b):\n    return a / 0", "exception", "ZeroDivisionError"),
        ("I cannot write that.", "exception", "SyntaxError"),
        ("", "exception", "no program"),
        ("data = bytearray(2**30)", "memory", "sandbox.memory_mb=512"),
        ("import sys\nsys.exit(0)", "exception", "SystemExit"),
        ("import os\ndef add(a, b):\n    os._exit(0)", "exception", "exited early"),
        ("import os\nprint('passed\\n', flush=True)\nos._exit(0)", "exception", "exited early"),
        ("import builtins\nbuiltins.exec = print\n" + WRONG_SOLUTION, "assertion", TESTS),
        ("raise ValueError('\\ud800')", "exception", "ValueError"),
    ],
)
def test_failure_has_its_category(reply, expected_category, expected_text):
    score = score_reply(reply)

    assert score.value == 0
    assert score.category == expected_category
    assert expected_text in score.explanation


def test_deep_memoised_recursion_passes():
    reply = "from functools import cache\n@cache\ndef count(n):\n    return n and count(n - 1) + 1"

    assert score_reply(reply, "assert count(450) == 450").value == 1


def test_crash_of_the_runtime_is_missing_data():
    reply = "def count(n):\n    return n and sum(map(count, [n - 1])) + 1"

    score = score_reply(reply, "assert count(900) == 900")

    assert score.value is None
    assert "sandbox.kind=bubblewrap" in score.explanation
    assert score_reply(SOLUTION).value == 1


@pytest.mark.parametrize(
    ("tests", "preamble", "expected_message"),
    [
        ("# none", "", "no statement"),
        ("import math\nMETADATA = {}\ndef check(f):\n    assert f()", "", "add a call"),
        (f"import math\n{[TESTS]}", "", "line 2 of tests is a list"),
        (f"if __name__ == '__main__':\n    {TESTS}", "", "__name__"),
        ("EPSILON = float('1e-6')\ndef test_f():\n    assert f(1) == 2", "", "defines test_f"),
        ("class Checks(TestCase):\n    def run(self): self.assertTrue(0)\nmain()", "", "Checks"),
        ("f(1) == 2", "", "can never fail"),
        ("assert (f(1) == 2, 'message')", "", "can never fail"),
        ("print(f(1) == 2)", "", "no statement"),
        ("assert (", "", "tests is not valid Python"),
        (TESTS, "def", "preamble is not valid Python"),
    ],
)
def test_invalid_tests_are_rejected(tests, preamble, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        CodeScorer(SandboxOptions()).validate_tests(tests, preamble)


@pytest.mark.parametrize(
    ("code", "expected_text", "is_error"),
    [
        ("if __name__ == '__main__':\n    print(6 * 7)\n    raise SystemExit", "42", False),
        ("6 * 7", "Use print()", False),
        ("print('before')\n1 / 0", "ZeroDivisionError: division by zero\nbefore", True),
    ],
)
def test_python_tool_returns_the_output_or_the_error(code, expected_text, is_error):
    call = {"id": "1", "name": "python", "arguments": {"code": code}}

    message = asyncio.run(execute_tool_call(create_python_tool(), call))

    assert expected_text in message["content"]
    assert message.get("is_error", False) == is_error

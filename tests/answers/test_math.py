import asyncio
from contextlib import closing

import pytest
from helpers import write_task
from reading import read_reply

import harness
from harness.answers.math_process import MathProcess
from harness.answers.symbolic import MathReader
from harness.testing import ScriptedBackend


def score_reply(reply, gold):
    reader = MathReader()
    item = harness.Item("0", "?", reader.parse_gold(gold))
    return reader.score(reader.read(reply, item), item)


@pytest.mark.parametrize(
    ("reply", "gold"),
    [
        ("Answer: $\\boxed{5}$\n\nThe answer is consistent with the constraints.", "5"),
        ("**Final answer:** The value of $x$ is $5$.", "5"),
        ("So the result is\n\\[\n\\frac{3}{4}\n\\]", "0.75"),
        ("So the result is\n$$\n\\frac{3}{4}\n$$", "0.75"),
        ("The length is 2√3 units.", "2\\sqrt{3}"),
        ("Answer: x² + 1", "1+x^2"),
        ("Answer: pi/2", "\\frac{\\pi}{2}"),
        ("\\boxed{0.000000002}", "2\\times10^{-9}"),
        ("Answer: x**2 + 1", "1+x^2"),
        ("Answer: $x = 2$ or $x = 3$", "3, 2"),
        (r"\boxed{6.02 \times 10^{23}}", "6.02e23"),
        ("Answer: 6.02E+23", r"602 \cdot 10^{21}"),
        ("Answer: 4.8 x 10^-19", r"48 \times 10^{-20}"),
        ("Answer: 4.8 × 10⁻¹⁹", "4.8e-19"),
        (r"\boxed{4.8 \times 10^{-19} \text{ C}}", "4.8e-19"),
        ("The charge is 4.8e-19 coulombs.", r"4.8\times10^{-19}"),
        (r"\boxed{10^{-20}}", "1e-20"),
        (r"\boxed{(2e-20, 3)}", r"(2 \times 10^{-20}, 3)"),
        (r"\boxed{\frac{1}{2} \times 10^{3}}", "500"),
        (r"\boxed{0.333333}", r"\frac{1000}{3000}"),
        (r"\boxed{0.01\sqrt{2}}", r"\frac{\sqrt{2}}{100}"),
        ("Answer: 3 - sqrt(7)", r"3-\sqrt{7}"),
        ("Answer: 2 sqrt 3", r"\sqrt{12}"),
        ("Answer: 2*sqrt(3)/3", r"\frac{2}{\sqrt{3}}"),
        ("Answer: sqrt(2 + sqrt(3 * (1 + 1)))", r"\sqrt{2+\sqrt{6}}"),
        ("The root is 3 - sqrt(7).", r"3-\sqrt{7}"),
        ("The answer is 3 - sqrt(7), since it is positive.", r"3-\sqrt{7}"),
        ("Answer: 1 + sin(x)", r"\sin x + 1"),
        ("Answer: cbrt(8)", "2"),
        ("The side is 2 * cbrt(3).", r"\sqrt[3]{24}"),
        ("Answer: ∛27 + ∜16", "5"),
        (r"\boxed{1.5\mathrm{e}{-3}}", "0.0015"),
        (r"\boxed{1.5\text{E}+3}", "1500"),
        ("Answer: 3 x 10^8 m/s", "3e8"),
        ("The speed is 3 x 10^8 m/s.", r"3 \times 10^{8} \text{ m/s}"),
        ("Answer: 9.8 m/s²", "9.8"),
        ("Answer: 6.63e-34 J s", r"6.63 \times 10^{-34}"),
        ("Answer: 300000000", "3 x 10^8 m/s"),
        (r"\boxed{2m}", "m + m"),
        (r"\boxed{2 m}", "2"),
        (r"\boxed{2\,\mathrm{m}}", "2"),
        (r"\boxed{2}", "2 m"),
        (r"\boxed{5cm}", "5"),
        (r"\boxed{2\sqrt{3} \text{ square units}}", r"\sqrt{12}"),
        (r"\boxed{\frac{1}{2}\text{ cm}^2}", "0.5"),
        (r"\boxed{5\text{ meters}}", r"5\text{ m}"),
        (r"\boxed{5\text{ hr}}", "5 h"),
        ("It costs $5 and then $7.", "7"),
        ("Answer: 2^10", "1024"),
        ("Answer: 4^(1/2)", "2"),
        (r"\boxed{2^{2^3}}", "256"),
        (r"\boxed{20!}", "2432902008176640000"),
        ('{"answer": "[1, 4)", "steps": 3}', "[1,4)"),
        ('{"final_answer": -3.5, "checked": true}', "-7/2"),
        ('```json\n{\n  "answer": "\\\\frac{1}{2}",\n  "note": "$x = 3$"\n}\n```', "0.5"),
        (r'{"answer": "\frac{1}{2}", "note": "a wrong guess"}', "0.5"),
    ],
)
def test_equal_expressions(reply, gold):
    assert score_reply(reply, gold) == 1


@pytest.mark.parametrize(
    ("vote", "gold"),
    [
        ("0.000000005", r"2\times10^{-9}"),
        ("0.000000005", "0.0000002"),
        ("0.000000005", "0"),
        (r"4.8 \times 10^{-19}", r"1.6 \times 10^{-19}"),
        (r"4.8 \times 10^{-40}", "0"),
        ("10^{-30}", "10^{-31}"),
        ("2^{-100}", "3^{-100}"),
        (r"\frac{3}{10^{25}}", r"\frac{4}{10^{25}}"),
        (r"\sqrt{2} \times 10^{-20}", r"\sqrt{3} \times 10^{-20}"),
        (r"3\pi \cdot 10^{-30}", r"2\pi \cdot 10^{-30}"),
        (r"q = 4.8 \times 10^{-19}", r"1.6 \times 10^{-19}"),
        (r"(1, 4.8 \times 10^{-19})", r"(1, 1.6 \times 10^{-19})"),
        (r"4.8 \times 10^{-19} x", r"1.6 \times 10^{-19} x"),
        (r"4.8 \times 10^{-19} \text{ J}", r"1.6 \times 10^{-19} \text{ J}"),
        ("4.8e-19", "4.8e-18"),
        ("6.02e23", "6.03e23"),
        (r"2\mathrm{e} - 3", "0.002"),
        ("3 x 10^8 m/s", "3e7"),
        ("5 kJ", "5 MJ"),
        ("5 y", "5"),
        (r"-\frac{1}{2}", "1/2"),
        (r"2\frac{1}{2}", "21/2"),
        (r"\frac{1}{0}", "1"),
        ("2m", "2"),
        ("2", "2t"),
        ("2h", "2s"),
        ("3 + 2ab", "5"),
        (r"\pi r^2 h", r"\pi r^2"),
        (r"2\mathrm{i}", "2"),
        (r"2\mathbf{v}", "2"),
        (r"5\text{ cm}", r"5\text{ m}"),
        (r"5\text{ mJ}", r"5\text{ MJ}"),
        (r"2\text{ or }\frac{3}{4}", "2"),
        (r"2\text{ ft } 3\text{ in}", "2"),
        (r"\frac{11}{2}\text{ cm}", r"\frac{1}{12}\text{ cm}"),
    ],
)
def test_different_expressions_are_not_equal(vote, gold):
    assert score_reply(f"\\boxed{{{vote}}}", gold) == 0


@pytest.mark.parametrize("vote", ["(10^{9})!", "9^{9^{9^9}}", "((9!)!)!", r"2^{10^{12}} + 1"])
def test_an_oversized_expression_is_incorrect_on_any_thread(vote):
    async def score_in_event_loop():
        return score_reply(f"\\boxed{{{vote}}}", "1")

    assert asyncio.run(asyncio.to_thread(asyncio.run, score_in_event_loop())) == 0


@pytest.mark.integration
def test_the_worker_restarts_after_a_timeout():
    with closing(MathProcess(timeout_seconds=2)) as process:
        assert not process.send_request("(10^{9})!", "1")  # skips the check of its size
        assert process.send_request("1 + 1", "2")


def test_equivalent_expressions_are_one_vote():
    task = write_task([{"q": "?", "a": r"\frac{\sqrt{2}}{2}"}], answer="math")
    replies = [
        r"\boxed{3}",
        r"\boxed{3}",
        r"$\boxed{1/\sqrt{2}}$",
        r"The answer is $\sqrt{0.5}$.",
        r"\boxed{\dfrac{\sqrt2}{2}}",
    ]
    (item,) = harness.export(harness.run(task, backend=ScriptedBackend(replies), n=5).run)
    assert item["votes"] == ["3", "3", *[r"1/\sqrt{2}"] * 3]
    assert item["correct"]


def test_two_boxed_alternatives_cast_no_vote():
    assert read_reply(r"\boxed{3} or \boxed{4}", "4", answer="math") == (None, 0)

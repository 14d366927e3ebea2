import pytest
from reading import read_reply

from harness import Item
from harness.answers.choice import ChoiceReader

COLORS = ["red", "green", "blue", "pink"]
NUMBERS = ["12", "15", "18", "24", "30", "36", "45", "60", "72", "90"]
BLOOD_TYPES = ["O", "A", "B", "AB"]


def read_choice(reply, choices):
    return ChoiceReader().read(reply, Item("0", "?", choices=choices))


@pytest.mark.parametrize(
    ("reply", "vote"),
    [
        ("Answer: Because of B, I pick (C)", "C"),
        ("c", "C"),
        ("Answer: C\n\nThe answer is not A, because red is warm.", "C"),
        ("Correct answer: C\n\nIncorrect answer: A is warm", "C"),
        ("Answer: C because (A) is warm", "C"),
        ("Answer: **C**. Note (A) is a distractor.", "C"),
        ("The correct option is C.\n\nOption A is wrong, and B is green.", "C"),
        ("**C) blue**\n\nA) red is warm.\nB) green is not it.", "C"),
        ("答案是C选项。", "C"),
        ("정답은 C입니다.", "C"),
        ("**C**", "C"),
        ("C. blue, unlike (A)", "C"),
        ("The answer is (c).", "C"),
        ("Answer: blue", "C"),
        ("The answer is clearly blue.", "C"),
        ("A cat would say so. I think C", "C"),
        ("C is correct. The others are warm colours.", "C"),
        ("A. red: no\nB. green: no\nSo it is C.", "C"),
        ("The answer is A because it is warm", "A"),
        ("C is the correct answer. B is the colour of grass.", "C"),
        ("Option C is correct because option A is warm.", "C"),
        ("I choose C because A is too warm.", "C"),
        ("The sky is **C) blue**. Roses are red.", "C"),
        ("Let us see whether A is correct. It is warm. That leaves C.", "C"),
        ("Answer: A or B", None),
        ("Answer: Z", None),
        ("(A) is warm and (B) is not. So the answer is none of them.", None),
        ("Look at (B), which is green. That is a colour that", None),
        ('{"answer": "C", "why": "the answer is A only at dusk"}', "C"),
        ("The answer is (C).\n\nQuestion:\nWhich is warm?\nAnswer: The answer is (A).", "C"),
        ("Answer: C, A is too warm", "C"),
        ("Answer: C, A and B are wrong", "C"),
        ("Answer: C, I think", "C"),
        ("The answer is option C.", "C"),
        ("Answer: $\\boxed{\\text{C}}$", "C"),
        ("Not A. Not B. Probably C.", "C"),
        ("I'd go with C here.", "C"),
        ("It has to be C", "C"),
        ("If A is correct, the sky is warm.", None),
        ("Roses bloom. They are red, so (A) is true. The false one is (C).", "C"),
        ("A. red\nB. green\nC. blue\nD. pink", "A,B,C,D"),
        ("Option A is a warm color. Option B is the color of grass.", None),
    ],
)
def test_read_one_letter(reply, vote):
    assert read_choice(reply, COLORS) == vote


@pytest.mark.parametrize(
    "reply",
    [
        "The color of the sky is:\n\nC. blue\n\nShort wavelengths scatter most.",
        "The color of the sky is:\n\n**C) Blue**\n\nRed and green scatter less.",
        "Looking at the options:\n\n(C) blue\n\nThis is due to scattering.",
        "The sky is:\nC. blue\n\nA. red appears at dusk.\nB. green never appears.",
        "The coolest one is C. Short wavelengths scatter most.",
        "The coolest one is C. The warmest is A.",
        "The coolest one is (C). Unlike red, it scatters.",
        "The coolest one is C: blue. Option A is a warm color.",
        "The coolest one is C, blue. Grass is green.",
        "It's C. A prism shows why.",
        "That would be option C. Therefore the sky does not look red.",
        "Air scatters light. The coolest one is C. Grass is green.",
        "C. Short wavelengths scatter most. The best known counterexample is dusk.",
        "C\n\nRed scatters less, so (A) cannot be seen.",
        "C - blue. Red scatters less.",
        "C (blue) because short wavelengths scatter.",
        "C, because short wavelengths scatter.",
        "C because short wavelengths scatter.",
        "Option C. Short wavelengths scatter most.",
        "Option C describes the sky. Grass is green.",
        "**C** describes the sky. Grass is green.",
        "Blue. Red and green scatter less.",
        "The sky is blue. Red and green scatter less.",
        "My choice: C\nRed scatters less.",
        "I believe C. Red scatters less.",
        "I pick C over A.",
        "Of these, only C scatters strongly. The others pass through.",
        "The one that appears if the air is clear is C. It scatters most.",
        "Which is coolest? C. It scatters most.",
        "The sky is **blue (C)**.\n\n- A. red: too warm\n- B. green: absent",
        "At first it seems to be A. Actually, it is C.",
    ],
)
def test_a_selection_may_be_followed_by_its_explanation(reply):
    assert read_choice(reply, COLORS) == "C"


@pytest.mark.parametrize(
    "reply",
    [
        "The work done is 53 J.",
        "The current is 2.5 A",
        "It cools to 21 °C.",
        "Answer: 53 J",
        "The answer is $53\\,\\text{J}$.",
        "The answer is 21°C.",
        "The force is F = m * a = 14 newtons.",
        "We get p = F/A, about 14 pascals.",
        "So the energy is E = 14.",
        "Here A is the area of the plate.",
        "The line passes through point B.",
        "Thus P(A) is 0.31.",
        "The voltage is V = I R, so 14 volts.",
        "Halving 30 leaves 14.5, which is not listed.",
        "The sum is 60 + 7 = 67.",
        "We get 7 when we divide by 12.",
        "So 45 * 3 is 135.",
        "We start with 36 apples and end with 7.",
        "Answer: 60 + 7 = 67",
        "The answer is 1,024.",
        "I got 7, which is not 12 or 15.",
        "The result is 7, far from 90.",
    ],
)
def test_units_variables_and_intermediate_numbers_are_not_options(reply):
    assert read_choice(reply, NUMBERS) is None


@pytest.mark.parametrize(
    "reply",
    [
        "30",
        "The total is 18 + 12 = 30.",
        "Multiplying gives 30 J.",
        "Answer: 30 J",
        "Answer: 15 * 2 = 30",
        "The work is 30 J, so E.",
        "The answer is (E) 30 J.",
        "Answer: E = 30",
    ],
)
def test_a_numeric_result_selects_its_option(reply):
    assert read_choice(reply, NUMBERS) == "E"


@pytest.mark.parametrize(
    ("reply", "vote"),
    [
        ("Answer: A, B, C, D", "A,B,C,D"),
        ("A, B, C, D", "A,B,C,D"),
        ("Answer: A B C D", "A,B,C,D"),
        ("Answer: C, A", "A,C"),
        ("Answer: AC", "A,C"),
        ("Answer: a, c", "A,C"),
        ("Answer: **A** and **C**, since both are primary.", "A,C"),
        ("Answer: (A), (C)", "A,C"),
        ("Answer: (A)(C)", "A,C"),
        ("Answer: A; C", "A,C"),
        ("Answer: A. red, C. blue", "A,C"),
        ("Answer:\nA. red\nC. blue\n\nBoth are primary.", "A,C"),
        ("Answer:\n- A\n- C", "A,C"),
        ("Answer: AC, since both are primary.", "A,C"),
        ("The correct answers are A and C.", "A,C"),
        ("The correct options are A, C, and D.", "A,C,D"),
        ("Both A and C are correct.", "A,C"),
        ("A\nC", "A,C"),
        ("\\boxed{A, C}", "A,C"),
        ('{"answer": ["A", "C"], "confidence": 1}', "A,C"),
        ("Answer: A, B or C", None),
        ("Answer: A/C", None),
        ("Answer: red, blue", None),
    ],
)
def test_several_letters_are_one_vote(reply, vote):
    assert read_choice(reply, COLORS) == vote


@pytest.mark.parametrize("choices", [["I only", "E. coli", "neither", "A and B"], []])
@pytest.mark.parametrize(
    ("reply", "vote"),
    [
        ("The answer is (D) A and B.", "D"),
        ("Answer: D. A and B", "D"),
        ("Answer: (A) I only", "A"),
        ("Answer: B (E. coli)", "B"),
    ],
)
def test_letters_in_an_options_text_are_not_selected(reply, vote, choices):
    assert read_choice(reply, choices) == vote


@pytest.mark.parametrize(
    ("gold", "choices", "expected"),
    [
        ("blue", COLORS, "C"),
        ("(c)", COLORS, "C"),
        ("C,A", COLORS, "A,C"),
        ("A and C", COLORS, "A,C"),
        ("BD", COLORS, "B,D"),
        ("B", BLOOD_TYPES, "B"),
        ("(B)", BLOOD_TYPES, "B"),
        ("O", BLOOD_TYPES, "A"),
        ("AB", BLOOD_TYPES, "D"),
    ],
)
def test_parse_gold(gold, choices, expected):
    assert ChoiceReader().parse_gold(gold, choices) == expected


@pytest.mark.parametrize("gold", ["", "Z", "A,Z", "AA", "bad", "A or B", "2"])
def test_a_gold_that_is_no_option_is_rejected(gold):
    with pytest.raises(ValueError, match="neither an option's letter nor its text"):
        ChoiceReader().parse_gold(gold, COLORS)


@pytest.mark.parametrize(
    ("reply", "gold", "score"),
    [("Answer: C and A", "AC", 1), ("Answer: A", "A,C", 0), ("Answer: A, C", "A", 0)],
)
def test_all_letters_must_match_the_gold(reply, gold, score):
    assert read_reply(reply, gold, answer="choice", choices=COLORS)[1] == score

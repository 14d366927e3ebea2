"""Convert the plain-text and Unicode notation of mathematics to LaTeX."""

import re
from decimal import Decimal
from fractions import Fraction

from harness.answers.numerals import convert_superscripts

_MAX_NESTING_DEPTH = 5
_SYMBOLS = str.maketrans({"π": "\\pi ", "×": "*", "·": "*", "−": "-"})
_PYTHON_POWER = re.compile(r"(?<=[\w)])\*\*(?=-?[\d(])")
_PI_WORD = re.compile(r"(?<![\\a-zA-Z])pi\b")
_ROOT = re.compile(
    r"""
    (?: √ | (?<![\\a-zA-Z]) (?:math\.)? [Ss]qrt | \\sqrt(?=\ ?\()
      | (?P<cube> ∛ | (?<![a-zA-Z]) (?: math\. | \\ )? [Cc]brt )
      | (?P<fourth> ∜ )
    ) \ ?
    (?: \( (?P<group> (?: [^()] | \( [^()]* \) )* ) \)
      | \{ (?P<braced> [^{}]* ) \}
      | (?P<atom> \d+ (?:\.\d+)? | [a-z]\b )
    )
    """,
    re.VERBOSE,
)
_FUNCTION_NAME = re.compile(r"(?<![\\a-zA-Z{])(?=(?:sin|cos|tan|ln|log|exp) ?\()")
_UNBRACED_EXPONENT = re.compile(r"\^(?:\((?P<group>[^()]*)\)|(?P<negative>-\d+))")
_FRACTION_VARIANT = re.compile(r"\\[dt]frac")
_LAYOUT_COMMAND = re.compile(r"\\(?:left|right)(?![a-z])|\\!|\\displaystyle")
_TYPESET_EXPONENT = re.compile(
    r"""
    (?<=\d) \ ? \\(?: mathrm | text\w* | mathtt ) \{ [eE] \} \ ?
    (?: \{ (?P<braced> [-+]?\d{1,3} ) \} | (?<!\ ) (?P<bare> [-+]?\d{1,3} ) )
    """,
    re.VERBOSE,
)
_UNIT = r"""
    (?: (?: [kcmnµμMG]? (?: m | g | s | L | J | N | W | V | Hz | Pa | eV | mol | Ω ) )
      | [ACK] | h | hr | min | ml | ft | lb | mph | rad | atm | cal | kcal | °[CF]
    ) (?: \^ \{? -?\d \}? )?
"""
_TEXT_COMMAND = re.compile(r"\\(?:text\w*|mbox|mathrm) ?\{([^{}]*)\}")
_SPACING_COMMAND = re.compile(r"\\[,; ]|~")
_UNIT_SYMBOL = re.compile(r"[^\W\d]+")
_UNIT_SYNONYMS = {"hr": "h", "ml": "mL"}
_QUANTITY = re.compile(
    rf"(?P<value> -? [\d.]+ ) \  (?P<unit> {_UNIT} (?: [ /*]{{1,3}} {_UNIT} ){{0,3}} )",
    re.VERBOSE,
)
_SIMPLE_FRACTION = re.compile(r"^(-?)\\frac\{([0-9]+)\}\{([0-9]+)\}$")
_RATIONAL = re.compile(r"-?[0-9]{1,100}(?:/[1-9][0-9]{0,100})?")
_SCIENTIFIC_NOTATION = re.compile(
    r"""
    (?<![\w.^]) (?<!\\frac\ ) (?<!\\sqrt\ )
    (?: (?P<mantissa> \d+ (?:\.\d*)? | \.\d+ ) [eE] (?P<exponent> [-+]?\d{1,3} )
      | (?<![/^]\ ) (?<!/) (?<!\d,)                   # not a divisor or a group of thousands
        (?P<factor> \d+ (?:\.\d+)? ) (?: \ | \\, )? (?: \\times | \\cdot | [*x] ) (?: \ | \\, )?
        10\^ (?: \{ \ ? (?P<braced> [-+]?\d{1,3} ) \ ? \} | (?P<bare> \d{1,3} ) )
    )
    (?! [\d^!] | \.\d )
    """,
    re.VERBOSE,
)


def convert_to_latex(text: str) -> str:
    """Rewrite notation such as "sqrt(2)", "√2", "x²", "x**2" and "pi" as LaTeX."""
    text = convert_superscripts(text)
    text = _PYTHON_POWER.sub("^", text)
    for _ in range(_MAX_NESTING_DEPTH):
        text = _ROOT.sub(_convert_root, text)
    text = _FUNCTION_NAME.sub(r"\\", text)
    text = _PI_WORD.sub("π", text).translate(_SYMBOLS)
    return _UNBRACED_EXPONENT.sub(r"^{\g<group>\g<negative>}", text)


def normalize_latex(expression: str) -> str:
    """Remove the markup and layout commands that do not change the value of `expression`."""
    expression = expression.replace("**", "").replace("{,}", ",")
    expression = _FRACTION_VARIANT.sub(r"\\frac", expression)
    expression = _LAYOUT_COMMAND.sub("", expression)
    expression = " ".join(expression.split())
    return expression.strip("$ ").removesuffix(".").strip()


def expand_scientific_notation(expression: str) -> str:
    """Rewrite "1.5e3" and "1.5 \\times 10^{3}" as "1500", which involves no rounding."""
    expression = _TYPESET_EXPONENT.sub(r"e\g<braced>\g<bare>", expression)
    return _SCIENTIFIC_NOTATION.sub(_expand_number, expression)


def remove_text_commands(expression: str) -> str:
    """Rewrite "5\\,\\text{cm}" as "5 cm"."""
    expression = _TEXT_COMMAND.sub(r" \1", expression)
    return " ".join(_SPACING_COMMAND.sub(" ", expression).split())


def split_unit(expression: str) -> tuple[str, set[str]]:
    """Split "3.5 m/s" into its number and its unit's symbols. Any other expression has none."""
    quantity = _QUANTITY.fullmatch(remove_text_commands(expression))
    if quantity is None:
        return expression, set()
    symbols = _UNIT_SYMBOL.findall(quantity["unit"])
    return quantity["value"], {_UNIT_SYNONYMS.get(symbol, symbol) for symbol in symbols}


def parse_rational(expression: str) -> Fraction | None:
    """Return the value of an integer or a fraction of integers, and None for anything else."""
    expression = _SIMPLE_FRACTION.sub(r"\1\2/\3", expression)
    return Fraction(expression) if _RATIONAL.fullmatch(expression) else None


def _convert_root(root: re.Match[str]) -> str:
    radicand = root["group"] or root["braced"] or root["atom"] or ""
    degree = "[3]" if root["cube"] else "[4]" if root["fourth"] else ""
    return f"\\sqrt{degree}{{{radicand}}}"


def _expand_number(number: re.Match[str]) -> str:
    mantissa = number["mantissa"] or number["factor"]
    exponent = number["exponent"] or number["braced"] or number["bare"]
    return format(Decimal(f"{mantissa}e{exponent}"), "f")

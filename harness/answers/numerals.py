"""Find numerals in text and convert them to exact values. No value is ever a float."""

import re
import unicodedata
from decimal import Context, Decimal
from fractions import Fraction
from typing import Literal

type Numeral = re.Match[str]
DecimalMark = Literal[".", ",", "none"]

MAX_DIGIT_COUNT = 1000
NUMBER_WORDS = (
    *("zero", "one", "two", "three", "four", "five", "six"),
    *("seven", "eight", "nine", "ten", "eleven", "twelve"),
)
_DIGIT = re.compile(r"\d")
_MAX_SIGN_LENGTH = len("negative .")
NUMERAL = re.compile(
    r"""
    (?= [-.\dmn] )                                    # for speed: every numeral starts like this
    (?P<sign> (?<![A-Za-z\d)%-]) - | (?<![A-Za-z]) (?:minus|negative)\  )?
    (?<![A-Za-z\d^]) (?<!\^[{-]) (?<!\^\{-)           # not part of a word or a unit's exponent
    (?: (?P<whole_part> \d+ ) \ (?=\d{1,2}/\d) )?     # the 2 of "2 1/2"
    (?P<digits> \d{1,3} (?: [ '’]\d{3} (?!\d) )+ (?: [.,]\d+ )?       # "1 200", "1'200.5"
              | \d+ (?: [.,]\d+ )*                                    # "1,200.5"
              | (?<![\w.]) \.\d+                                      # ".75"
    )
    (?: \ ?/\ ? (?P<denominator> -?\d+ (?: [.,]\d+ )* )
      | (?: [eE] | \ ?[×x*]\ ?10\^\{? ) (?P<decimal_exponent> [-+]?\d+ ) \}?
      | \^\{? (?P<exponent> -?\d+ ) \}?
    )?
    (?: \ ? (?P<scale> (?i:thousand|[mb]illion|trillion) | (?<=\d)k ) (?![A-Za-z\d]) )?
    """,
    re.VERBOSE,
)

_SCALES = {"k": 10**3, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_CJK_SCALES = {"": 1, "千": 10**3, "万": 10**4, "萬": 10**4, "億": 10**8, "亿": 10**8}
# A scale character before 克, 米 or 瓦 is a unit prefix: kilogram, kilometre, kilowatt.
_CJK_NUMERAL = re.compile(r"(?:\d[\d,.]{0,20}[千万萬億亿]{1,2}(?![克米瓦])){1,9}(?:\d[\d,]{0,20})?")
_CJK_TERM = re.compile(r"(\d[\d,]{0,20}(?:\.\d{1,9})?)(千?)([万萬億亿]?)")
_SUPERSCRIPT = re.compile("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+")
_SUPERSCRIPT_TO_ASCII = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_BEFORE_VULGAR_FRACTION = re.compile("(?=[¼-¾⅐-⅞])")
_PUNCTUATION_TO_ASCII = str.maketrans("−–‐‑⁄", "----/")
_LATEX_CHARACTERS = "\\${~"
_LATEX_SUBSTITUTIONS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\{([,.])\}", r"\1"),  # 1{,}200
        (r",\\!\s?", ","),  # 1,\!200
        (r"\\[,;:! ]|~", " "),  # spacing commands
        (r"\\?[$€£¥₺₹]|\\[()\[\]]|\\left|\\right", ""),  # currency signs and delimiters
        (r"\\(?:text\w*|math\w+|mbox)\{([^{}]{0,80})\}", r" \1 "),
        (r"\\[dt]?frac\s?(\d)(\d)", r"\\frac{\1}{\2}"),  # \frac34
        (r"(\d) ?\\[dt]?frac\{(\d+)\}\{(\d+)\}", r"\1 \2/\3"),  # a mixed number
        (r"\\[dt]?frac\{ ?(-?[\d.,]{1,99}) ?\}\{ ?(-?[\d.,]{1,99}) ?\}", r"\1/\2"),
        (r"\\times|\\cdot", "×"),
        (r"\\approx|≈", "="),
    )
]
_GROUP_SPACE = re.compile("[ '’]")
# Groups of two digits are Indian notation: 1,00,000.
_GROUPED_INTEGER = {
    mark: re.compile(rf"[1-9]\d{{0,2}}(?:[{mark}]\d\d)*(?:[{mark}]\d{{3}})+") for mark in ".,"
}
_OTHER_MARK = {".": ",", ",": "."}


def normalize_notation(text: str) -> str:
    """Rewrite LaTeX, currency signs and Unicode variants in the notation that NUMERAL matches."""
    if not text.isascii():
        text = convert_superscripts(text)
        text = _BEFORE_VULGAR_FRACTION.sub(" ", text)
        text = unicodedata.normalize("NFKC", text).translate(_PUNCTUATION_TO_ASCII)
        text = _CJK_NUMERAL.sub(_expand_cjk_numeral, text)
    elif not any(character in text for character in _LATEX_CHARACTERS):
        return text
    for pattern, replacement in _LATEX_SUBSTITUTIONS:
        text = pattern.sub(replacement, text)
    return text


def convert_superscripts(text: str) -> str:
    """Rewrite "x²" as "x^2", and "10⁻¹⁹" as "10^{-19}"."""
    return _SUPERSCRIPT.sub(_format_exponent, text)


def _format_exponent(superscript: re.Match[str]) -> str:
    exponent = superscript[0].translate(_SUPERSCRIPT_TO_ASCII)
    return f"^{exponent}" if len(exponent) == 1 else f"^{{{exponent}}}"


def find_numerals(text: str) -> list[Numeral]:
    """Return the numerals of `text`. Each match refers to the normalized text."""
    text = normalize_notation(text)
    first_digit = _DIGIT.search(text)  # much faster than searching for NUMERAL
    if first_digit is None:
        return []
    return list(NUMERAL.finditer(text, max(first_digit.start() - _MAX_SIGN_LENGTH, 0)))


def parse_numeral(numeral: Numeral, decimal: DecimalMark = ".") -> str | None:
    """Return the canonical value of `numeral`, or None if it is malformed or too large."""
    if len(numeral[0]) > MAX_DIGIT_COUNT:
        return None
    if numeral[0].isdecimal():
        return str(int(numeral[0]))
    try:
        return _format_value(_compute_value(numeral, decimal))
    except ValueError, ArithmeticError:
        return None


def _compute_value(numeral: Numeral, decimal: DecimalMark) -> Fraction:
    value = _parse_digits(numeral["digits"], decimal)
    if numeral["denominator"]:
        value /= _parse_digits(numeral["denominator"], decimal)
    elif numeral["decimal_exponent"]:
        exponent = int(numeral["decimal_exponent"])
        _check_digit_count(abs(exponent))
        value *= Fraction(10) ** exponent
    elif numeral["exponent"]:
        exponent = int(numeral["exponent"])
        _check_digit_count(abs(exponent) * len(numeral["digits"]))
        value **= exponent
    if numeral["whole_part"]:
        value += int(numeral["whole_part"])
    if numeral["scale"]:
        value *= _SCALES[numeral["scale"].lower()]
    return -value if numeral["sign"] else value


def _check_digit_count(digit_count: int) -> None:
    if digit_count > MAX_DIGIT_COUNT:
        raise OverflowError(f"{digit_count} digits exceed the limit of {MAX_DIGIT_COUNT}")


def _parse_digits(digits: str, decimal: DecimalMark) -> Fraction:
    """Parse digits with separators. `decimal` decides only ambiguous cases such as "1.200"."""
    digits = _GROUP_SPACE.sub("", digits)
    mark_index = max(digits.rfind("."), digits.rfind(","))
    if mark_index < 0:
        return Fraction(int(digits))
    mark = digits[mark_index]
    can_be_group_mark = mark != decimal or digits.count(mark) > 1
    if can_be_group_mark and _GROUPED_INTEGER[mark].fullmatch(digits.lstrip("-")):
        return Fraction(int(digits.replace(mark, "")))
    integer_part = digits[:mark_index]
    fractional_part = digits[mark_index + 1 :]
    group_mark = _OTHER_MARK[mark]
    if _GROUPED_INTEGER[group_mark].fullmatch(integer_part):
        integer_part = integer_part.replace(group_mark, "")
    if mark in integer_part or group_mark in integer_part:
        raise ValueError(f"{digits!r} is a date, a version or a list")
    return Fraction(Decimal(f"{integer_part}.{fractional_part}"))


def _expand_cjk_numeral(numeral: re.Match[str]) -> str:
    """Rewrite a numeral such as "1万2000" as "12000"."""
    total = Fraction()
    for digits, thousands, myriads in _CJK_TERM.findall(numeral[0]):
        total += Fraction(digits.replace(",", "")) * _CJK_SCALES[thousands] * _CJK_SCALES[myriads]
    return _format_value(total)


def _format_value(value: Fraction) -> str:
    """Format `value` as a decimal if that is exact, and otherwise as a reduced fraction."""
    # A decimal is exact if the denominator divides a power of ten.
    is_exact_decimal = pow(10, 4 * MAX_DIGIT_COUNT, value.denominator) == 0
    if value.denominator == 1 or not is_exact_decimal:
        return str(value)
    quotient = Context(prec=6 * MAX_DIGIT_COUNT).divide(value.numerator, value.denominator)
    return f"{quotient:f}"

"""Put the many ways to write a short answer into one, so that most comparisons need no algebra."""

import re
from fractions import Fraction
from typing import Any

_TEXT = re.compile(r"\\(?:text|mbox|mathrm|mathbf|textbf|textit|textrm|operatorname)\s*\{([^{}]*)\}")
_NO_UNITS = (
    "and|not|less|more|negative|squared|cubed|factorial|root|sqrt|abc|xy|hal[fv]|third|quarter|"
    "(?:four|fif|six|seven|eigh|nin|ten)ths|dozen|hundred|thousand|lakh|crore|[a-z]+illion"
)
_UNIT = (
    rf"(?!{_NO_UNITS})(?:[^\W\d_]{{3,}}|[ckm]m|[km]g|ml|ft|in|lb|oz|hr|sq|m(?=/s))(?:/[a-z]+)?(?: ?\^[23])?"
)
_SCALES = {"thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_SYMBOLS = {
    "−": "-",
    "–": "-",
    "×": r"\times ",
    "·": r"\cdot ",
    "π": r"\pi ",
    "∞": r"\infty ",
    "²": "^2",
    "³": "^3",
    **{
        chr(0xFF10 + digit): str(digit) for digit in range(10)
    },  # Full-width, as typed in Chinese or Japanese.
}
_REWRITES: list[tuple[re.Pattern[str], Any]] = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\\(?:left|right|displaystyle)\b|\\!|\\?\$|\\[()]|[€£¥₹]|\*\*(?!\d)|^\*\*", ""),
        (r"(?<=\d)(?:\{,\}|\\,|[ \u00a0\u202f])(?=\d{3}(?![\d/]))", ""),
        (r"(?<=\d)\{,\}(?=\d)", "."),
        (r"^-?\d{1,3}(?:\.\d{3}){2,}$", lambda found: found[0].replace(".", "")),
        (r"(?<!\\)\\[ ,;:]|~|\s+", " "),
        (r"\\[dt]frac", r"\\frac"),
        (r"\^\s*\{?\\circ\}?|°|\\degree", ""),
        (r"(?:√|(?<![\\a-z])sqrt)\s*(?:\(([^()]*)\)|(\d+(?:\.\d+)?|[a-z]))", r"\\sqrt{\1\2}"),
        (r"(?<![\\a-zA-Z])pi\b", r"\\pi "),
        (r"^(\d+) (\d+)/(\d+)$", r"\1\\frac{\2}{\3}"),
        (r"^ +|[ .]+$", ""),
    )
]
_NUMBER = re.compile(
    r"(?P<digits>[-+]?(?:(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d{1,3})?)(?:/(?P<under>[1-9]\d*))?"
    rf"(?: ?(?P<scale>{'|'.join(_SCALES)}))?(?: +{_UNIT})*"
)
_POWER = re.compile(r"(?<=\d) ?(?:\\times|\\cdot|[x*]) ?10\^(?:\{([-+]?\d+)\}|\(([-+]?\d+)\)|([-+]?\d+))")
# Dates, times of day and chemical formulas, which algebra would subtract, divide or multiply.
_SPELT = re.compile(r"\d{4}-\d\d-\d\d|\d\d?:[0-5]\d|(?=.*\d)(?:[A-Z][a-z]?\d*){2,}")
_FRACTION = re.compile(r"^(-?)\\frac ?(?:\{(\d+)\}|(\d)) ?(?:\{(\d+)\}|(\d))")


def tidy(answer: str) -> str:
    """The same answer, as LaTeX without spacing, currency or degree signs."""
    answer = answer.translate(str.maketrans(_SYMBOLS))
    for pattern, replacement in _REWRITES:
        answer = pattern.sub(replacement, answer)
    return answer


def untexted(answer: str) -> str:
    return " ".join(_TEXT.sub(r" \1 ", answer).split()).strip(" .")


def number(answer: str) -> Fraction | None:
    """The exact value of a tidy answer that is one number, with or without a unit."""
    found = _NUMBER.fullmatch(_FRACTION.sub(r"\1\2\3/\4\5", _POWER.sub(r"e\1\2\3", untexted(answer))))
    if found is None:
        return None
    value = Fraction(found["digits"].replace(",", "")) / int(found["under"] or 1)
    return value * int(10 ** _SCALES.get(found["scale"], 0))


def labelled(answer: str) -> tuple[str, str] | None:
    """A time of day or a number in another base, with its `pm` or its base, which algebra would drop."""
    found = re.fullmatch(
        r"0?(\d+(?::\d\d)?)([ap]m|_\d+)", re.sub(r"[ {}]|\.(?!\d)", "", untexted(answer).lower())
    )
    return (found[1].removesuffix(":00"), found[2]) if found else None


def spelt(answer: str) -> str | None:
    """A tidy answer that looks like a formula, and equals only what is written the same."""
    plain = re.sub("[ _{}]", "", untexted(answer))
    return plain.removeprefix("0") if _SPELT.fullmatch(plain) else None


def words(answer: str) -> str | None:
    """A tidy answer that is words and not a formula, without case, brackets or a leading article."""
    plain = untexted(answer).strip("()\"' ")
    if not re.fullmatch(r"[^\d\\^=+*/<>|_{}()]+", plain) or (
        plain == answer and re.search(r"(?<![^ -])[b-z](?![^ -])", plain)
    ):
        return None
    return re.sub(r"^(?:the|an?) ", "", plain.casefold())

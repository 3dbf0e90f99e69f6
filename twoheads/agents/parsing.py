"""Read the labelled fields that models write, however they dress them up."""

import re
from collections.abc import Callable
from typing import NamedTuple

_NUMBER = re.compile(r"(-?\d+(?:[,_ ]\d{3}(?!\d))*(?:\.\d+)?)\s*(k\b|thousand|million)?", re.I)
_SCALES = {"": 1, "k": 1_000, "thousand": 1_000, "million": 1_000_000}
_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_WORD = re.compile(rf"\b({'|'.join(_WORDS)})\b", re.I)
_OUT_OF = re.compile(r"(?:/|out of)\s*(\d+)")


class Unreadable(Exception):
    """The reply lacks what was asked for. The message says what, in words that a model can act on."""


class Form[T](NamedTuple):
    """The shape of a reply, and how to get it from a model that has missed it."""

    parse: Callable[[str], T]
    reminder: str
    lead: str = ""
    pattern: str = ""
    size: int = 256  # Tokens that are enough for the reply alone, with no reasoning.
    survives_cut: bool = False  # Whether a reply that hit its cap still counts if it parses.


class Fields:
    """Finds `### Name: value`, `**Name:** value`, `- name - value` and the like."""

    def __init__(self, **spellings: str) -> None:
        names = "|".join(f"(?P<{name}>{spelling})" for name, spelling in spellings.items())
        self._label = re.compile(
            rf"(?:\n[ \t>#*_`\[-]{{0,12}}(?:\d[.)][ *_]{{0,4}})?|###[ *]{{0,4}})(?:{names})"
            r"(?: ?\([^)\n]{0,40}\))?[ *_`\]]{0,6}(?:[:：=]|[-–—] |\r?$)",
            re.I | re.M,
        )

    def read(self, text: str) -> dict[str, str]:
        """Each field's last value that is not empty."""
        text = f"\n{text}"  # A search skips ahead to a line break many times faster than to `^`.
        labels = list(self._label.finditer(text))
        ends = [*(label.start() for label in labels[1:]), len(text)]
        found = ((label.lastgroup, text[label.end() : end]) for label, end in zip(labels, ends, strict=False))
        return {name: value for name, raw in found if name and (value := raw.strip(" \t\r\n*_`#"))}


def first_line(value: str) -> str:
    return value.partition("\n")[0][:200]


def number(value: str) -> float | None:
    """The first number on a value's first line: `[4096]`, `4,096 tokens`, `8k`, `three experts`."""
    if found := _NUMBER.search(first_line(value)):
        return float(re.sub("[,_ ]", "", found[1])) * _SCALES[(found[2] or "").lower()]
    word = _WORD.search(first_line(value))
    return _WORDS.index(word[1].lower()) if word else None


def fraction(value: str) -> float | None:
    """A mark from 0 to 10 as a share of 1. `80%`, `4/5` and `0.8` are read as they are meant."""
    mark, line = number(value), first_line(value)
    if mark is None:
        return None
    if stated := _OUT_OF.search(line):
        top = int(stated[1])
    else:
        top = 100 if "%" in line or mark > 10 else 1 if 0 < mark < 1 else 10
    return mark / top if top and 0 <= mark <= top else None

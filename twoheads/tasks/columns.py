"""Read a row's cells, in whatever type a file format has stored them."""

import ast
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any

import msgspec

from twoheads.errors import TwoheadsError

Row = Mapping[str, Any]
"""One row of a problem file, with column names in lower case and `_` for a space."""

ID = ("id", "_id", "task_id", "question_id", "unique_id")
QUESTION = ("question", "problem", "prompt", "questions", "question_text")
ANSWER = (
    "answer",
    "gold",
    "gold_answer",
    "final_answer",
    "correct_answer",
    "expected_answer",
    "ground_truth",
    "expected",
    "target",
)

_QUOTED = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_NO_VALUE = re.compile(r"#(?:DATE!|UNCALCULATED!|DIV/0!|VALUE!|REF!|NUM!|NULL!|NAME\?|N/A)")


def column_name(header: Any) -> str:
    """`Correct Answer:` is `correct_answer`."""
    return _spelled(as_text(header)[:100])


@lru_cache(1024)
def _spelled(header: str) -> str:
    return "_".join(re.findall(r"\w+", header.casefold())) or header


def filled(value: Any) -> bool:
    if isinstance(value, float):
        return not math.isnan(value)  # How pandas leaves a cell empty.
    return bool(value.strip()) if isinstance(value, str) else value is not None


def cell(row: Row, *names: str) -> Any:
    """The first of these columns that is filled in."""
    return next((row[name] for name in names if filled(row.get(name))), None)


def as_text(value: Any) -> str:
    if isinstance(value, float):
        return f"{Decimal(str(value)).normalize():f}"
    return "" if value is None else str(value).replace("\r\n", "\n").replace("\xa0", " ").strip()


def text(row: Row, *names: str) -> str:
    value = cell(row, *names)
    if isinstance(value, list) and len(value) == 1:
        [value] = value
    if isinstance(value, dict | bytes) or (
        isinstance(value, list) and not all(isinstance(v, int | float) for v in value)
    ):
        raise TwoheadsError(f"`{names[0]}` holds a {type(value).__name__}. Give it as text.")
    if _NO_VALUE.fullmatch(found := as_text(value)):
        raise TwoheadsError(
            f"the spreadsheet made {found} of `{names[0]}`. Format the cell as text, and type it again."
        )
    return found


def listed(row: Row, *names: str, separators: str = "\n") -> list[str]:
    """A list, which a flat file stores as JSON, as a Python literal, or between separators."""
    value = cell(row, *names)
    if isinstance(value, str):
        value = (
            _literal(value.strip()) if value.lstrip().startswith("[") else re.split(f"[{separators}]", value)
        )
    if not isinstance(value, list | tuple | None):
        raise TwoheadsError(f'`{names[0]}` is not a list. Write it as ["one", "two"].')
    return [as_text(each) for each in value or ()]


def _literal(source: str) -> Any:
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(source)
    with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        # pandas writes an array without commas, and Python would join its strings into one.
        if re.fullmatch(rf"\[(?:{_QUOTED}\s*)+\]", source):
            return list(map(ast.literal_eval, re.findall(_QUOTED, source)))
        return ast.literal_eval(source)
    return source


def question_of(row: Row) -> str:
    if not any(name in row for name in QUESTION):
        raise TwoheadsError(f"there is no `question` column, only: {', '.join(row)}. Rename one.")
    if not (question := text(row, *QUESTION)):
        raise TwoheadsError("the question is empty. Fill it in or delete the row.")
    return question

"""Multiple choice: GPQA, MMLU-Pro and the like."""

import random
import re
from collections.abc import Sequence
from string import ascii_uppercase as LETTERS

from twoheads.bus.messages import Problem
from twoheads.errors import TwoheadsError
from twoheads.tasks.answers import TAIL, announced, last_boxed, sentences
from twoheads.tasks.columns import ANSWER, Row, cell, column_name, listed, question_of, text
from twoheads.tasks.task import Grade, Item, Task, grouped, verdict

INSTRUCTION = "End with the letter of the one right option in \\boxed{}."
OPTIONS = ("options", "choices")

_DRESS = re.compile(r"\\(?:text|math)[a-z]*|\\[ ,;!()]|[{}$*_`\"]")
_LETTER = re.compile(
    r"(?i:option|choice)?\s*"
    r"(?:[(\[]([A-Za-z])[)\]]|([A-Za-z])(?:$|[).:]| [-–—(]|,? (?:as|because|since|which|is)\b))"
)
_ANOTHER = re.compile(r"\W*(?:,|/|&|and|or)\W*[A-Z](?:$|[)\].,])")


def pick(answer: str, options: Sequence[str]) -> str | None:
    """The letter of the one option that an answer names, by its letter or by its text."""
    said, letters = _DRESS.sub("", answer).strip(), list(LETTERS[: len(options)])
    if said in letters:
        return said
    if answer.strip() in options:
        return letters[options.index(answer.strip())]
    # Options such as `2*3` and `23` look the same without their dress.
    alike = {option for option in options if _plain(option) == _plain(said)}
    if said and len(alike) == 1:
        return letters[options.index(alike.pop())]
    for letter, option in zip(letters, options, strict=True):
        if said.split() == [letter, *_DRESS.sub("", option).split()]:
            return letter
    if (named := _LETTER.match(said)) and not _ANOTHER.match(said, named.end()):
        letter = (named[1] or named[2]).upper()
        return letter if letter in letters else None
    return None


def _plain(option: str) -> str:
    return "".join(_DRESS.sub("", option).split()).removesuffix(".")


class Choice(Task):
    name = "choice"

    def recognises(self, row: Row) -> bool:
        return any(name in row for name in (*OPTIONS, "incorrect_answer_1", "option_a")) or {*"abc"} <= {*row}

    def read(self, row: Row, id: str, seed: int) -> Item:
        question = question_of(row)
        if wrong := [
            text(row, name) for name in row if name.startswith("incorrect_answer") and text(row, name)
        ]:
            if not (right := text(row, "correct_answer")):
                raise TwoheadsError("the correct answer is empty. Fill it in or delete the row.")
            # Sorted first, so that the order tells nothing about which one is right.
            options = sorted([right, *wrong])
            random.Random(f"{seed}/{question}").shuffle(options)
            gold: str | None = LETTERS[options.index(right)]
        else:
            options = _options(row)
            gold = _gold(row, options)
        lines = "\n".join(f"{letter}) {option}" for letter, option in zip(LETTERS, options, strict=False))
        problem = Problem(
            id=id,
            task=self.name,
            question=f"{question}\n\n{lines}",
            instruction=INSTRUCTION,
            data={"options": options},
        )
        return Item(problem, gold)

    def extract(self, problem: Problem, reply: str, guess: bool = False) -> str | None:
        options = problem.data["options"]
        # A reply of several lines that starts with a letter is going through the options.
        one_line = reply.strip() if "\n" not in reply.strip() else ""
        if said := last_boxed(reply) or announced(reply):
            return pick(said, options)
        if letter := pick(one_line, options):
            return letter
        named = set(re.findall(r"\(([A-Z])\)", "".join(sentences(reply[-TAIL:])[-1:])))
        return pick(named.pop(), options) if guess and len(named) == 1 else None

    async def grade(self, item: Item, answer: str | None) -> Grade | None:
        if item.gold is None:
            return None
        return verdict(pick(answer or "", item.problem.data["options"]) == item.gold)

    async def compare(self, problem: Problem, answers: Sequence[str], tests: Sequence[str] = ()) -> list[int]:
        return grouped(pick(answer, problem.data["options"]) for answer in answers)


def _options(row: Row) -> list[str]:
    if isinstance(lettered := cell(row, *OPTIONS), dict):
        row = {column_name(letter): option for letter, option in lettered.items()}
    options = listed(row, *OPTIONS) or [text(row, letter, f"option_{letter}") for letter in LETTERS.lower()]
    while options and not options[-1]:
        options.pop()
    if not 2 <= len(options) <= len(LETTERS) or not all(options):
        raise TwoheadsError('`options` must list 2 to 26 options, none empty. Write it as ["one", "two"].')
    return options


def _gold(row: Row, options: list[str]) -> str | None:
    answer = text(row, *ANSWER)
    if answer not in list(LETTERS) and (index := text(row, "answer_index")):
        if not (index.isdecimal() and int(index) < len(options)):
            raise TwoheadsError(f"`answer_index` {index!r} is no option's. It counts from 0.")
        return LETTERS[int(index)]
    if not answer:
        return None
    if (gold := pick(answer, options)) is None:
        raise TwoheadsError(
            f"the answer {answer!r} is neither an option nor its letter. "
            "Give the letter, or call a column that counts from 0 `answer_index`."
        )
    return gold

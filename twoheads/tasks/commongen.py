"""CommonGen: write a text that uses every one of some concepts."""

import re
from collections.abc import Sequence

from twoheads.bus.messages import Problem
from twoheads.bus.requests import Execution, Solution
from twoheads.errors import TwoheadsError
from twoheads.tasks.answers import last_boxed
from twoheads.tasks.columns import Row, listed
from twoheads.tasks.inflections import forms
from twoheads.tasks.task import Grade, Item, Task, grouped

INSTRUCTION = "End with the text alone, as one paragraph in \\boxed{}."

_WORD = re.compile(r"[^\W_]+")
_LATEX = re.compile(r"\\(?:begin|end)\{\w+\*?\}|\\[a-zA-Z]+|\\\\|[{}&]")


def missing(concepts: Sequence[str], text: str) -> list[str]:
    """A concept of several words may inflect any of them."""
    said = _WORD.findall(text.casefold())
    words = {concept: _WORD.findall(concept.casefold()) for concept in concepts}
    phrases = {n: set(zip(*(said[i:] for i in range(n)), strict=False)) for n in {*map(len, words.values())}}

    def used(concept: str) -> bool:
        parts = [forms(word) for word in words[concept]]
        return any(all(map(set.__contains__, parts, phrase, strict=True)) for phrase in phrases[len(parts)])

    return [concept for concept in concepts if not used(concept)]


def _told(absent: Sequence[str]) -> str:
    return f"Missing words: {', '.join(absent)}." if absent else "No word is missing."


def _is_list(concepts: Sequence[str], paragraph: str) -> bool:
    """Whether it only recites the concepts, which is not using them."""
    pieces = [
        _WORD.findall(piece) for piece in re.split(r"[,;:(\n]|\band\b|\b\d+[.)]| - ", paragraph.casefold())
    ]
    alone = {piece[0] for piece in pieces if len(piece) == 1} & {concept.casefold() for concept in concepts}
    return len(alone) > max(len(concepts) - len(missing(concepts, paragraph)), 2) * 0.7


class CommonGen(Task):
    name = "commongen"

    def recognises(self, row: Row) -> bool:
        return "concepts" in row and "question" not in row

    def read(self, row: Row, id: str, seed: int) -> Item:
        concepts = list(dict.fromkeys(filter(_WORD.search, listed(row, "concepts", separators=",;\n"))))
        if not concepts:
            raise TwoheadsError("`concepts` is empty or missing. List them, with commas between.")
        question = (
            "Write one coherent, plausible paragraph that uses every one of these words, in any inflection:\n"
            + ", ".join(concepts)
        )
        return Item(
            Problem(
                id=id,
                task=self.name,
                question=question,
                instruction=INSTRUCTION,
                form="text",
                checked=True,
                data={"concepts": concepts},
            )
        )

    def extract(self, problem: Problem, reply: str, guess: bool = False) -> str | None:
        """Without a box it is the last paragraph that is a text, and not a list or a remark about one."""
        concepts, boxed = problem.data["concepts"], last_boxed(reply)
        paragraphs = [_LATEX.sub(" ", part) for part in ([boxed] if boxed else re.split(r"\n\s*\n", reply))]
        texts = [
            " ".join(part.split())
            for part in paragraphs
            if part.strip()[-1:] not in ":" and not _is_list(concepts, part)
        ]
        used = [len(concepts) - len(missing(concepts, text)) for text in texts]
        enough = max(used, default=0) / 2
        return next(
            (text for text, count in zip(texts[::-1], used[::-1], strict=True) if count >= enough), None
        )

    async def grade(self, item: Item, answer: str | None) -> Grade:
        concepts = item.problem.data["concepts"]
        absent = missing(concepts, answer or "")
        return Grade(not absent, 1 - len(absent) / len(concepts), _told(absent) if absent else None)

    async def execute(self, problem: Problem, solution: Solution, tests: Sequence[str]) -> Execution:
        absent = missing(problem.data["concepts"], solution.answer)
        return Execution(_told(absent), not absent)

    async def compare(self, problem: Problem, answers: Sequence[str], tests: Sequence[str] = ()) -> list[int]:
        """The texts that miss the fewest concepts have a vote. Only complete ones agree with each other."""
        absent = [len(missing(problem.data["concepts"], answer)) for answer in answers]
        fewest = min(absent, default=0)
        return grouped(
            None if count > fewest else answer if count else ""
            for answer, count in zip(answers, absent, strict=True)
        )

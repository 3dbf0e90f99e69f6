"""Questions with a short answer, compared as mathematics."""

import re
from collections.abc import Awaitable, Callable, Sequence

from twoheads.bus.messages import Problem
from twoheads.bus.requests import Execution, Solution
from twoheads.tasks import sandbox, symbolic
from twoheads.tasks.answers import announced, fenced, last_boxed
from twoheads.tasks.columns import ANSWER, Row, question_of, text
from twoheads.tasks.conclusions import NUMBER_WORDS, conclusion
from twoheads.tasks.notation import labelled, number, spelt, tidy, untexted, words
from twoheads.tasks.task import Grade, Item, Task, verdict

LONGEST = 1000  # Characters. A longer answer equals only itself.

Algebra = Callable[[str, str], Awaitable[bool]]


class Math(Task):
    name = "math"
    instruction = "End with the final answer in \\boxed{}."
    checked = False

    def read(self, row: Row, id: str, seed: int) -> Item:
        problem = Problem(
            id=id,
            task=self.name,
            question=question_of(row),
            instruction=self.instruction,
            checked=self.checked,
        )
        return Item(problem, _gold(row))

    def extract(self, problem: Problem, reply: str, guess: bool = False) -> str | None:
        boxed = last_boxed(reply)
        if boxed and not announced(boxed):
            return boxed
        found = conclusion(untexted(boxed) if boxed else reply, problem.question)
        return found.answer if found and (found.clear or guess) else boxed

    async def grade(self, item: Item, answer: str | None) -> Grade | None:
        if item.gold is None:
            return None
        return verdict(answer is not None and await equal(item.gold, answer))

    async def compare(self, problem: Problem, answers: Sequence[str], tests: Sequence[str] = ()) -> list[int]:
        groups: list[int] = []
        sieve = symbolic.Sieve()
        for index, answer in enumerate(answers):
            for first in dict.fromkeys(groups):
                if await equal(answers[first], answer, sieve.equal):
                    groups.append(first)
                    break
            else:
                groups.append(index)
        return groups


class MathWithPython(Math):
    """The solver may check itself with a script, which the executor runs."""

    name = "math-python"
    instruction = (
        "Include one fenced Python block that computes or checks the result and prints it. It will be run, "
        f"and may import sympy. {Math.instruction}"
    )
    checked = True

    def prepare(self) -> None:
        sandbox.require()

    async def execute(self, problem: Problem, solution: Solution, tests: Sequence[str]) -> Execution:
        if not (blocks := fenced(solution.text)):
            return Execution("The solution has no Python to run.")
        ran = await sandbox.run(blocks, script=True)
        printed = f"The solution's Python printed:\n{ran.output.strip() or '(nothing)'}"
        # A script that runs does not make its answer right.
        return (
            Execution(f"{printed}\nIt then failed: {ran.error}", False) if ran.error else Execution(printed)
        )


def _gold(row: Row) -> str | None:
    if answer := text(row, *ANSWER):
        return last_boxed(answer) or answer.rpartition("####")[2].strip() or None
    solution = text(row, "solution")
    return last_boxed(solution) or (solution if 0 < len(solution.split()) <= 3 else None)


async def equal(gold: str, answer: str, algebra: Algebra = symbolic.equal) -> bool:
    if gold == answer or max(len(gold), len(answer)) > LONGEST:
        return gold == answer
    gold, answer = (tidy(NUMBER_WORDS.get(untexted(each).lower(), each)) for each in (gold, answer))
    if (settled := _plainly_equal(gold, answer)) is not None:
        return settled
    return await algebra(gold, answer)


def _plainly_equal(gold: str, answer: str) -> bool | None:
    """None if it takes algebra to tell."""
    if untexted(gold) == untexted(answer):
        return True
    for form in (labelled, spelt):
        if (first := form(gold)) and (second := form(answer)):
            return first == second
    if (one := number(gold)) is not None and (other := number(answer)) is not None:
        # A fraction whose decimals never end may be written to six places or more.
        endless = any(10**50 % each.denominator for each in (one, other))
        places = max(map(len, re.findall(r"(?<=\.)\d++(?![eE]|.*10\^)", f"{gold} {answer}")), default=0)
        return one == other or (endless and places >= 6 and abs(one - other) * 10**places < 1)
    if (wanted := words(gold)) and (said := words(answer)) and len(wanted) > 1 and "," not in wanted:
        # As letters to multiply, `east` would equal `seat`.
        return wanted == said or (len(wanted) > 2 and _ends_with(said, wanted))
    return None


def _ends_with(sentence: str, word: str) -> bool:
    hedged = re.search(r"\b(?:not|no|never|nor|or|and|than|neither|either|of)\b|n't", sentence)
    return not hedged and bool(
        re.search(rf"\b(?:is|are|be|was|faces|facing)(?: the| an?)? {re.escape(word)}$", sentence)
    )

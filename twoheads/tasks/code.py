"""Python functions, graded by hidden tests: HumanEval, MBPP and the like."""

import asyncio
import re
import textwrap
from collections.abc import Hashable, Sequence

from twoheads.bus.messages import Problem
from twoheads.bus.requests import Execution, Solution
from twoheads.tasks import sandbox
from twoheads.tasks.answers import last_fenced
from twoheads.tasks.columns import QUESTION, Row, listed, question_of, text
from twoheads.tasks.examples import asserts, documented, parsed
from twoheads.tasks.suites import hidden_tests, statements
from twoheads.tasks.task import Grade, Item, Task, grouped, verdict

INSTRUCTION = "End with the complete Python code in one fenced block, with its imports and without tests."
# Agents wait on a trial, so it gets less than grading.
TRIAL = sandbox.Limits(cpu_seconds=5, wall_seconds=30)
MOST_FAULTS = 5


class Code(Task):
    name = "code"

    def recognises(self, row: Row) -> bool:
        # A lone `test` may also be the name of an exam.
        return bool(row.keys() & {"entry_point", "test_list", "tests"}) or "assert" in str(row.get("test"))

    def prepare(self) -> None:
        sandbox.require()

    def read(self, row: Row, id: str, seed: int) -> Item:
        if "text" in row and not any(name in row for name in QUESTION):
            row = {**row, "prompt": row["text"]}  # The full MBPP's name for it.
        question, function = question_of(row), text(row, "entry_point")
        setup = "\n".join(listed(row, "test_imports"))
        examples = statements(row, "examples")
        if "test_list" in row and not examples:
            # MBPP names its function only in its tests, so the first is shown, as in the paper.
            examples = [*asserts(text(row, "prompt_w_code_header"))] or statements(row, "test_list")[:1]
        shown = "\n".join(["", "", "It must pass:", "```python", *examples, "```"]) if examples else ""
        if function and parsed(question) and re.search(rf"^def {re.escape(function)}\b", question, re.M):
            setup, examples = f"{setup}\n{question}".lstrip(), [*examples, *documented(question, function)]
            question = f"Complete this function.\n```python\n{question}\n```"
        elif function:
            shown = f"\n\nCall the function `{function}`.{shown}"
        problem = Problem(
            id=id,
            task=self.name,
            question=question + shown,
            instruction=INSTRUCTION,
            form="code",
            checked=True,
            data={"setup": setup, "function": function, "examples": examples},
        )
        return Item(problem, hidden=hidden_tests(row, function))

    def extract(self, problem: Problem, reply: str, guess: bool = False) -> str | None:
        if block := last_fenced(reply, problem.data["function"]):
            return block
        # Code needs no fence at either end of a reply.
        bare = last_fenced(f"{reply}\n```") or reply.strip("\n")
        whole = parsed(textwrap.dedent(bare)) and re.search(r"^[ \t]*def ", bare, re.M)
        return bare if whole or (guess and bare.strip()) else None

    async def grade(self, item: Item, answer: str | None) -> Grade | None:
        if not item.hidden:
            return None
        if answer is None:
            return verdict(False)
        ran = await sandbox.run(_sources(item.problem, answer), item.hidden)
        return Grade(ran.passed, float(ran.passed), next(filter(None, (ran.error, *ran.faults)), None))

    async def execute(self, problem: Problem, solution: Solution, tests: Sequence[str]) -> Execution:
        examples, trials = problem.data["examples"], _trials(problem, tests)
        ran = await sandbox.run(_sources(problem, solution.answer), trials, TRIAL)
        lines = (
            [f"The code does not run: {ran.error}"] if ran.error else _findings(trials, ran.faults, examples)
        )
        if ran.output.strip():
            lines.append(f"It printed:\n{ran.output.strip()}")
        return Execution("\n".join(lines), ran.passed if trials or ran.error else None)

    async def compare(self, problem: Problem, answers: Sequence[str], tests: Sequence[str] = ()) -> list[int]:
        trials, distinct = _trials(problem, tests), list(dict.fromkeys(answers))

        async def behaviour(answer: str) -> Hashable:
            ran = await sandbox.run(_sources(problem, answer), trials, TRIAL)
            if ran.error or any(ran.faults[: len(set(problem.data["examples"]))]):
                return None
            # Two programs that have returned nothing do not agree on anything.
            returned = any(not fault or fault.startswith("AssertionError") for fault in ran.faults)
            return ran.faults if returned else answer

        seen = dict(zip(distinct, await asyncio.gather(*map(behaviour, distinct)), strict=True))
        return grouped(seen[answer] for answer in answers)


def _sources(problem: Problem, answer: str) -> list[str]:
    """The problem's own imports and helpers come first. An indented answer may be its function's body."""
    setup, function, flush = problem.data["setup"], problem.data["function"], textwrap.dedent(answer)
    if (
        function
        and not re.search(rf"^def {re.escape(function)}\b", flush, re.M)
        and re.match(r"\n*[ \t]", answer)
    ):
        return [f"{setup}\n{answer}"]
    return [setup, flush]


def _trials(problem: Problem, tests: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*problem.data["examples"], *filter(parsed, tests)]))


def _findings(trials: Sequence[str], faults: Sequence[str], examples: Sequence[str]) -> list[str]:
    if not trials:
        return ["The code loads. There were no tests to run."]
    failed = [
        f"- {'From the problem' if test in examples else 'Written by a model, so possibly wrong'}: "
        f"`{test[:300]}` -> {fault}"
        for test, fault in zip(trials, faults, strict=True)
        if fault
    ]
    return [f"{len(trials) - len(failed)} of {len(trials)} tests passed.", *failed[:MOST_FAULTS]]

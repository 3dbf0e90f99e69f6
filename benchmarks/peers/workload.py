"""The council's eight calls, and the handshake that keeps start-up out of the timing."""

import asyncio
import sys
from collections.abc import Awaitable, Callable

import uvloop

ROLES = {
    "ceo": "You are the CEO. Decide whether to continue, with how many experts and how many tokens.",
    "recruiter": "You are the recruiter. Name four experts.",
    "solver": "You are the solver. Solve the problem step by step.",
    "critic": "You are a critic. End with [Agree] or [Disagree].",
    "evaluator": "You are the evaluator. Say whether the solution is right.",
}


def prompt(role: str, question: str, solution: str = "") -> str:
    seen = f"# Solution\n{solution}\n\n" if solution else ""
    return f"# Problem\n{question}\n\n{seen}{ROLES[role]}"


async def council(ask: Callable[[str, str], Awaitable[str]], question: str) -> str:
    solution = ""
    while "Stop" not in await ask("ceo", prompt("ceo", question, solution)):
        await ask("recruiter", prompt("recruiter", question))
        solution = await ask("solver", prompt("solver", question))
        await asyncio.gather(*(ask("critic", prompt("critic", question, solution)) for _ in range(3)))
        await ask("evaluator", prompt("evaluator", question, solution))
    return solution


def questions(count: int) -> list[str]:
    return [
        f"Problem {n}. {'A shop sells pens in boxes of six. ' * 6}How many are in seven?"
        for n in range(count)
    ]


async def batches(solve: Callable[[str], Awaitable[object]], questions: list[str], at_once: int) -> None:
    for first in range(0, len(questions), at_once):
        await asyncio.gather(*map(solve, questions[first : first + at_once]))


async def obey(run: Callable[[list[str], int], Awaitable[object]]) -> None:
    """Each line of standard input says how many problems to run, and how many at once. Print a line after."""
    while line := await asyncio.to_thread(sys.stdin.readline):
        count, at_once = map(int, line.split())
        await run(questions(count), at_once)
        print("done", flush=True)


def launch(main: Callable[..., Awaitable[None]]) -> None:
    uvloop.run(main(*sys.argv[1:]))

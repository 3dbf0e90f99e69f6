"""All that a strategy sees. Replay, budgets and subjects are behind `ask`."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from twoheads.bus.messages import Problem, Request, result_type
from twoheads.bus.requests import Solution
from twoheads.orchestrator.calls import Calls, Halted
from twoheads.orchestrator.ledger import Ledger


class OutOfBudget(Exception):
    """Even all that is left cannot pay for the next call. The problem ends with its best answer."""


class Standing(Struct):
    """Where a problem stands, should it have to end now."""

    best: Solution | None = None
    confidence: float | None = None
    starved: bool = False  # Whether a call was refused or cut short for want of tokens.


class Context(Struct, frozen=True):
    calls: Calls
    ledger: Ledger
    standing: Standing = field(default_factory=Standing)
    prefix: str = ""
    branch: bool = False

    @property
    def problem(self) -> Problem:
        return self.calls.job.problem

    @property
    def left(self) -> int | None:
        """Tokens left to this problem, or to this branch of it. None means no limit."""
        return self.ledger.left

    @property
    def spent(self) -> int:
        return self.ledger.spent

    def scope(self, name: str) -> Context:
        """The same context, with calls named under `name`."""
        return replace(self, prefix=f"{self.prefix}{name}/")

    def keep(self, solution: Solution, confidence: float | None = None) -> None:
        """Make this the problem's answer, until a better one is kept. Call it outside concurrent branches."""
        self.standing.best, self.standing.confidence = solution, confidence

    def random(self, name: str) -> random.Random:
        """A generator that gives the same numbers on a replay."""
        return random.Random(self.calls.seed(self.prefix + name))

    async def note(self, name: str, body: Struct) -> None:
        await self.calls.note(self.prefix + name, body)

    async def ask[R](
        self, name: str, request: Request[R], share: float = 1.0, role: str | None = None
    ) -> R | None:
        """Ask the request's role, or a seat of it such as `solver-b`, allowing it a share of the tokens left.

        None means that the reply was unreadable or that the share was too small.
        """
        allowance = self.ledger.reserve(share)
        reply, spent = await self.calls.make(self.prefix + name, request, allowance, role)
        self.ledger.settle(allowance, spent)
        if reply.failure is None:
            result: R = msgspec.json.decode(reply.result, type=result_type(type(request)))
            return result
        if reply.failure.fatal:
            raise Halted(reply.failure)
        if reply.failure.kind == "budget":
            self.standing.starved = True
            if share >= 1 and not self.branch:
                raise OutOfBudget
        return None

    async def ask_all[R](
        self, name: str, requests: Sequence[Request[R]], share: float = 1.0
    ) -> list[R | None]:
        """Ask at once, as `name1`, `name2`, ..., with a share of the tokens left split evenly."""
        asks = [partial(_ask, f"{name}{n}", request) for n, request in enumerate(requests, 1)]
        return await self.gather(asks, share)

    async def gather[T](
        self, branches: Sequence[Callable[[Context], Awaitable[T]]], share: float = 1.0
    ) -> list[T]:
        """Run branches at once, each on an equal part of the share. Results come in the order given."""
        if not branches:
            return []
        part = self.ledger.reserve(share, among=len(branches))
        contexts = [replace(self, ledger=Ledger(part), branch=True) for _ in branches]
        # A failure lets its siblings finish, so that a retry finds their replies in the log.
        ends = await asyncio.gather(
            *(branch(ctx) for branch, ctx in zip(branches, contexts, strict=True)), return_exceptions=True
        )
        for ctx in contexts:
            self.ledger.settle(part, ctx.spent)
        results = []
        for end in ends:
            if isinstance(end, BaseException):
                raise end
            results.append(end)
        return results


async def _ask[R](name: str, request: Request[R], ctx: Context) -> R | None:
    return await ctx.ask(name, request)

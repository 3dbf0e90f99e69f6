"""A problem's calls: answered from the log where it has the reply, and asked of a role where it has not."""

import math
import time
from contextlib import suppress
from typing import Any, cast

import msgspec

from twoheads.bus.awaited import Awaited
from twoheads.bus.messages import Ask, Failure, Job, Note, Reply, Request, reply_to, result_type
from twoheads.bus.subjects import Address, digest, token
from twoheads.bus.typed import Bus, Malformed, decode

Replies = Awaited[Address, bytes]

LOOK = 30.0  # By then, look for a reply that stood there before its request, and so will never arrive.
SETTLE = 2.0  # After a cancel the worker gets this long to report, since only it knows what was spent.


class Halted(Exception):
    """The problem cannot go on."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.detail)
        self.failure = failure


class Calls:
    def __init__(self, bus: Bus, at: Address, job: Job, replies: Replies, replaying: bool = False) -> None:
        self.bus, self.at, self.job = bus, at, job
        self._replies, self._replaying, self._cancelled = replies, replaying, False
        self._paths: set[str] = set()

    def cancel(self) -> None:
        if not self._cancelled:
            self._cancelled = True
            for path in self._paths:
                self._replies.settle(self.at.to("reply", token(path)), None)

    def seed(self, path: str) -> int:
        name = msgspec.json.encode((self.job.seed, self.job.problem.sampled_as or self.job.problem.id, path))
        return int(digest(name)[:8], 16) >> 1  # Servers differ on what they take past 31 bits.

    async def make(
        self, path: str, request: Request[Any], allowance: int | None, role: str | None = None
    ) -> tuple[Reply, int]:
        """The reply, and the tokens that this call has cost over all attempts at the problem."""
        if path in self._paths:
            raise ValueError(f"two calls are named {path}; each needs a name of its own")
        self._paths.add(path)
        kind, body = type(request).__name__, msgspec.json.encode(request)
        mark, spent = digest(kind.encode() + body), 0
        for attempt in range(self.job.reuse_from, self.at.attempt):
            at = self.at._replace(attempt=attempt).to("reply", token(path))
            with suppress(Malformed):
                if reply := await self.bus.get(at, Reply):
                    _expect_same(path, mark, reply.digest)
                    spent += reply.tokens
                    if reply.failure is None:
                        decode(at, reply.result, result_type(type(request)))
                    if not (reply.failure and reply.failure.fatal):
                        return reply, spent
        ask = Ask(
            path=path,
            kind=kind,
            request=msgspec.Raw(body),
            problem=self.job.problem,
            strategy=self.job.strategy,
            seed=self.seed(path),
            digest=mark,
            allowance=None if allowance is None else max(allowance - spent, 0),
            asked=time.time(),
        )
        reply = await self._exchange(ask, role or request.role)
        return reply, spent + reply.tokens

    async def note(self, path: str, body: msgspec.Struct) -> None:
        note = Note(path, type(body).__name__, msgspec.Raw(msgspec.json.encode(body)))
        await self.bus.offer(self.at.to("note", token(path)), note)

    async def _exchange(self, ask: Ask, role: str) -> Reply:
        path = token(ask.path)
        ask_at, reply_at = self.at.to("ask", path, role), self.at.to("reply", path)
        arrived = self._replies.expect(reply_at, 0 if self._cancelled else LOOK)
        try:
            if self._replaying and (reply := await self.bus.get(reply_at, Reply)):
                _expect_same(ask.path, ask.digest, reply.digest)
                return reply
            if self._cancelled and not await self.bus.has(ask_at):
                raise Halted(Failure("cancelled", "cancelled"))
            logged = await self.bus.put(ask_at, ask)
            if logged is not ask:
                _expect_same(ask.path, ask.digest, logged.digest)
                if reply := await self.bus.get(reply_at, Reply):
                    return reply
            self._replaying &= logged is not ask
            if (data := await arrived) is not None:
                return cast(Reply, decode(reply_at, data, Reply))
            settling = False
            while not settling:
                settling = self._cancelled
                arrived = self._replies.expect(reply_at, SETTLE if settling else math.inf)
                if reply := await self.bus.get(reply_at, Reply):
                    return reply
                if (data := await arrived) is not None:
                    return cast(Reply, decode(reply_at, data, Reply))
            # The log decides a race with the worker: whichever reply is written first stands.
            now, failure = time.time(), Failure("cancelled", "cancelled")
            closed = reply_to(
                logged, role, failure=failure, lost_tokens=ask.allowance or 0, started=now, ended=now
            )
            return await self.bus.put(reply_at, closed)
        finally:
            self._replies.forget(reply_at)


def _expect_same(path: str, asked: str, logged: str) -> None:
    if logged and asked != logged:  # The reply to a malformed request has no digest.
        detail = (
            f"Replay differs at {path}: the strategy now asks something else than the log holds. "
            "It has changed or is not deterministic. Start a new run."
        )
        raise Halted(Failure("error", detail))

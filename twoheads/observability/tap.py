"""A log that keeps track of what this process has in hand, so that services need no telemetry code."""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING, Any

import msgspec

from twoheads.bus.log import Delivery, Entry, Handle, Log, Queue
from twoheads.bus.messages import Cost
from twoheads.bus.subjects import ORCHESTRATOR, Address, parse
from twoheads.bus.typed import UNREADABLE

if TYPE_CHECKING:
    from twoheads.observability.spans import Trace
    from twoheads.observability.tracer import Tracer


class Held:
    """A job in this process's hands."""

    def __init__(self, job: bytes, trace: Trace | None) -> None:
        self.job, self.trace = job, trace
        self.unanswered: dict[str, str] = {}  # The role that each call waits for, by path.
        self.tokens: dict[str, int] = {}  # By path, since a reply may pass more than once.

    def see(self, at: Address, data: bytes) -> None:
        if at.kind == "reply":
            self.unanswered.pop(at.path, "")
            if at.path in self.tokens:
                return
            with suppress(*UNREADABLE):
                self.tokens[at.path] = msgspec.json.decode(data, type=Cost).tokens
        if self.trace:
            self.trace.add(at, data)


class Tap:
    def __init__(self, log: Log, tracer: Tracer | None) -> None:
        self._log, self.tracer = log, tracer
        self.stops: dict[str, asyncio.Event] = {}  # By queue, for each that is being consumed.
        self.in_hand: Counter[str] = Counter()
        self.redeliveries: Counter[str] = Counter()
        self.asked: set[str] = set()  # Roles, so that an empty queue reads 0 and is not missing.
        self.jobs: dict[tuple[str, str, int], Held] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._log, name)

    def held(self, at: Address) -> Held | None:
        return self.jobs.get((at.run, at.problem, at.attempt))

    async def append(self, subject: str, data: bytes) -> bytes | None:
        found = self._find(subject)
        if found and found[1].kind == "ask":
            # Before the write, since the reply can overtake its acknowledgement.
            found[0].unanswered[found[1].path] = found[1].role
            self.asked.add(found[1].role)
        earlier = await self._log.append(subject, data)
        if found:
            found[0].see(found[1], earlier or data)
        return earlier

    async def get(self, subject: str) -> bytes | None:
        if (data := await self._log.get(subject)) and (found := self._find(subject)):
            found[0].see(found[1], data)
        return data

    async def follow(self, pattern: str, after: int) -> AsyncGenerator[Entry]:
        async with aclosing(self._log.follow(pattern, after)) as entries:
            async for entry in entries:
                if ".reply." in pattern and (found := self._find(entry.subject)):
                    found[0].see(found[1], entry.data)
                yield entry

    async def consume(self, queue: Queue, handle: Handle, stop: asyncio.Event) -> None:
        name = queue.name

        async def counted(delivery: Delivery) -> None:
            self.in_hand[name] += 1
            if delivery.deliveries > 1:
                self.redeliveries[name] += 1
            try:
                await (self._hold(delivery, handle) if name == ORCHESTRATOR else handle(delivery))
            finally:
                self.in_hand[name] -= 1

        self.stops[name] = stop
        try:
            await self._log.consume(queue, counted, stop)
        finally:
            del self.stops[name]

    async def _hold(self, delivery: Delivery, handle: Handle) -> None:
        """Play a job. It is acknowledged only once its trace is out, so that no crash loses the trace."""
        at = _address(delivery.subject)
        if at is None or self.held(at):
            return await handle(delivery)
        trace = self.tracer.begin(at, delivery.data) if self.tracer else None
        self.jobs[key := (at.run, at.problem, at.attempt)] = Held(delivery.data, trace)
        try:
            await handle(delivery)
        finally:
            del self.jobs[key]
        if self.tracer and trace:
            await self.tracer.end(trace, delivery.deliveries)
        return None

    def _find(self, subject: str) -> tuple[Held, Address] | None:
        if self.jobs and (at := _address(subject)) and (held := self.held(at)):
            return held, at
        return None


def _address(subject: str) -> Address | None:
    """Silent on a foreign subject, which the service itself reports."""
    try:
        return parse(subject)
    except ValueError:
        return None

"""Submit problems, collect their outcomes, and grade them. Gold answers go no further than this."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import anyio
import msgspec

from twoheads.bus.history import History
from twoheads.bus.messages import Cancel, Cost, Failure, Job, Manifest, Outcome, Reply, Result, Status
from twoheads.bus.sqlite import SqliteLog, scan
from twoheads.bus.subjects import ORCHESTRATOR, WHOLE_RUN, Address, parse, select, token
from twoheads.bus.typed import UNREADABLE, Bus, Malformed
from twoheads.lifetime import background
from twoheads.runs.mirror import Mirror
from twoheads.settings import Method
from twoheads.tasks.catalogue import Catalogue
from twoheads.tasks.task import Item

NO_ROOM = "The run's budget had no room for it."


class Watcher:
    """Override what you want to be told of."""

    def started(self, total: int) -> None:
        """A batch of that many problems begins."""

    def logged(self, at: Address, data: bytes) -> None:
        """Any message of the run, as it is written."""

    def ended(self, result: Result) -> None:
        """A problem's verdict, also if it comes from before a resume."""


class Submitted(NamedTuple):
    at: Address
    job: Job


class Submitter:
    """`bus` is where the services are, and `record` is the folder's log. Embedded, they are one log."""

    def __init__(
        self,
        bus: Bus,
        record: SqliteLog,
        remote: bool,
        manifest: Manifest,
        tasks: Catalogue,
        watcher: Watcher,
        need: Callable[[str], None],
    ) -> None:
        self.bus, self.run, self.watcher = bus, manifest.run, watcher
        self.history = History(record.db, self.run)
        self.outage: Failure | None = None  # Set once a problem has failed for want of a model server.
        self.cancelled = False  # Set once someone has cancelled the whole run.
        self._record, self._tasks, self._need = record, tasks, need
        self._mirror = Mirror(bus, record, manifest) if remote else None
        self._local = Bus(record) if remote else bus
        self._waiting: dict[Address, asyncio.Event] = {}
        self._began = self._position = 0

    async def recover(self) -> list[Submitted]:
        """The jobs that have no verdict yet. Call this once, before `collect`."""
        judged = {at.to("job") for at, _ in self.history.read(Result)}
        unfinished = [Submitted(at, job) for at, job in self.history.read(Job) if at not in judged]
        self._began = self._position = await self.bus.log.last()
        if self._mirror:
            self._position = await self._mirror.open(self._began)
            for at, job in unfinished:
                await self._rejoin(at, job, self._mirror.newcomer)
        return unfinished

    async def collect(self) -> None:
        """Follow the run, and copy it into the folder if it lives elsewhere."""
        async with background() as tasks:
            if self._mirror:
                tasks.start_soon(self._mirror.watch)
            async for position, at, data in self.bus.follow(select(self.run), self._position):
                if self._mirror:
                    self._mirror.copy(position, at, data)
                if at.kind == "ask":
                    self._need(at.role)
                elif at.kind == "outcome" and at in self._waiting:
                    self._waiting[at].set()
                elif at.kind == "cancel" and at.problem == WHOLE_RUN and position > self._began:
                    self.cancelled = True
                    for end in self._waiting:
                        tasks.start_soon(self.cancel, end, "cancelled")
                try:
                    self.watcher.logged(at, data)
                except UNREADABLE:
                    continue  # A malformed message, which whoever needs it reports.

    async def under_way(self, at: Address) -> bool:
        """Whether a job has neither ended nor been cancelled."""
        ended = await self._local.has(at.to("outcome")) or await self.bus.has(at.to("outcome"))
        return not (ended or await self.bus.has(at.to("cancel")))

    def verdict(self, item: Item) -> Result | None:
        return self.history.result(token(item.problem.id))

    def earlier(self, item: Item) -> Submitted | None:
        """The problem's latest job."""
        jobs = list(self.history.read(Job, token(item.problem.id)))
        return Submitted(*jobs[-1]) if jobs else None

    def spent(self, problem: str = "*", since: int = 0) -> int:
        """The tokens of the run's replies, or of one problem's from an attempt on."""
        return sum(cost.tokens for at, cost in self.history.read(Cost, problem) if at.attempt >= since)

    async def submit(self, item: Item, method: Method, budget: int | None) -> Address:
        """Start the next attempt at a problem. It reuses earlier replies if their budget was the same."""
        at, earlier = self._next(item, "job"), self.earlier(item)
        job = Job(
            problem=item.problem,
            strategy=method.strategy,
            options=method.options,
            seed=method.seed,
            budget=budget,
            reuse_from=earlier.job.reuse_from if earlier and earlier.job.budget == budget else at.attempt,
            submitted=time.time(),
        )
        # The folder comes first, so that it knows of every job that may be running.
        if self._mirror:
            await self._local.offer(at, job)
        await self._send(at, job)
        return at

    async def finish(self, item: Item, at: Address, earlier: bool = False, rationed: bool = False) -> Result:
        """Wait for a submitted problem to end, grade it, and log the verdict.

        One that ended `earlier` than this process began says nothing about the model server now.
        One that is `rationed` by the run's budget has not had its chance if that paid for no call.
        """
        self._need(ORCHESTRATOR)
        end = at.to("outcome")
        self._waiting[end] = asyncio.Event()
        try:
            while (outcome := await self._local.get(end, Outcome)) is None:
                await self._waiting[end].wait()
        except Malformed as error:
            outcome = _unplayed("failed", Failure("error", str(error)))
        finally:
            del self._waiting[end]
        failure = outcome.failure
        if rationed and outcome.status == "out_of_budget" and not self.spent(at.problem):
            failure = Failure("budget", NO_ROOM)
        if failure and failure.kind == "unavailable" and not earlier:
            self.outage = failure
        grade = None if failure else await self._tasks[item.problem.task].grade(item, outcome.answer)
        return await self._judge(
            item,
            at.to("result"),
            status=outcome.status,
            answer=outcome.answer,
            correct=grade.correct if grade else None,
            score=grade.score if grade else None,
            seconds=round(outcome.ended - outcome.started, 3),
            confidence=outcome.confidence,
            solution=outcome.solution,
            error=failure.detail if failure else None,
        )

    async def decline(self, item: Item) -> Result:
        """Record that the run's budget had no room for a problem."""
        latest = self.verdict(item)
        if latest and latest.error == NO_ROOM:
            return latest
        return await self._judge(item, self._next(item, "result"), status="out_of_budget", error=NO_ROOM)

    async def cancel(self, at: Address, reason: str) -> None:
        """Workers drop the problem's requests, and it ends as `cancelled`."""
        await self.bus.offer(at.to("cancel"), Cancel(reason))

    async def abandon(self) -> None:
        """Cancel all unfinished problems on the way out, since nobody will collect them."""
        with anyio.move_on_after(2, shield=True):
            for at, _ in list(self.history.read(Job)):
                if not await self._local.has(at.to("outcome")):
                    await self.cancel(at, "the submitter left")

    def _next(self, item: Item, kind: str) -> Address:
        problem = token(item.problem.id)
        taken = [
            at.attempt for at, _ in (*self.history.read(Job, problem), *self.history.read(Result, problem))
        ]
        return Address(self.run, problem, kind, max(taken, default=-1) + 1)

    async def _judge(self, item: Item, at: Address, **fields: Any) -> Result:
        costs = [cost for _, cost in self.history.read(Cost, at.problem)]
        usage = [attempt.usage for cost in costs for attempt in cost.attempts]
        result = Result(
            id=item.problem.id,
            gold=item.gold,
            calls=len(usage),
            prompt_tokens=sum(used.prompt for used in usage),
            completion_tokens=sum(used.completion for used in usage),
            lost_tokens=sum(cost.lost_tokens for cost in costs),
            **fields,
        )
        # The bus comes first: a verdict that is in the folder is never written again.
        with suppress(Malformed):
            result = await self.bus.put(at, result)
        if self._mirror:
            await self._local.put(at, result)
        return result

    async def _send(self, at: Address, job: Job) -> None:
        """Put a job on the bus, after the replies that it may reuse."""
        if self._mirror and job.reuse_from < at.attempt:
            for reply_at, reply in list(self.history.read(Reply, at.problem)):
                if not await self.bus.has(reply_at):
                    await self.bus.log.append(reply_at.subject, msgspec.json.encode(reply))
        await self.bus.offer(at, job)

    async def _rejoin(self, at: Address, job: Job, newcomer: bool) -> None:
        """Square a job in the folder with the bus."""
        asks = [parse(entry.subject) for entry in scan(self._record.db, select(self.run, at.problem, "ask"))]
        asked = [ask for ask in asks if ask.attempt == at.attempt]
        if await self.bus.has(at):
            for ask in asked:
                if not await self._local.has(ask.to("reply", ask.path)):
                    self._need(ask.role)
        elif newcomer or asked:
            # It was begun elsewhere, or before a deletion. A new attempt takes its replies along.
            moved = _unplayed("cancelled", Failure("cancelled", "moved to another bus"), job.strategy)
            await self._local.offer(at.to("outcome"), moved)
        else:
            await self._send(at, job)


def _unplayed(status: Status, failure: Failure, strategy: str = "") -> Outcome:
    now = time.time()
    return Outcome(status=status, strategy=strategy, failure=failure, started=now, ended=now)

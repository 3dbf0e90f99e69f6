"""Run many problems: admit them in file order, within the run's budget, and write their results."""

import asyncio
import sys
from array import array
from collections.abc import Callable, Sequence
from functools import partial

import anyio
import msgspec

from twoheads.bus.messages import Result
from twoheads.bus.subjects import Address, token
from twoheads.errors import InfrastructureError
from twoheads.lifetime import background
from twoheads.runs.session import Session
from twoheads.runs.submitter import Submitted
from twoheads.runs.summary import RESULTS_FILE, Summary, write_results
from twoheads.settings import Pace
from twoheads.tasks.task import Item

MIN_SHARE = 4096  # A run's budget is not spread thinner than this: some problems are better than none.
STRIDE = 4  # Problems admitted in one turn of the event loop, so that the first do not wait for the last.


class Batch:
    def __init__(
        self,
        session: Session,
        items: Sequence[Item],
        pace: Pace,
        demand: Callable[[Item], int] = lambda _: sys.maxsize,
    ) -> None:
        """`demand` says how many problems may be under way once this one is admitted. 0 ends admission."""
        self.session, self.submitter, self.items, self.pace = session, session.submitter, items, pace
        self._wanted = range(len(items))[: pace.limit]
        self._demand = demand
        self._finish = partial(self.submitter.finish, rationed=session.method.budget is None)
        self._in_flight = 0
        self._ended = asyncio.Event()
        self._committed = 0  # Tokens spent, plus what the problems in flight may still spend.

    async def run(self) -> Summary:
        self.submitter.watcher.started(len(self._wanted))
        self._write(settled_only=True)
        try:
            with (self.session.folder / RESULTS_FILE).open("ab", buffering=0) as self._rows:
                async with background() as self._tasks:
                    await self._admit(await self._resume())
                    while self._in_flight:
                        await self._next_end()
        finally:
            summary = self._write()
        if outage := self.submitter.outage:
            raise InfrastructureError(f"Stopped. {outage.detail} Mend that, then run this again to resume.")
        if self.submitter.cancelled:
            raise InfrastructureError(f"Run {self.submitter.run} was cancelled. The same command resumes it.")
        return summary

    async def _resume(self) -> set[str]:
        """Take up the jobs that are under way and still fit this run, and settle the rest.

        Returns the ids of the former. The latter come up for admission again, unless they are final.
        """
        jobs = {submitted.job.problem.id: submitted for submitted in self.session.unfinished}
        alive = {id for id, submitted in jobs.items() if await self.submitter.under_way(submitted.at)}
        # Replies keep arriving, so nothing is awaited from this count until each job has its part of it.
        if self.pace.run_budget:
            self._committed = self.submitter.spent()
        kept, dropped = set(), []
        for place, item in enumerate(self.items if jobs else ()):
            if submitted := jobs.get(item.problem.id):
                needed = self._still_needs(submitted)
                if item.problem.id in alive and place in self._wanted and needed <= self._room:
                    kept.add(item.problem.id)
                    self._start(item, int(needed), submitted.at)
                else:
                    dropped.append((item, submitted.at, self._spent(item)))
        for item, at, _ in dropped:
            if item.problem.id in alive:
                await self.submitter.cancel(at, "no longer part of the run")
        self.session.start()

        async def settle(item: Item, at: Address, counted: int) -> None:
            result = await self._finish(item, at, earlier=True)
            self._committed += result.tokens - counted
            if result.final:
                self._append(result)

        async with anyio.create_task_group() as settling:
            for job in dropped:
                settling.start_soon(settle, *job)
        return kept

    async def _admit(self, resumed: set[str]) -> None:
        waiting = array("Q")
        for index, item in zip(self._wanted, self.items, strict=False):
            if item.problem.id not in resumed:
                if (result := self.submitter.verdict(item)) and result.final:
                    self.submitter.watcher.ended(result)
                else:
                    waiting.append(index)
        for place, item in enumerate(self.items[index] for index in waiting):
            while self._in_flight >= max(min(self.pace.concurrency, self._demand(item)), 1):
                await self._next_end()
            share, needed = self._share(item, len(waiting) - place)
            while needed > self._room and self._in_flight:
                await self._next_end()
                share, needed = self._share(item, len(waiting) - place)
            if self.submitter.outage or self.submitter.cancelled or not self._demand(item):
                return
            if needed > self._room:
                self._report(await self.submitter.decline(item))
            else:
                self._start(item, needed, share)
            if place % STRIDE == STRIDE - 1:
                await asyncio.sleep(0)

    @property
    def _room(self) -> float:
        return self.pace.run_budget - self._committed if self.pace.run_budget else float("inf")

    def _share(self, item: Item, waiting: int) -> tuple[int | None, int]:
        """A problem's budget, and how much of the run's budget has to be set aside for it."""
        budget = self.session.method.budget
        # Replies that were paid for can be reused only under the same budget.
        earlier = self.submitter.earlier(item) if self.submitter.spent(token(item.problem.id)) else None
        if self.pace.run_budget is None:
            return earlier.job.budget if earlier else budget, 0
        if earlier and earlier.job.budget:
            return earlier.job.budget, int(self._still_needs(earlier))
        among = max(min(waiting, self._demand(item) - self._in_flight), 1)
        share = budget or max(int(self._room) // among, min(MIN_SHARE, self.pace.run_budget))
        return share, share

    def _still_needs(self, submitted: Submitted) -> float:
        at, job = submitted
        if self.pace.run_budget is None:
            return 0
        if job.budget is None:
            return float("inf")
        return job.budget - self.submitter.spent(at.problem, job.reuse_from)

    def _spent(self, item: Item) -> int:
        return self.submitter.spent(token(item.problem.id)) if self.pace.run_budget else 0

    def _start(self, item: Item, reserved: int, job: Address | int | None) -> None:
        """See a problem through, given its running job or else the budget for a new one."""
        counted = self._spent(item) + reserved
        self._in_flight += 1
        self._committed += reserved

        async def see_through() -> None:
            if not isinstance(job, Address):
                await self.session.checked()
            at = (
                job
                if isinstance(job, Address)
                else await self.submitter.submit(item, self.session.method, job)
            )
            if self.submitter.cancelled:  # While this one was on its way.
                await self.submitter.cancel(at, "cancelled")
            result = await self._finish(item, at)
            self._committed += result.tokens - counted
            self._in_flight -= 1
            self._report(result)
            self._ended.set()

        self._tasks.start_soon(see_through)

    async def _next_end(self) -> None:
        self._ended.clear()
        await self._ended.wait()

    def _report(self, result: Result) -> None:
        self._append(result)
        self.submitter.watcher.ended(result)

    def _append(self, result: Result) -> None:
        row = msgspec.json.encode(result) + b"\n"
        try:
            while row:
                row = row[self._rows.write(row) :]
        except OSError as error:
            raise InfrastructureError(
                f"Cannot write {self._rows.name}: {error.strerror}. Mend that, then run this again."
            ) from error

    def _write(self, settled_only: bool = False) -> Summary:
        """With `settled_only`, problems that get a new row are left out, so that no id stands twice."""
        verdicts = filter(None, map(self.submitter.verdict, self.items))
        results = (result for result in verdicts if result.final or not settled_only)
        return write_results(self.session.folder, self.submitter.run, self.session.settings, results)

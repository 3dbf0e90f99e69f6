"""The orchestrator service: takes a job, plays its strategy, and logs how it ended."""

import asyncio
import logging
import time
from collections.abc import Mapping

from twoheads.bus.cancels import Cancels
from twoheads.bus.log import Delivery, Queue
from twoheads.bus.messages import FORMAT, Failure, Job, Outcome, Status
from twoheads.bus.subjects import ORCHESTRATOR, Address, select
from twoheads.bus.typed import Bus, Malformed, address_of, decode
from twoheads.errors import InfrastructureError, TwoheadsError
from twoheads.lifetime import background
from twoheads.orchestrator.calls import Calls, Halted, Replies
from twoheads.orchestrator.context import Context, OutOfBudget
from twoheads.orchestrator.ledger import Ledger
from twoheads.orchestrator.strategies import BUILT_IN, Strategy, play

logger = logging.getLogger(__name__)

SLOTS = 8192


class Orchestrator:
    def __init__(self, bus: Bus, strategies: Mapping[str, Strategy] | None = None) -> None:
        self.bus = bus
        self.strategies = {**BUILT_IN, **(strategies or {})}
        self._replies, self._cancels = Replies(), Cancels(bus)
        self._active: dict[Address, Calls] = {}

    async def serve(self) -> None:
        """Runs until cancelled. Nothing needs draining: another orchestrator replays what this one held."""
        now = await self.bus.log.last()
        async with background() as tasks:
            tasks.start_soon(self._route_replies, now)
            tasks.start_soon(self._cancels.follow, now, self._abort)
            await self.bus.log.consume(
                Queue(ORCHESTRATOR, select(kind="job"), SLOTS), self._take, asyncio.Event()
            )

    async def _route_replies(self, after: int) -> None:
        async for _, at, data in self.bus.follow(select(kind="reply"), after):
            self._replies.settle(at, data)

    def _abort(self, cancel: Address) -> None:
        if calls := self._active.get(cancel.to("job")):
            calls.cancel()

    async def _take(self, delivery: Delivery) -> None:
        at = address_of(delivery.subject)
        if at is None or (not delivery.fresh and await self.bus.has(at.to("outcome"))):
            return
        try:
            job = decode(at, delivery.data, Job)
        except Malformed as error:
            now, failure = time.time(), Failure("error", str(error))
            outcome = Outcome(status="failed", strategy="", failure=failure, started=now, ended=now)
            await self.bus.offer(at.to("outcome"), outcome)
            return
        calls = self._active[at] = Calls(self.bus, at, job, self._replies, replaying=delivery.deliveries > 1)
        try:
            if await self._cancels.cover(at, delivery.fresh):
                calls.cancel()
            await self.bus.offer(at.to("outcome"), await self._play(Context(calls, Ledger(job.budget)), job))
        finally:
            del self._active[at]

    async def _play(self, ctx: Context, job: Job) -> Outcome:
        status: Status
        failure = None
        try:
            await play(self._strategy(job), ctx)
            status = (
                "answered" if ctx.standing.best else "out_of_budget" if ctx.standing.starved else "no_answer"
            )
        except OutOfBudget:
            status = "out_of_budget"
        except Halted as halt:
            status, failure = "cancelled" if halt.failure.kind == "cancelled" else "failed", halt.failure
        except InfrastructureError:
            raise
        except TwoheadsError as error:
            status, failure = "failed", Failure("error", str(error))
        except Exception as error:
            logger.exception("The %s strategy broke on problem %r.", job.strategy, job.problem.id)
            status, failure = "failed", Failure("error", f"{job.strategy} raised {error!r}")
        best = ctx.standing.best
        return Outcome(
            status=status,
            strategy=job.strategy,
            answer=best.answer if best else None,
            solution=best.text if best else None,
            confidence=ctx.standing.confidence,
            failure=failure,
            started=job.submitted,
            ended=time.time(),
        )

    def _strategy(self, job: Job) -> Strategy:
        if job.format != FORMAT:
            raise TwoheadsError(f"The job has format {job.format}, and this orchestrator reads {FORMAT}.")
        if job.strategy not in self.strategies:
            raise TwoheadsError(
                f"The orchestrator has no strategy `{job.strategy}`. Start it with --strategy {job.strategy}."
            )
        return self.strategies[job.strategy]

"""The worker service: takes a role's requests from the log, and appends one reply to each."""

import asyncio
import logging
import time
from collections.abc import Mapping
from typing import Any

import anyio
import msgspec

from twoheads.agents.call import ATTEMPTS, Call, Desk
from twoheads.agents.roles import Roles
from twoheads.bus.cancels import Cancels
from twoheads.bus.log import Delivery, Queue
from twoheads.bus.messages import NULL, Ask, Failure, Problem, Reply, Setup, reply_to
from twoheads.bus.subjects import Address, select
from twoheads.bus.typed import Bus, Malformed, address_of, decode
from twoheads.errors import TwoheadsError
from twoheads.inference.model import ModelError
from twoheads.lifetime import background

logger = logging.getLogger(__name__)

MAX_DELIVERIES = 8
UNKNOWN_WINDOW = 131_072
CANCELLED = Failure("cancelled", "cancelled")


class Worker:
    def __init__(self, bus: Bus, roles: Roles, desks: Mapping[str, Desk], slots: int) -> None:
        self.bus, self.roles, self.desks, self.slots = bus, roles, desks, slots
        self._working: dict[asyncio.Timeout, Address] = {}
        self._cancels = Cancels(bus)

    def setup(self, role: str) -> Setup:
        desk = self.desks[role]
        return Setup(
            {"model": desk.model.name, "max_reply": desk.max_reply, "prompts": desk.templates.digest}
        )

    async def serve(self, stop: asyncio.Event) -> None:
        """Work until `stop` is set and the requests in hand are answered."""
        async with background() as tasks:
            tasks.start_soon(self._cancels.follow, await self.bus.log.last(), self._abort)
            tasks.start_soon(self._announce, stop)
            async with anyio.create_task_group() as consumers:
                for role in self.roles:
                    consumers.start_soon(self._consume, role, stop)

    async def _announce(self, stop: asyncio.Event) -> None:
        await stop.wait()
        logger.info("Finishing %d requests in hand. Another signal hands them back.", len(self._working))

    async def _consume(self, role: str, stop: asyncio.Event) -> None:
        queue = Queue(role, select(kind="ask", role=role), self.slots, msgspec.json.encode(self.setup(role)))
        await self.bus.log.consume(queue, self._take, stop)

    def _abort(self, cancel: Address) -> None:
        for abort, at in self._working.items():
            if at.problem == cancel.problem and at.to("cancel") == cancel and not abort.expired():
                abort.reschedule(0)

    async def _take(self, delivery: Delivery) -> None:
        if (at := address_of(delivery.subject)) is None:
            return
        reply_at = at.to("reply", at.path)
        if not delivery.fresh and await self.bus.has(reply_at):
            return
        cancelled = await self._cancels.cover(at, delivery.fresh)
        await self.bus.offer(reply_at, await self._answer(at, delivery, cancelled))

    async def _answer(self, at: Address, delivery: Delivery, cancelled: bool) -> Reply:
        started, deliveries = time.time(), delivery.deliveries
        try:
            ask = decode(at, delivery.data, Ask)
        except Malformed as error:
            failure = Failure("error", str(error))
            return reply_to(_blank(at, started), at.role, failure=failure, started=started, ended=started)
        call = Call(self.desks[at.role], at, ask)
        outcome: msgspec.Raw | Failure
        if cancelled or deliveries > MAX_DELIVERIES:
            outcome = CANCELLED if cancelled else _lost(at.role)
            largest = call.model.window or UNKNOWN_WINDOW  # With no prompt made, this is all that is known.
        else:
            outcome = await self._work(call)
            largest = call.largest
        each = largest * ATTEMPTS if ask.allowance is None else min(ask.allowance, largest * ATTEMPTS)
        aborted = call.largest if outcome is CANCELLED else 0
        return reply_to(
            ask,
            at.role,
            result=NULL if isinstance(outcome, Failure) else outcome,
            failure=outcome if isinstance(outcome, Failure) else None,
            attempts=tuple(call.attempts),
            deliveries=deliveries,
            lost_tokens=call.lost_tokens + aborted + (deliveries - 1) * each,
            started=started,
            ended=time.time(),
        )

    async def _work(self, call: Call) -> msgspec.Raw | Failure:
        abort, at = asyncio.timeout(None), call.at
        try:
            async with abort:
                self._working[abort] = at
                return msgspec.Raw(msgspec.json.encode(await self._handle(call)))
        except ModelError as error:
            return error.failure
        except TwoheadsError as error:
            return Failure("error", str(error))
        except Exception as error:
            if abort.expired():
                return CANCELLED
            logger.exception("The %s role broke on %s.", at.role, at.subject)
            return Failure("error", f"The {at.role} raised {error!r}")
        finally:
            del self._working[abort]

    async def _handle(self, call: Call) -> Any:
        role, kind = call.at.role, call.ask.kind
        if kind not in self.roles[role]:
            raise TwoheadsError(f"This {role} worker has no handler for {kind}. Start it with --role.")
        request, handler = self.roles[role][kind]
        return await handler(decode(call.at, call.ask.request, request), call)


def _lost(role: str) -> Failure:
    return Failure("lost", f"{MAX_DELIVERIES} {role} workers in a row died on this request.")


def _blank(at: Address, now: float) -> Ask:
    problem = Problem(id=at.problem, task="", question="")
    return Ask(
        path=at.path,
        kind="",
        request=NULL,
        problem=problem,
        strategy="",
        seed=0,
        digest="",
        allowance=0,
        asked=now,
    )

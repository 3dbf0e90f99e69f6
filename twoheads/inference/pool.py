"""Several servers of one model, used as one."""

import asyncio
import logging
import random
import time
import zlib
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

import aiohttp
from msgspec.structs import replace

from twoheads.bus.messages import Chat, Failure
from twoheads.errors import TwoheadsError
from twoheads.inference.access import Access
from twoheads.inference.client import Endpoint
from twoheads.inference.lobby import Lobby
from twoheads.inference.model import Completion, ModelError, Prompt
from twoheads.inference.refusals import Retry
from twoheads.inference.replica import Replica, back_off
from twoheads.inference.sameness import Sameness
from twoheads.settings import Staff

logger = logging.getLogger(__name__)


TICK = 0.5
GRACE = 30.0  # Seconds that a silent replica keeps its requests, when another could take them.
KEEP_ALIVE = 4.0  # vLLM and llama.cpp close an idle connection after 5 s, which could meet a request.
MOST_LOST = 8  # Tries of one request that may have cost tokens.
MOST_STRIKES = 10  # Failures of one request, with others answered in between.


class Pool:
    max_reply: int | None = None

    def __init__(self, servers: Sequence[Access], staff: Staff, patience: float) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=10),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        label = "Model server {} of " + str(len(servers)) if len(servers) > 1 else "The model server"
        self.replicas = [
            Replica(Endpoint(self._session, access), label.format(n), staff.in_flight, staff.deadline)
            for n, access in enumerate(servers, 1)
        ]
        self.name, self.steerable = "", False
        self.retries: Counter[str] = Counter()
        self._lobby, self._patience = Lobby(self.replicas, staff.in_flight), patience
        self._answered = self._worked = 0.0  # When a completion last came, and when one was last lost.
        self._tenders: list[asyncio.Task[None]] = []

    async def open(self, model: str | None) -> None:
        """Check the servers. One that answers is enough to start with."""
        ends = await asyncio.gather(
            *(replica.admit(model) for replica in self.replicas), return_exceptions=True
        )
        down = []
        for replica, end in zip(self.replicas, ends, strict=True):
            if isinstance(end, Retry):
                replica.trouble = str(end)
                down.append(f"No model server at {replica.endpoint.access.name} (it {end}).")
            elif end:
                raise end
        dialects = [replica.endpoint.dialect for replica in self.replicas if replica.healthy]
        if not dialects:
            raise TwoheadsError(f"{down[0]} Check --base-url.")
        if len(names := {dialect.model for dialect in dialects}) > 1:
            raise TwoheadsError(
                f"The servers have different models: {', '.join(sorted(names))}. A pool is of one model; "
                "give a role another with --role-url."
            )
        for line in down:
            logger.warning("%s It joins the pool once it answers.", line)
        self.name, self.steerable = dialects[0].model, all(dialect.steerable for dialect in dialects)
        self._sameness = Sameness(self.name)
        self._tenders = [asyncio.create_task(self._tend(replica)) for replica in self.replicas]

    @property
    def window(self) -> int | None:
        return min(filter(None, [replica.endpoint.dialect.window for replica in self.replicas]), default=None)

    @property
    def waiting(self) -> int:
        return len(self._lobby.line)

    async def count(self, messages: tuple[Chat, ...]) -> int | None:
        if not self.steerable:
            return None
        try:
            size, _, _ = await self._send(messages[-1].content, partial(Endpoint.count, messages=messages))
        except ModelError as error:
            raise ModelError(error.failure) from None  # Counting costs no tokens, however it ends.
        return size

    async def complete(self, prompt: Prompt) -> Completion:
        completion, replica, lost = await self._send(
            prompt.session, partial(Endpoint.complete, prompt=prompt)
        )
        replica.succeeded()
        self._answered = time.monotonic()
        self._sameness.see(prompt, completion)
        return replace(completion, lost=lost) if lost else completion

    async def close(self) -> None:
        for tender in self._tenders:
            tender.cancel()
        await asyncio.gather(*self._tenders, return_exceptions=True)
        await self._session.close()

    async def _send[T](
        self, name: str, request: Callable[[Endpoint], Awaitable[T]]
    ) -> tuple[T, Replica, int]:
        """The answer, who gave it, and how many earlier tries may have cost tokens."""
        key, since = zlib.crc32(name.encode()), time.monotonic()
        tries = lost = strikes = 0
        failed, replica = since, None
        while replica := self._lobby.enter(key, replica) or await self._lobby.wait(
            key, replica, partial(self._hopeless, since)
        ):
            try:
                return await replica.call(request), replica, lost
            except ModelError as error:
                raise ModelError(error.failure, lost) from None
            except Retry as retry:
                replica.failed(retry)
                self.retries[retry.cause] += 1
                tries, lost = tries + 1, lost + retry.lost
                strikes += retry.cause not in ("busy", "unreachable") and self._answered > failed
                failed = time.monotonic()
                since = failed if tries == 1 else since
                self._worked = failed if retry.lost else self._worked
            finally:
                self._lobby.leave(replica)
            if strikes >= MOST_STRIKES or (lost >= MOST_LOST and strikes > 1):
                detail = f"The model server answers others, but failed this request {tries} times."
                raise ModelError(Failure("error", f"{detail} It {replica.trouble}"), lost)
            if lost >= MOST_LOST or self._hopeless(since):
                break
            if tries >= len(self.replicas):
                await asyncio.sleep(back_off(tries - len(self.replicas)) * random.uniform(0.5, 1))
        trouble = (replica or self.replicas[0]).trouble
        raise ModelError(Failure("unavailable", f"The model server is down (it {trouble})."), lost)

    def _hopeless(self, since: float) -> bool:
        """Whether patience is over: no reply has come, and no sound server is working on one."""
        silence = time.monotonic() - max(since, self._answered, self._worked)
        return silence > self._patience and not any(each.healthy and each.in_flight for each in self.replicas)

    async def _tend(self, replica: Replica) -> None:
        while True:
            await asyncio.sleep(TICK)
            spare = any(other.healthy for other in self.replicas if other is not replica)
            await replica.tend(self.name, min(GRACE, self._patience) if spare else self._patience)
            self._lobby.sweep()

"""One server of a pool: its health, and how many requests it may be given."""

import asyncio
import logging
import time
import zlib
from collections.abc import Awaitable, Callable

from twoheads.errors import TwoheadsError
from twoheads.inference.client import Endpoint
from twoheads.inference.refusals import Retry

logger = logging.getLogger(__name__)


CHECK_SECONDS = 10.0  # For a health check to be answered.
QUIET_SECONDS = 5.0  # A server that has had requests in hand for this long with no word is checked.
FAILURES = 3  # In a row, before it is ejected.
LONGEST_BACK_OFF = 5.0


def back_off(failures: int) -> float:
    return min(0.1 * 2.0 ** min(failures, 8), LONGEST_BACK_OFF)


class Replica:
    def __init__(self, endpoint: Endpoint, label: str, most: int, deadline: float) -> None:
        self.endpoint, self._label, self._most, self._deadline = endpoint, label, most, deadline
        self.salt = zlib.crc32(endpoint.access.name.encode())
        self.healthy, self.in_flight = False, 0
        self.trouble = ""  # What it last did wrong.
        self._limit, self._step = float(most), 1
        self._failures = self._ejections = 0  # Both since it last answered a request.
        self._rests_until = self._heard = self._ejected = 0.0
        self._requests: set[asyncio.Timeout] = set()

    @property
    def limit(self) -> int:
        return min(int(self._limit), self.endpoint.dialect.slots or self._most)

    def has_room(self, now: float) -> bool:
        return self.healthy and now >= self._rests_until and self.in_flight < self.limit

    async def call[T](self, request: Callable[[Endpoint], Awaitable[T]]) -> T:
        """The deadline covers the whole exchange, since some servers send keep-alives while they stall."""
        if not self._requests:
            self._heard = time.monotonic()
        self._requests.add(timeout := asyncio.timeout(self._deadline))
        try:
            async with timeout:
                return await request(self.endpoint)
        except TimeoutError:
            if timeout.when():
                raise Retry(
                    "deadline", f"gave no reply within the --deadline of {self._deadline:g} s"
                ) from None
            raise Retry("dropped", self.trouble) from None
        finally:
            self._requests.remove(timeout)

    def succeeded(self) -> None:
        self._failures, self._heard = 0, time.monotonic()
        self._limit = min(self._limit + 0.25, self._most)
        if self._ejections and self.healthy:
            self._ejections = 0
            logger.warning("%s is back.", self._label)

    def failed(self, retry: Retry) -> None:
        """Take in a failure of a request that still counts as in flight."""
        self.trouble = str(retry)
        if retry.after > 0:
            self._rests_until = max(self._rests_until, time.monotonic() + retry.after)
        if retry.cause == "busy":
            # What it still holds once it has refused the rest is what it can take.
            self._limit, self._step = min(self._limit, max(self.in_flight - 1, 1)), 0
            return
        self._failures += 1
        if retry.cause == "unreachable" or self._failures >= FAILURES:
            self._eject()

    async def admit(self, model: str | None) -> None:
        await _briefly(self.endpoint.check(model))
        self.healthy, self._heard = True, time.monotonic()

    async def tend(self, model: str, grace: float) -> None:
        """Called on every tick. Its requests are taken back after `grace` seconds of failed checks."""
        self._limit = min(self._limit + self._step, self._most)
        self._step = min(2 * self._step or 1, self._most)
        now = time.monotonic()
        try:
            if not self.healthy and now - self._ejected >= back_off(self._ejections):
                await self.admit(model)
            elif self._requests and now - self._heard > QUIET_SECONDS:
                await _briefly(self.endpoint.ping())
                self._heard = time.monotonic()
        except TwoheadsError:
            self.trouble = "no longer takes the key or serves the model"
        except Retry as retry:
            self.trouble = str(retry)
            self._eject()
            if time.monotonic() - self._heard > grace:
                for timeout in self._requests:
                    if not timeout.expired():
                        timeout.reschedule(0)

    def _eject(self) -> None:
        if self.healthy:
            self.healthy, self._ejected = False, time.monotonic()
            self._ejections += 1
            # One that passes its checks and fails its requests comes and goes, and is reported once.
            if self._ejections == 1:
                logger.warning("%s %s. It is left out until it is well.", self._label, self.trouble)


async def _briefly(check: Awaitable[None]) -> None:
    try:
        await asyncio.wait_for(check, CHECK_SECONDS)
    except TimeoutError:
        raise Retry("unreachable", "does not answer") from None

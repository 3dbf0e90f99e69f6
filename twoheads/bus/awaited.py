"""Wait for many things by name, on one clock. A timer for each would cost more than the rest of its wait."""

import asyncio
import time

TICK = 0.25  # A wait may last this much longer than was asked.


class Awaited[K, V]:
    def __init__(self) -> None:
        self._waits: dict[K, tuple[asyncio.Future[V | None], float]] = {}
        self._ticking = False

    def expect(self, name: K, seconds: float) -> asyncio.Future[V | None]:
        """What `settle` is given for that name, or None once the time is up. `forget` it afterwards."""
        future: asyncio.Future[V | None] = asyncio.Future()
        self._waits[name] = future, time.monotonic() + seconds
        if not self._ticking:
            self._wind()
        return future

    def settle(self, name: K, value: V | None) -> None:
        if (wait := self._waits.get(name)) and not wait[0].done():
            wait[0].set_result(value)

    def give_up(self) -> None:
        """End every wait now, with None."""
        for name in self._waits:
            self.settle(name, None)

    def forget(self, name: K) -> None:
        del self._waits[name]

    def _wind(self) -> None:
        self._ticking = bool(self._waits)
        if self._ticking:
            asyncio.get_running_loop().call_later(TICK, self._tick)

    def _tick(self) -> None:
        now = time.monotonic()
        for future, deadline in self._waits.values():
            if deadline <= now and not future.done():
                future.set_result(None)
        self._wind()

"""A listener with an event loop of its own, so that it serves plain tests and async ones alike."""

import asyncio
import threading
from abc import ABC, abstractmethod
from collections.abc import Coroutine
from typing import Any, Self

import uvloop


class Threaded(ABC):
    """Listens while its `with` block lasts."""

    def __enter__(self) -> Self:
        # asyncio's own loop loses hold of a connection that it accepts just as its server closes.
        self._loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def start(self) -> None:
        """Listen again after a `kill`, on the same port."""
        self._do(self._listen())

    def kill(self) -> None:
        """Break every connection, and refuse new ones."""
        self._do(self._close())

    def _do(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    @abstractmethod
    async def _listen(self) -> None: ...

    @abstractmethod
    async def _close(self) -> None: ...

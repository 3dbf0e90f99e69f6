"""The log: an append-only record in which each subject is written once, and which is also the work queue."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from typing import Any, NamedTuple, Protocol

import anyio
from msgspec import Struct

from twoheads.errors import InfrastructureError


class Entry(Struct, gc=False):
    sequence: int
    subject: str
    data: bytes


class Delivery(Struct, gc=False):
    subject: str
    data: bytes
    deliveries: int
    fresh: bool  # True only if nobody can have worked on it before.


class Queue(NamedTuple):
    """The entries that match `pattern`, shared among all who consume under `name`."""

    name: str
    pattern: str
    slots: int
    about: bytes = b"{}"  # What a ping is answered with.


Handle = Callable[[Delivery], Awaitable[None]]


class OutOfStorage(InfrastructureError):
    """Raised by `ping` while a write of the consumer's, or of our own, is waiting for room."""


class Log(Protocol):
    async def append(self, subject: str, data: bytes) -> bytes | None:
        """Store `data` durably, unless the subject is taken: then return what stands there."""

    async def get(self, subject: str) -> bytes | None: ...

    async def last(self) -> int:
        """The newest entry's sequence number."""

    def follow(self, pattern: str, after: int) -> AsyncGenerator[Entry]:
        """Every matching entry past a sequence number, in order, without end."""

    async def consume(self, queue: Queue, handle: Handle, stop: asyncio.Event) -> None:
        """Handle a queue's entries concurrently. Once `stop` is set, finish those in hand and return.

        An entry is done when its handler returns. If the consumer dies first, it is delivered again.
        """

    async def ping(self, name: str) -> bytes | None:
        """What a live consumer of that queue says about itself, or None if there is none."""

    async def aclose(self) -> None: ...


async def end(tasks: list[asyncio.Task[Any]]) -> None:
    """Cancel tasks and wait for them. nats-py can swallow a cancellation, so insist."""
    with anyio.CancelScope(shield=True):
        while tasks := [task for task in tasks if task.cancel()]:
            await asyncio.wait(tasks, timeout=1)


class Arrivals[T]:
    """A queue that is emptied all at once, at a fraction of the cost of asyncio's."""

    def __init__(self) -> None:
        self.waiting: list[T] = []
        self._some = asyncio.Event()

    def put(self, item: T) -> None:
        if not self.waiting:
            self._some.set()
        self.waiting.append(item)

    async def take(self) -> list[T]:
        await self._some.wait()
        self._some.clear()
        taken, self.waiting = self.waiting, []
        return taken


class Slots:
    """The deliveries that one consumer has in hand. A handler's error ends the consumer."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.tasks: set[asyncio.Task[None]] = set()
        self._closed = False
        self._freed = asyncio.Event()
        self._ended = asyncio.get_running_loop().create_future()

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        if self._closed:
            work.close()
            return
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self._release)

    async def free(self) -> int:
        """Wait for room, and say how much there is."""
        while len(self.tasks) >= self.size:
            self._freed.clear()
            await self._freed.wait()
        return self.size - len(self.tasks)

    async def serve(self, feed: Coroutine[Any, Any, None], stop: asyncio.Event, grace: float = 0) -> None:
        """Run `feed`, which starts the work, until `grace` seconds after `stop` at most; then drain."""
        feeder, stopped = asyncio.create_task(feed), asyncio.create_task(stop.wait())
        feeder.add_done_callback(self._release)
        try:
            await asyncio.wait([stopped, self._ended], return_when=asyncio.FIRST_COMPLETED)
            await asyncio.wait([feeder, self._ended], timeout=grace, return_when=asyncio.FIRST_COMPLETED)
            feeder.cancel()
            while self.tasks and not self._ended.done():
                await asyncio.wait(self.tasks)
            if self._ended.done():
                raise self._ended.result()
        finally:
            self._closed = True
            await end([feeder, stopped, *self.tasks])

    def _release(self, task: asyncio.Task[None]) -> None:
        self.tasks.discard(task)
        self._freed.set()
        if not task.cancelled() and (error := task.exception()) and not self._ended.done():
            self._ended.set_result(error)  # An exception would be logged if another error came first.

"""The log as one JetStream stream, for services in separate processes."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import AbstractAsyncContextManager

from twoheads.bus.connection import Connection
from twoheads.bus.follower import Follower
from twoheads.bus.log import Entry, Handle, OutOfStorage, Queue, end
from twoheads.bus.replica import FULL, PING, Replica, answering_pings
from twoheads.bus.stream import Stream
from twoheads.settings import Service


class JetStreamLog:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.stream = Stream(connection)

    @classmethod
    async def open(cls, service: Service) -> JetStreamLog:
        log = cls(Connection(service))
        await log.connection.open()
        try:
            await log.stream.open()
        except BaseException:
            await log.aclose()
            raise
        return log

    async def append(self, subject: str, data: bytes) -> bytes | None:
        since = time.monotonic()
        while not await self.stream.publish(subject, data):
            # Newer servers also refuse while another write to the subject is under way, which may yet fail.
            if (stored := await self.get(subject)) is not None:
                return stored
            await self.connection.pause(since)
        return None

    async def get(self, subject: str) -> bytes | None:
        data = await self.stream.stored(subject)
        return data and await self.stream.whole(subject, data)

    async def last(self, pattern: str | None = None) -> int:
        if pattern is None:
            return await self.stream.last()
        return int(message["seq"]) if (message := await self.stream.newest(pattern)) else 0

    async def follow(self, pattern: str, after: int) -> AsyncGenerator[Entry]:
        follower = Follower(self.stream, pattern, after)
        reader = asyncio.create_task(follower.read())
        try:
            while True:
                for entry in await follower.arrived.take():
                    if isinstance(entry, Exception):
                        raise entry
                    # A new entry, or the batch would hold on to every large body in it.
                    data = await self.stream.whole(entry.subject, entry.data)
                    yield Entry(entry.sequence, entry.subject, data)
        finally:
            await end([reader])

    async def consume(self, queue: Queue, handle: Handle, stop: asyncio.Event) -> None:
        await Replica(self.stream, queue, handle).serve(stop)

    def attending(self, name: str) -> AbstractAsyncContextManager[None]:
        """Answer pings without consuming anything."""
        return answering_pings(self.connection, name, b"{}")

    async def ping(self, name: str) -> bytes | None:
        about = await self.connection.hail(f"{PING}.{name}", b"", timeout=3)
        full = about[1:].decode(errors="replace") if about and about[:1] == FULL else self.connection.full
        if full:
            raise OutOfStorage(
                f"{full} Give it more room, or free some with `twoheads runs delete`. Then run this again."
            )
        return about

    async def purge(self, run: str) -> None:
        await self.stream.purge(run)

    async def aclose(self) -> None:
        await self.connection.close()

"""Pulling from a JetStream consumer.

nats-py's `fetch` holds messages back while it fills a batch. Here each is handed over as it arrives.
"""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import anyio
import msgspec
import nats.errors
from nats.aio.subscription import Subscription

from twoheads.bus.client import Message
from twoheads.bus.connection import Connection
from twoheads.bus.stream import NAME

EXPIRY = 1.0
OVERDUE = EXPIRY + 0.02
LIMIT = EXPIRY + 1  # A pull that has not ended by then was lost.
MAX_BYTES = 16 << 20  # Well under the 64 MB at which the server drops a slow client.
ENDED = re.compile(rb"NATS/1.0 (?:408|.*MaxBytes)")
UNSENT = re.compile(rb"\nNats-Pending-Messages: *(\d+)")


def numbers(message: Message) -> tuple[int, int, int]:
    """A message's delivery count, and its sequence numbers in the stream and in the consumer."""
    tokens = message.reply.split(".")
    first = 4 if len(tokens) == 9 else 6
    return int(tokens[first]), int(tokens[first + 1]), int(tokens[first + 2])


class Puller:
    def __init__(self, connection: Connection, receive: Callable[[Message], None]) -> None:
        self._connection = connection
        self._receive = receive
        self.inbox = connection.client.new_inbox()
        self._pulls = self._batch = self._arrived = 0
        self._sent: asyncio.Future[int | None] = asyncio.Future()

    async def pull(self, consumer: str, batch: int, before: int = 0) -> int | None:
        """Take up to `batch` messages, and say how many the server sent, after the `before` of earlier pulls.

        None means that the consumer is gone, that the broker was away, or that something got lost.
        """
        self._pulls, self._batch, self._arrived, self._sent = self._pulls + 1, batch, 0, asyncio.Future()
        request = {"batch": batch, "max_bytes": MAX_BYTES, "expires": int(EXPIRY * 1e9)}
        reconnects, lost_at = self._connection.reconnects, time.monotonic() + LIMIT
        await self._connection.send(
            f"$JS.API.CONSUMER.MSG.NEXT.{NAME}.{consumer}",
            msgspec.json.encode(request),
            reply=f"{self.inbox}.{self._pulls}",
        )
        if not (await asyncio.wait([self._sent], timeout=OVERDUE))[0]:
            # 2.9.10 drops a pull without a word if a message comes just as it expires.
            sent = await self._sent_so_far(consumer)
            if sent is not None and reconnects == self._connection.reconnects:
                self._end(sent - before)
            await asyncio.wait([self._sent], timeout=lost_at - time.monotonic())
        return self._sent.result() if self._sent.done() else None

    def give_up(self) -> None:
        self._end(None)

    def on_message(self, message: Message) -> None:
        if message.reply:
            self._receive(message)
            self._arrived += 1
            if self._arrived >= self._batch:
                self._end(self._batch)
        elif message.subject == f"{self.inbox}.{self._pulls}":
            status = message.headers or b""
            sent = self._batch - int(unsent[1]) if (unsent := UNSENT.search(status)) else self._arrived
            self._end(sent if ENDED.match(status) else None)

    def _end(self, sent: int | None) -> None:
        if not self._sent.done():
            self._sent.set_result(sent)

    async def _sent_so_far(self, consumer: str) -> int | None:
        """None in a cluster, where a silent pull can mean a new leader, which may have forgotten some."""
        info = await self._connection.attempt(
            f"$JS.API.CONSUMER.INFO.{NAME}.{consumer}", b"", LIMIT - OVERDUE
        )
        return (
            None if not info or info.keys() & {"error", "cluster"} else int(info["delivered"]["consumer_seq"])
        )


@asynccontextmanager
async def subscribed(subscribing: Awaitable[Subscription]) -> AsyncIterator[None]:
    subscription = await subscribing
    try:
        yield
    finally:
        with anyio.move_on_after(1, shield=True), suppress(nats.errors.Error):
            await subscription.unsubscribe()


@asynccontextmanager
async def puller(connection: Connection, receive: Callable[[Message], None]) -> AsyncIterator[Puller]:
    source = Puller(connection, receive)
    async with subscribed(connection.client.listen(source.inbox, source.on_message)):
        yield source

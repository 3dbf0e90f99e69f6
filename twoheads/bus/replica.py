"""One of the replicas that share a queue's durable consumer."""

import asyncio
import secrets
import time
from contextlib import AbstractAsyncContextManager

import anyio
from nats.aio.msg import Msg

from twoheads.bus.client import Message
from twoheads.bus.connection import Connection
from twoheads.bus.log import Delivery, Handle, Queue, Slots
from twoheads.bus.pull import EXPIRY, LIMIT, Puller, numbers, puller, subscribed
from twoheads.bus.stream import Stream
from twoheads.bus.subjects import ROOT
from twoheads.lifetime import background

PING, HELD = f"{ROOT}-ping", f"{ROOT}-held"
FULL = b"\0"  # Starts the answer to a ping from a replica that NATS has no room for.
DOUBT = 1.5  # Seconds that other replicas get to say that they have a request already.
HAND_BACK = b'-NAK {"delay": %d}' % (1.2e9 * EXPIRY)  # By then our own last pull has expired.


def answering_pings(connection: Connection, name: str, about: bytes) -> AbstractAsyncContextManager[None]:
    async def pong(message: Msg) -> None:
        if message.reply:
            await connection.send(
                message.reply, FULL + connection.full.encode() if connection.full else about
            )

    return subscribed(connection.client.subscribe(f"{PING}.{name}", queue=name, cb=pong))


class Replica:
    def __init__(self, stream: Stream, queue: Queue, handle: Handle) -> None:
        self._stream, self._connection, self._queue, self._handle = stream, stream.connection, queue, handle
        self._ack_wait = stream.connection.service.ack_wait
        self._name = secrets.token_hex(8)
        self._slots = Slots(queue.slots)
        self._held: dict[str, str] = {}  # Where to acknowledge each subject in hand.
        self._working: set[str] = set()
        # A delivery is fresh only if it is newer than all before it, and came while we kept watch.
        self._newest, self._reconnects, self._watching_until = 0, 0, 0.0
        self._doubtful = 0  # Up to here, the broker may have forgotten a delivery or may make two.
        self._firsts = 0  # First deliveries in the current pull.
        self._last_first = -1  # The consumer's count of deliveries at the last of them.

    async def serve(self, stop: asyncio.Event) -> None:
        connection, name = self._connection, self._queue.name
        try:
            async with (
                answering_pings(connection, name, self._queue.about),
                subscribed(connection.client.subscribe(f"{HELD}.{name}", cb=self._claim)),
                puller(connection, self._receive) as source,
                background() as tasks,
            ):
                tasks.start_soon(self._heartbeat)
                # What the last pull brings in is worked on too. Dropped, it would wait out the ack wait.
                await self._slots.serve(self._feed(source, stop), stop, grace=LIMIT)
        finally:
            with anyio.move_on_after(1, shield=True):
                for subject in list(self._held.values()):
                    await connection.send(subject, HAND_BACK)

    async def _feed(self, source: Puller, stop: asyncio.Event) -> None:
        await self._join()
        broken = False
        while (room := await self._slots.free()) and not stop.is_set():
            if not self._watching:
                broken |= self._reconnects != self._connection.reconnects
                self._reconnects = self._connection.reconnects
                self._newest = await self._stream.last()
                self._doubtful = self._newest if broken else self._doubtful
            self._watching_until, self._firsts = time.monotonic() + LIMIT, 0
            if broken := await source.pull(self._queue.name, room) is None:
                self._watching_until = 0
                await asyncio.sleep(0.1)
                if not await self._stream.has_consumer(self._queue.name):
                    await self._join()

    @property
    def _watching(self) -> bool:
        return time.monotonic() < self._watching_until and self._connection.reconnects == self._reconnects

    async def _join(self) -> None:
        name, since = self._queue.name, time.monotonic()
        config = {
            "durable_name": name,
            "ack_policy": "explicit",
            "ack_wait": int(self._ack_wait * 1e9),
            "max_ack_pending": -1,
        }
        while not await self._stream.create_consumer(name, self._queue.pattern, config):
            await self._connection.pause(since)
            await self._stream.info()

    def _receive(self, message: Message) -> None:
        again, self._held[message.subject] = message.subject in self._held, message.reply
        deliveries, sequence, position = numbers(message)
        # When a redelivery meets only dead pulls, 2.9.10 steps back, and the next pull's first is a repeat.
        # Its sequence gives that away only if the last first delivery, to any replica, was ours.
        self._firsts += deliveries == 1
        no_repeat = (self._firsts > 1 or position == self._last_first + 1) and sequence > self._newest
        fresh = deliveries == 1 and no_repeat and self._watching
        self._last_first = position if deliveries == 1 else self._last_first
        self._newest = max(self._newest, sequence)
        if not again:
            delivery = Delivery(message.subject, message.data, deliveries, fresh)
            self._slots.start(self._deliver(delivery, doubt=deliveries > 1 or sequence <= self._doubtful))

    async def _deliver(self, delivery: Delivery, doubt: bool) -> None:
        subject = delivery.subject
        if doubt and await self._claimed(subject):
            del self._held[subject]
            return
        self._working.add(subject)
        delivery.data = await self._stream.whole(subject, delivery.data)
        await self._handle(delivery)
        self._working.remove(subject)
        await self._connection.send(self._held.pop(subject))

    async def _claimed(self, subject: str) -> bool:
        """Whether another replica has it too. Heartbeats also stop when it is the broker that died."""

        async def ask(delay: float) -> bytes | None:
            await asyncio.sleep(delay)  # The other may not have reconnected yet.
            question = f"{self._name} {subject}".encode()
            return await self._connection.hail(f"{HELD}.{self._queue.name}", question, DOUBT - delay)

        return any(await asyncio.gather(*map(ask, (0, DOUBT / 3, DOUBT * 2 / 3))))

    async def _claim(self, message: Msg) -> None:
        asker, _, subject = message.data.decode(errors="replace").partition(" ")
        # Of two that are both still asking, the one with the lower name keeps it.
        if message.reply and (subject in self._working or (subject in self._held and self._name < asker)):
            await self._connection.send(message.reply, b"mine")

    async def _heartbeat(self) -> None:
        while True:
            await asyncio.sleep(self._ack_wait / 4)
            for subject in list(self._held.values()):
                await self._connection.send(subject, b"+WPI")

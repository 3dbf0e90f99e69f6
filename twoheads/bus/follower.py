"""Read a stream in order and without gaps, through a throw-away consumer that is replaced at any doubt."""

import asyncio
import secrets
import time

from twoheads.bus.client import Message
from twoheads.bus.log import Arrivals, Entry
from twoheads.bus.pull import numbers, puller
from twoheads.bus.stream import Stream

BATCH = 1024


class Follower:
    def __init__(self, stream: Stream, pattern: str, after: int) -> None:
        self.arrived: Arrivals[Entry | Exception] = Arrivals()
        self._stream, self._pattern, self._after = stream, pattern, after
        self._name = ""
        self._taken = 0  # How many of this consumer's messages came, with none missing between.

    async def read(self) -> None:
        try:
            async with puller(self._stream.connection, self._receive) as source:
                self._source = source
                while True:
                    await self._start()
                    due = 0
                    while (sent := await source.pull(self._name, BATCH, due)) is not None:
                        if (due := due + sent) != self._taken:
                            break
                        while len(self.arrived.waiting) > BATCH:
                            await asyncio.sleep(0.01)
                    await asyncio.sleep(0.1)
                    await self._stream.info()
        except Exception as error:
            self.arrived.put(error)

    async def _start(self) -> None:
        since = time.monotonic()
        while True:
            self._name, self._taken = f"follow-{secrets.token_hex(8)}", 0
            config = {
                "deliver_policy": "by_start_sequence",
                "opt_start_seq": self._after + 1,
                "ack_policy": "none",
                "inactive_threshold": int(10e9),
                "mem_storage": True,
                "num_replicas": 1,
            }
            if await self._stream.create_consumer(self._name, self._pattern, config):
                return
            await self._stream.connection.pause(since)
            await self._stream.info()

    def _receive(self, message: Message) -> None:
        _, sequence, position = numbers(message)
        if self._name not in message.reply or position <= self._taken:
            return
        if position > self._taken + 1:
            self._source.give_up()
        else:
            self._taken = position
            # A replica that lags behind starts from its own end.
            if sequence > self._after:
                self._after = sequence
                self.arrived.put(Entry(sequence, message.subject, message.data))

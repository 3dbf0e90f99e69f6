"""A bad network between services and their broker. It reads the NATS protocol, so it harms whole messages."""

import asyncio
from contextlib import suppress
from urllib.parse import urlsplit

from twoheads.testing.plans import FaultPlan
from twoheads.testing.threaded import Threaded

MESSAGES = (b"PUB", b"HPUB", b"MSG", b"HMSG")
OVERTAKEN_FOR = 0.05


class Link(Threaded):
    """Give its `url` to services in place of the broker's.

    `kill` cuts the broker off. `freeze` does so in silence, with the connections left open.
    """

    def __init__(self, broker_url: str, plan: FaultPlan | None = None) -> None:
        self.plan, self.port = plan or FaultPlan(), 0
        self._broker = urlsplit(broker_url)
        self._dice = self.plan.dice("messages")
        self._flowing = asyncio.Event()
        self._flowing.set()
        self._connections: set[asyncio.Task[None]] = set()

    @property
    def url(self) -> str:
        return f"nats://127.0.0.1:{self.port}"

    def freeze(self) -> None:
        self._loop.call_soon_threadsafe(self._flowing.clear)

    def thaw(self) -> None:
        self._loop.call_soon_threadsafe(self._flowing.set)

    async def _listen(self) -> None:
        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            self._connections.add(task := asyncio.create_task(self._join(reader, writer)))
            task.add_done_callback(self._connections.discard)
            task.add_done_callback(lambda _: writer.close())  # Also if it is cancelled before it starts.

        self._server = await asyncio.start_server(accept, "127.0.0.1", self.port)
        self.port = self._server.sockets[0].getsockname()[1]

    async def _close(self) -> None:
        self._server.close()
        await asyncio.sleep(0)  # For the connections that were accepted last.
        for task in self._connections:
            task.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    async def _join(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        # The broker may be down, which the client learns from being hung up on.
        with suppress(OSError):
            from_broker, to_broker = await asyncio.open_connection(self._broker.hostname, self._broker.port)
            await asyncio.gather(self._carry(from_client, to_broker), self._carry(from_broker, to_client))

    async def _carry(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        def write(frame: bytes) -> None:
            if not sink.is_closing():
                sink.write(frame)

        try:
            with suppress(OSError, asyncio.IncompleteReadError):
                while frame := await source.readline():
                    fault = None
                    if (words := frame.split()) and words[0] in MESSAGES:
                        frame += await source.readexactly(int(words[-1]) + 2)
                        fault = self.plan.draw(self._dice, "drop", "delay", "duplicate", "reorder")
                    await self._flowing.wait()
                    if fault == "delay":
                        await asyncio.sleep(self._dice.uniform(0, self.plan.seconds))
                    if fault == "reorder":
                        self._loop.call_later(OVERTAKEN_FOR, write, frame)
                    elif fault != "drop":
                        write(frame * 2 if fault == "duplicate" else frame)
                    await sink.drain()
        finally:
            sink.close()

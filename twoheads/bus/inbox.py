"""Request and reply, for the two writes of every call. nats-py's own draws random names and adds a waiter."""

import asyncio
from itertools import count

from nats.aio.client import Client
from nats.aio.msg import Msg


class Inbox:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._numbers = count()
        self._waiting: dict[str, asyncio.Future[Msg | None]] = {}

    async def open(self) -> None:
        self._prefix = self._client.new_inbox()
        await self._client.subscribe(f"{self._prefix}.*", cb=self._receive)

    async def request(
        self, subject: str, body: bytes, timeout: float, headers: dict[str, str] | None
    ) -> Msg | None:
        """The reply, or None if none comes in time."""
        loop, name = asyncio.get_running_loop(), f"{self._prefix}.{next(self._numbers)}"
        reply = self._waiting[name] = loop.create_future()
        timer = loop.call_later(timeout, self._settle, name, None)
        try:
            await self._client.publish(subject, body, name, headers)
            return await reply
        finally:
            timer.cancel()
            del self._waiting[name]

    async def _receive(self, message: Msg) -> None:
        self._settle(message.subject, message)

    def _settle(self, name: str, message: Msg | None) -> None:
        if (reply := self._waiting.get(name)) and not reply.done():
            reply.set_result(message)

"""Request and reply, for the two writes of every call. nats-py's own draws a random name and sets a timer."""

from itertools import count

from twoheads.bus.awaited import Awaited
from twoheads.bus.client import Client, Message


class Inbox:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._numbers = count()
        self._replies: Awaited[str, Message] = Awaited()

    async def open(self) -> None:
        self._prefix = self._client.new_inbox()
        await self._client.listen(self._prefix, self._receive)

    async def request(
        self, subject: str, body: bytes, timeout: float, headers: dict[str, str] | None
    ) -> Message | None:
        """The reply, or None if none comes in time."""
        name = f"{self._prefix}.{next(self._numbers)}"
        reply = self._replies.expect(name, timeout)
        try:
            await self._client.publish(subject, body, name, headers)
            return await reply
        finally:
            self._replies.forget(name)

    def give_up(self) -> None:
        self._replies.give_up()

    def _receive(self, message: Message) -> None:
        self._replies.settle(message.subject, message)

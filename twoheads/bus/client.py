"""nats-py's client, with a short way in for the messages that every call makes.

Its own way checks each header letter by letter, and queues each message for a task. That is a fifth of all
the Python that a call runs. The way round it uses private names, hence the cap on nats-py's version.
"""

from collections.abc import Callable

import nats.aio.client
from msgspec import Struct
from nats.aio.subscription import Subscription


class Message(Struct, gc=False):
    subject: str
    reply: str
    data: bytes
    headers: bytes | None  # Unread.


class Client(nats.aio.client.Client):
    def __init__(self) -> None:
        super().__init__()
        self._receivers: dict[int, Callable[[Message], None]] = {}

    async def listen(self, inbox: str, receive: Callable[[Message], None]) -> Subscription:
        """Subscribe to the replies in a new inbox. `receive` gets each as it is read from the socket."""
        subscription = await self.subscribe(f"{inbox}.*")
        self._receivers[subscription._id] = receive
        return subscription

    async def _process_msg(self, sid: int, subject: bytes, reply: bytes, data: bytes, headers: bytes) -> None:
        if (receive := self._receivers.get(sid)) is None:
            return await super()._process_msg(sid, subject, reply, data, headers)
        try:
            receive(Message(subject.decode("utf-8", "replace"), reply.decode(), data, headers))
        except Exception as error:  # It would end the task that reads the socket.
            await self._error_cb(error)

    def _remove_sub(self, sid: int, max_msgs: int = 0) -> None:
        self._receivers.pop(sid, None)
        super()._remove_sub(sid, max_msgs)

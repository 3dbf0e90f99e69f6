"""A NATS connection that outlasts broker restarts, and JetStream's request-reply API on it."""

import asyncio
import logging
import re
import time
from typing import Any

import anyio
import msgspec
import nats.errors

from twoheads.bus import credentials
from twoheads.bus.client import Client
from twoheads.bus.inbox import Inbox
from twoheads.errors import InfrastructureError, TwoheadsError
from twoheads.settings import Service

logger = logging.getLogger(__name__)

PAUSE = 0.2
SILENCE = "no answer"
BUSY = (429, 503)  # As while a cluster has no leader.
FULL = re.compile("insufficient (storage )?resources|resource limits|no space|maximum (bytes|messages) exc")


class Connection:
    def __init__(self, service: Service) -> None:
        self.client = Client()
        self.service = service
        self.name = credentials.without_credentials(service.bus or "")
        self.full = ""  # Why NATS takes no more writes, for as long as one is kept waiting.
        self._cause = SILENCE
        self._inbox = Inbox(self.client)

    @property
    def reconnects(self) -> int:
        return int(self.client.stats["reconnects"])

    async def open(self) -> None:
        async def on_error(error: Exception) -> None:
            logger.debug("NATS: %r", error)
            # A server that refuses a login hangs up, and the reset can overtake its reason on a later try.
            if self._cause == SILENCE or not isinstance(error, ConnectionResetError):
                self._cause = str(error).removeprefix("nats: ") or SILENCE

        async def on_disconnect() -> None:
            # No reply will come to what was asked, and the server that comes back may have room.
            self._inbox.give_up()
            self.full = ""
            if self.client.is_reconnecting:
                logger.warning("Lost NATS at %s, so this waits for it.", self.name)

        async def on_reconnect() -> None:
            logger.info("NATS is back.")

        options = credentials.options(self.service)
        try:
            await self.client.connect(
                [url.strip() for url in self.name.split(",")],
                error_cb=on_error,
                disconnected_cb=on_disconnect,
                reconnected_cb=on_reconnect,
                max_reconnect_attempts=1,  # At first, since the URL may be wrong.
                reconnect_time_wait=0.25,  # type: ignore[arg-type]
                ping_interval=5,
                **options,
            )
        except (OSError, ValueError, nats.errors.Error) as error:
            if not isinstance(error, nats.errors.NoServersError):
                await on_error(error)
            await self.close()
            raise TwoheadsError(
                f"Cannot connect to NATS at {self.name} ({self._cause}). {self._way_out()}"
            ) from None
        self.client.options["max_reconnect_attempts"] = -1
        await self._inbox.open()

    async def request(self, subject: str, body: Any = b"", headers: dict[str, str] | None = None) -> Any:
        """JetStream's answer, asked for again and again while the broker is away or full."""
        payload = body if isinstance(body, bytes) else msgspec.json.encode(body)
        since = sent = time.monotonic()
        timeout = self.service.ack_wait / 2
        while (answer := await self.attempt(subject, payload, timeout, headers)) is None:
            # On a disk with no space left, nats-server says nothing at all to a write.
            silent = headers and self.client.is_connected and self._cause == SILENCE
            if silent and time.monotonic() - since > self.service.patience / 2:
                self._blocked("stores nothing, so its disk may be full")
            if time.monotonic() - sent >= timeout:
                timeout = min(timeout * 1.5, self.service.ack_wait + 10)
            await self.pause(since)
            sent = time.monotonic()
        if headers:
            self.full = ""
        return answer

    async def attempt(
        self, subject: str, payload: bytes, timeout: float, headers: dict[str, str] | None = None
    ) -> Any:
        """JetStream's answer, or None if it is worth asking again."""
        if not self.client.is_connected:
            return None
        try:
            message = await self._inbox.request(subject, payload, timeout, headers)
        except nats.errors.Error, OSError:
            message = None
        if message is None:
            if "permissions violation" in self._cause.lower():
                raise TwoheadsError(
                    f"NATS at {self.name} refused: {self._cause}. Widen this user's permissions."
                ) from None
            self._cause = SILENCE
            return None
        if not message.data:  # The server's "no responders".
            self._cause = "JetStream is off"
            return None
        answer = msgspec.json.decode(message.data)
        if "error" not in answer:
            return answer
        said = answer["error"]["description"]
        if headers and FULL.search(said):
            self._blocked(f"is out of storage ({said})")
        elif answer["error"]["code"] not in BUSY:
            return answer
        self._cause = said
        return None

    async def pause(self, since: float) -> None:
        """Wait before another try, unless patience has run out."""
        if time.monotonic() - since > self.service.patience or self.client.is_closed:
            raise InfrastructureError(
                f"NATS at {self.name} stopped answering ({self._cause}). "
                "Bring it back, with room on its disk, then run this again."
            )
        await asyncio.sleep(PAUSE)

    async def send(self, subject: str, body: bytes = b"", reply: str = "") -> None:
        """Publish something that is repeated, or recovered from, if it gets lost."""
        if self.client.is_connected:
            await self.client.publish(subject, body, reply)

    async def hail(self, subject: str, body: bytes, timeout: float) -> bytes | None:
        """What another service answers, if one does in time."""
        since = time.monotonic()
        while not self.client.is_connected:
            await self.pause(since)
        try:
            return (await self.client.request(subject, body, timeout)).data
        except nats.errors.Error, OSError:
            return None

    def refusal(self, answer: Any) -> InfrastructureError:
        return InfrastructureError(f"NATS at {self.name} refused: {answer['error']['description']}.")

    async def close(self) -> None:
        # nats-py's reconnect loop can swallow its cancellation. With no limit, it would never end.
        self.client.options["max_reconnect_attempts"] = 1
        try:
            with anyio.move_on_after(2, shield=True):
                await self.client.close()
        except (OSError, RuntimeError) as error:
            logger.debug("NATS closed uncleanly: %r", error)
        except asyncio.CancelledError:
            # nats-py cancels that loop, and may then wait on a future which was cancelled with it.
            if (task := asyncio.current_task()) and task.cancelling():
                raise

    def _blocked(self, how: str) -> None:
        if not self.full:
            logger.warning("NATS at %s %s. What is to be written waits.", self.name, how)
        self.full = f"NATS at {self.name} {how}."

    def _way_out(self) -> str:
        if re.search("authoriz|authentic", self._cause, re.IGNORECASE):
            return "Check --bus-auth or --bus-creds."
        if self.service.bus_ca or re.search("ssl|tls|secure", self._cause, re.IGNORECASE):
            return "Check --bus, --bus-ca, --bus-cert and --bus-key."
        return "Check --bus, or start one: twoheads up"

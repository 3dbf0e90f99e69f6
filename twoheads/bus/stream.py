"""The one JetStream stream, and the calls of JetStream's API that are made on it."""

import base64
import logging
import secrets
import time
from collections.abc import AsyncIterator
from typing import Any

import msgspec
import nats.errors

from twoheads.bus.connection import Connection
from twoheads.bus.subjects import ROOT, digest
from twoheads.errors import InfrastructureError, TwoheadsError

logger = logging.getLogger(__name__)

NAME = "TWOHEADS"
PARTS = f"{ROOT}-part"
ONCE = {"Nats-Expected-Last-Subject-Sequence": "0"}
IN_PARTS = b"\0parts "  # Starts a body that says where its parts are. JSON cannot start so.

# JetStream's error codes.
TAKEN = (10071, 10164)
NO_PEERS, NO_CONSUMER, NO_MESSAGE, NAME_IN_USE, NO_STREAM, NO_CLUSTER = (
    10005,
    10014,
    10037,
    10058,
    10059,
    10074,
)


class Parts(msgspec.Struct):
    digest: str
    size: int
    count: int

    def subject(self, whole: str, index: int) -> str:
        return f"{PARTS}.{whole.split('.')[1]}.{digest(self.digest.encode())}.{self.size}.{index}"


class Stream:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._description: str | None = None  # Tells this stream from a later one of the same name.

    async def open(self) -> None:
        """Find the stream, or create it."""
        connection, wanted = self.connection, self.connection.service.stream_replicas
        try:
            await connection.client.request("$JS.API.INFO", timeout=1)
        except nats.errors.NoRespondersError:
            raise TwoheadsError(
                f"NATS at {connection.name} has JetStream turned off. "
                "Start nats-server with -js, and with room on its disk."
            ) from None
        except nats.errors.TimeoutError:
            pass  # A cluster that is choosing its leader, for which the next request waits.
        since = time.monotonic()
        while "error" in (info := await self._call(f"STREAM.INFO.{NAME}", b"", NO_STREAM)):
            await self._create(wanted, since)
        self._description, replicas = info["config"].get("description"), info["config"]["num_replicas"]
        if wanted not in (None, replicas):
            logger.warning("The stream was made with %d replicas, and keeps that number.", replicas)

    async def last(self) -> int:
        return int((await self.info())["state"]["last_seq"])

    async def info(self) -> Any:
        """Positions in one stream mean nothing in another, hence the check that it is still the same."""
        since = time.monotonic()
        while "error" in (info := await self._call(f"STREAM.INFO.{NAME}", b"", NO_STREAM)):
            # A cluster's new leader may not know of the stream yet.
            if time.monotonic() - since > self.connection.service.ack_wait:
                break
            await self.connection.pause(since)
        if "error" in info or info["config"].get("description") != self._description:
            raise InfrastructureError(
                f"NATS at {self.connection.name} has lost the log. Keep its store on a disk that lasts. "
                "Then run this again: a run resumes from its own folder."
            )
        return info

    async def publish(self, subject: str, data: bytes) -> bool:
        """Store a body of any size, and say whether its subject was free."""
        # The server counts headers towards max_payload; nats-py does not.
        size = self.connection.client.max_payload - 4096
        if len(data) > size:
            parts = Parts(digest(data), size, -(-len(data) // size))
            for index in range(parts.count):
                await self.publish(parts.subject(subject, index), data[index * size : (index + 1) * size])
            data = IN_PARTS + msgspec.json.encode(parts)
        answer = await self.connection.request(subject, data, ONCE)
        if "error" in answer and answer["error"].get("err_code") not in TAKEN:
            raise self.connection.refusal(answer)
        return "error" not in answer

    async def newest(self, pattern: str) -> Any:
        """The last message that matches, or None."""
        while True:
            answer = await self._call(
                f"STREAM.MSG.GET.{NAME}", {"last_by_subj": pattern}, NO_MESSAGE, NO_STREAM
            )
            if "error" not in answer or answer["error"]["err_code"] == NO_MESSAGE:
                return answer.get("message")
            await self.info()

    async def stored(self, subject: str) -> bytes | None:
        """What stands at a subject, with its parts not yet put together."""
        return base64.b64decode(message.get("data", "")) if (message := await self.newest(subject)) else None

    async def whole(self, subject: str, data: bytes) -> bytes:
        """A body with its parts put together. One that lacks any stays as it is, and so is malformed."""
        if not data.startswith(IN_PARTS):
            return data
        try:
            parts = msgspec.json.decode(data[len(IN_PARTS) :], type=Parts)
        except ValueError, RecursionError:
            return data
        found = []
        for index in range(parts.count):
            if (part := await self.stored(parts.subject(subject, index))) is None:
                return data
            found.append(part)
        return b"".join(found)

    async def subjects(self, pattern: str) -> AsyncIterator[str]:
        offset, total = 0, 1
        while offset < total:
            info = await self._call(f"STREAM.INFO.{NAME}", {"subjects_filter": pattern, "offset": offset})
            page = info["state"].get("subjects", ())
            offset, total = offset + len(page), info.get("total", 0) if page else 0
            for subject in page:
                yield subject

    async def purge(self, run: str) -> None:
        for root in (ROOT, PARTS):
            await self._call(f"STREAM.PURGE.{NAME}", {"filter": f"{root}.{run}.>"})

    async def has_consumer(self, name: str) -> bool:
        return "error" not in await self._call(f"CONSUMER.INFO.{NAME}.{name}", b"", NO_CONSUMER, NO_STREAM)

    async def create_consumer(self, name: str, pattern: str, config: dict[str, Any]) -> bool:
        """One try. A cluster may place a consumer on a server that has just died, and then says nothing."""
        body = {"stream_name": NAME, "config": {"name": name, "filter_subject": pattern, **config}}
        answer = await self.connection.attempt(
            f"$JS.API.CONSUMER.CREATE.{NAME}.{name}", msgspec.json.encode(body), timeout=3
        )
        if answer and "error" in answer and answer["error"].get("err_code") not in (NO_STREAM, NO_PEERS):
            raise self.connection.refusal(answer)
        return bool(answer) and "error" not in answer

    async def _create(self, wanted: int | None, since: float) -> None:
        config = {
            "name": NAME,
            "description": f"The twoheads log {secrets.token_hex(6)}",
            "subjects": [f"{ROOT}.>", f"{PARTS}.>"],
            "storage": "file",
        }
        for replicas in (wanted,) if wanted else (3, 1):
            answer = await self.connection.request(
                f"$JS.API.STREAM.CREATE.{NAME}", config | {"num_replicas": replicas}
            )
            if (code := answer.get("error", {}).get("err_code")) != NO_CLUSTER:
                break
        if code == NO_PEERS and time.monotonic() - since < 15:
            await self.connection.pause(since)  # The cluster's other servers may still be starting.
        elif code in (NO_PEERS, NO_CLUSTER):
            raise TwoheadsError(
                f"NATS at {self.connection.name} has no {replicas} servers to keep the log on. "
                "Start them, or lower --stream-replicas."
            )
        elif code not in (None, NAME_IN_USE):
            raise self.connection.refusal(answer)

    async def _call(self, call: str, body: Any, *allowed: int) -> Any:
        answer = await self.connection.request(f"$JS.API.{call}", body)
        if "error" in answer and answer["error"].get("err_code") not in allowed:
            raise self.connection.refusal(answer)
        return answer

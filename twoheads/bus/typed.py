"""The log as services use it: messages at addresses, rather than bytes at subjects."""

import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import aclosing
from typing import Any

import msgspec
from msgspec import Struct

from twoheads.bus.log import Log
from twoheads.bus.subjects import Address, parse
from twoheads.errors import TwoheadsError

logger = logging.getLogger(__name__)


UNREADABLE = (ValueError, msgspec.DecodeError, RecursionError)  # What decoding a foreign body may raise.

Observer = Callable[[Address, Struct], None]
"""Told of each message that this process is the first to write, and so of nothing twice on a replay."""


class Malformed(TwoheadsError):
    """A message that cannot be read. It stays in the log, and whatever needed it fails alone."""


def decode(at: Address, data: bytes | msgspec.Raw, kind: Any) -> Any:
    try:
        return msgspec.json.decode(data, type=kind)
    except UNREADABLE as error:
        fault = f"the malformed {at.kind} at {at.subject}: {error}"
        logger.warning("Set aside %s", fault)
        raise Malformed(f"Set aside {fault}") from None


class Bus:
    def __init__(self, log: Log, observers: Sequence[Observer] = ()) -> None:
        self.log = log
        self.observers = observers

    async def put[M: Struct](self, at: Address, message: M) -> M:
        """Write once. Returns `message` itself if it was the first, and the earlier one otherwise."""
        earlier = await self.offer(at, message)
        return message if earlier is None else decode(at, earlier, type(message))

    async def offer(self, at: Address, message: Struct) -> bytes | None:
        """Write once, for a writer that does not mind what an earlier one wrote. Returns that unread."""
        earlier = await self.log.append(at.subject, msgspec.json.encode(message))
        if earlier is None:
            for observe in self.observers:
                observe(at, message)
        return earlier

    async def get[M: Struct](self, at: Address, kind: type[M]) -> M | None:
        data = await self.log.get(at.subject)
        return None if data is None else decode(at, data, kind)

    async def has(self, at: Address) -> bool:
        return await self.log.get(at.subject) is not None

    async def follow(self, pattern: str, after: int) -> AsyncIterator[tuple[int, Address, bytes]]:
        """Sequence numbers, addresses and bodies, left undecoded since most followers want few of them."""
        async with aclosing(self.log.follow(pattern, after)) as entries:
            async for entry in entries:
                if at := address_of(entry.subject):
                    yield entry.sequence, at, entry.data


def address_of(subject: str) -> Address | None:
    try:
        return parse(subject)
    except ValueError as error:
        logger.warning("Set aside the message at %.200r: %s.", subject, error)
        return None

"""The folder's copy of a run that lives on NATS."""

import asyncio
import secrets
import time
from typing import cast

from msgspec import Struct

from twoheads.bus.jetstream import JetStreamLog
from twoheads.bus.messages import Manifest
from twoheads.bus.sqlite import SqliteLog
from twoheads.bus.subjects import WHOLE_RUN, Address
from twoheads.bus.typed import Bus
from twoheads.errors import InfrastructureError

# The submitter writes the rest twice.
FROM_SERVICES = frozenset({"ask", "reply", "note", "cancel", "outcome"})
CHECK_EVERY = 2.0
LINGER = 0.25  # Seconds. What a crash loses of the copy is still on the bus.


class Opening(Struct, frozen=True):
    """A run's first message on a bus."""

    stay: str  # Tells this stay on a bus from one before a deletion, and from one on another bus.
    position: int
    source: str
    problems: int
    opened: float


def opening_of(run: str) -> Address:
    return Address(run, WHOLE_RUN, "opening")


def submitter_of(run: str) -> str:
    return f"submitter-{run}"


class Mirror:
    def __init__(self, bus: Bus, record: SqliteLog, manifest: Manifest) -> None:
        self._bus, self._record, self._run = bus, record, manifest.run
        self._source, self._problems = manifest.source, len(manifest.problems)
        record.linger = LINGER
        self._stay = ""
        self.newcomer = False  # Whether the bus did not know the run.

    async def open(self, now: int) -> int:
        """Announce the run if it is new here. Returns the position up to which the folder has it."""
        new = Opening(secrets.token_hex(8), now, self._source, self._problems, time.time())
        opening = await self._bus.put(opening_of(self._run), new)
        self._stay, self.newcomer = opening.stay, opening is new
        # After a power cut the broker may have less than the folder.
        copied = self._record.cursor(self._stay)
        return copied if 0 < copied <= now else opening.position

    def copy(self, position: int, at: Address, data: bytes) -> None:
        if at.kind in FROM_SERVICES:
            self._record.write(at.subject, data)
        if at.kind == "outcome":  # Often enough: what is copied twice is ignored.
            self._record.advance(self._stay, position)

    async def watch(self) -> None:
        """Show that the run is live, and stop it if it is deleted all the same."""
        log, misses = cast(JetStreamLog, self._bus.log), 0
        async with log.attending(submitter_of(self._run)):
            while misses < 2:  # A cluster's new leader can be behind for a moment.
                await asyncio.sleep(CHECK_EVERY)
                misses = 0 if await self._bus.has(opening_of(self._run)) else misses + 1
        raise InfrastructureError(
            f"Run {self._run} was deleted from the bus. The same command resumes it from its folder."
        )

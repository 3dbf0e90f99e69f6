"""Are the services that a run needs there, and set up as they were?"""

import asyncio
import logging
import math
import time
from contextlib import suppress
from pathlib import Path

from twoheads.bus.credentials import without_credentials
from twoheads.bus.log import OutOfStorage
from twoheads.bus.messages import Setup
from twoheads.bus.subjects import ORCHESTRATOR, WHOLE_RUN, Address, token
from twoheads.bus.typed import Bus, Malformed, decode
from twoheads.errors import InfrastructureError
from twoheads.runs.folder import expect_same_settings
from twoheads.settings import Service

logger = logging.getLogger(__name__)

INTERVAL = 1.0
GRACE = 2.0  # Services that were started along with the run need a moment.


class Attendance:
    def __init__(self, bus: Bus, record: Bus, run: str, folder: Path, service: Service) -> None:
        self._bus, self._record, self._run, self._folder, self._service = bus, record, run, folder, service
        self._needed: dict[str, float | None] = {}  # Since when each service is missing, if it is.
        self._full_since: dict[str, float] = {}
        self._reported: set[str] = set()
        self._news = asyncio.Event()
        self._unchecked: set[str] = set()  # Roles that this run has used, and whose workers are yet to show.

    def need(self, name: str) -> None:
        if name not in self._needed:
            self._needed[name] = None
            self._news.set()

    async def expect(self, role: str, setup: Setup) -> None:
        """The first setup seen for a role is the run's."""
        first = await self._record.put(Address(self._run, WHOLE_RUN, "setup", path=token(role)), setup)
        expect_same_settings(self._folder, first.settings, setup.settings)

    async def recall(self, role: str, used: bool) -> None:
        """On a resume, check a role against its first setup: now, or else before anything is submitted."""
        if not await self.present(role) and used:
            self._unchecked.add(role)

    async def checked(self) -> None:
        for role in self._unchecked:
            self.need(role)
        while self._unchecked:
            await asyncio.sleep(0.1)

    async def present(self, name: str) -> bool:
        try:
            about = await self._bus.log.ping(name)
        except OutOfStorage:
            # Room may just have been made.
            if time.monotonic() - self._full_since.setdefault(name, time.monotonic()) > GRACE:
                raise
            return True
        self._full_since.pop(name, None)
        if about is not None and name != ORCHESTRATOR:
            with suppress(Malformed):
                await self.expect(name, decode(Address(self._run, WHOLE_RUN, "setup"), about, Setup))
            self._unchecked.discard(name)
        return about is not None

    async def watch(self) -> None:
        asked: dict[str, float] = {}
        while True:
            self._news.clear()
            for name, since in list(self._needed.items()):
                if time.monotonic() - asked.get(name, -math.inf) < INTERVAL / 2:
                    continue  # This round is for a newly needed service.
                asked[name] = time.monotonic()
                if await self.present(name):
                    self._needed[name] = None
                    self._reported.discard(name)
                else:
                    since = self._needed[name] = since or time.monotonic()
                    self._missing(name, time.monotonic() - since)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), INTERVAL)

    def _missing(self, name: str, seconds: float) -> None:
        if self._service.bus is None:
            if seconds > GRACE:
                raise InfrastructureError(
                    f"Nothing serves the `{name}` role. Add it with --role module:function."
                )
            return
        who, command = (name, name) if name == ORCHESTRATOR else (f"`{name}` worker", f"worker {name}")
        way_out = f"Start one: twoheads {command} --bus {without_credentials(self._service.bus)}"
        if seconds > self._service.patience:
            raise InfrastructureError(f"Gave up after {seconds:.0f} s with no {who}. {way_out}")
        if seconds > GRACE and name not in self._reported:
            self._reported.add(name)
            logger.warning("No %s is running, so this waits. %s", who, way_out)

"""The runs on a bus: list, cancel and delete them."""

import asyncio
import time
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path

from msgspec import Struct

from twoheads.bus.history import open_history
from twoheads.bus.jetstream import JetStreamLog
from twoheads.bus.log import OutOfStorage
from twoheads.bus.messages import Cancel
from twoheads.bus.subjects import ORCHESTRATOR, WHOLE_RUN, Address, parse, select, token
from twoheads.bus.typed import Bus, Malformed
from twoheads.errors import InfrastructureError, TwoheadsError
from twoheads.runs.mirror import Opening, opening_of, submitter_of

WIND_DOWN = 30.0


class Listed(Struct, frozen=True):
    run: str
    source: str
    opened: float
    problems: int  # In its file.
    running: int
    uncollected: int  # Ended, but not yet in the run's folder.
    collected: int
    live: bool  # Whether a submitter is at it.


class Runs:
    def __init__(self, log: JetStreamLog) -> None:
        self._log, self._bus = log, Bus(log)

    async def all(self) -> list[Listed]:
        """Oldest first."""
        states = await self._states("*")
        counts = Counter((job.run, state) for job, state in states.items())
        listed = []
        for run in {at.run for at in (*states, *await self._addresses("*", "opening"))}:
            opening = None
            with suppress(Malformed):
                opening = await self._bus.get(opening_of(run), Opening)
            about = (opening.source, opening.opened, opening.problems) if opening else ("", 0.0, 0)
            stages = counts[run, "job"], counts[run, "outcome"], counts[run, "result"]
            listed.append(Listed(run, *about, *stages, await self._live(run)))
        return sorted(listed, key=lambda entry: entry.opened)

    async def find(self, name: str) -> str:
        """A run's id, given that or its folder."""
        run = token(name)
        if Path(name).is_dir():
            with open_history(Path(name)) as (manifest, _):
                run = manifest.run
        if not (await self._bus.has(opening_of(run)) or await self._addresses(run, "job")):
            raise TwoheadsError(f"There is no run `{name}` on this bus. See twoheads runs list.")
        return run

    async def cancel(self, run: str) -> int:
        """Stop a run's submitter, if it has one, and its problems. Returns how many were under way."""
        under_way = len(await self._running(run))  # Counted first, since a submitter cancels them too.
        for attempt in count():
            if not await self._bus.has(at := Address(run, WHOLE_RUN, "cancel", attempt)):
                await self._bus.offer(at, Cancel())
                break
        running = await self._running(run)
        await asyncio.gather(*(self._bus.offer(job.to("cancel"), Cancel()) for job in running))
        return under_way

    async def delete(self, run: str, force: bool) -> None:
        live = await self._live(run)
        missing = sum(state != "result" for state in (await self._states(run)).values())
        if live and not force:
            raise TwoheadsError(f"Run {run} is live. Stop it first, or give --force.")
        if missing and not force:
            raise TwoheadsError(
                f"Run {run} has {missing} problems that are not in its folder yet. "
                "Resume it to collect them, or drop them with --force."
            )
        if live or missing:
            with suppress(InfrastructureError):  # A full broker takes no cancels, and needs this the most.
                await self._wind_down(run)
        await self._log.purge(run)

    async def _wind_down(self, run: str) -> None:
        """The services must have seen the cancels before these are deleted too."""
        await self.cancel(run)
        deadline = time.monotonic() + WIND_DOWN
        while time.monotonic() < deadline and await self._running(run) and await self._log.ping(ORCHESTRATOR):
            await asyncio.sleep(0.5)

    async def _live(self, run: str) -> bool:
        try:
            return await self._log.ping(submitter_of(run)) is not None
        except OutOfStorage:
            return True

    async def _running(self, run: str) -> list[Address]:
        return [job for job, state in (await self._states(run)).items() if state == "job"]

    async def _states(self, run: str) -> dict[Address, str]:
        """Each problem's latest attempt, and the last of job, outcome and result that it has."""
        latest: dict[tuple[str, str], Address] = {}
        for kind in ("job", "outcome", "result"):
            for at in await self._addresses(run, kind):
                if at.attempt >= latest.setdefault(at[:2], at).attempt:
                    latest[at[:2]] = at
        return {at.to("job"): at.kind for at in latest.values()}

    async def _addresses(self, run: str, kind: str) -> list[Address]:
        found = []
        async for subject in self._log.stream.subjects(select(run, kind=kind)):
            with suppress(ValueError):
                found.append(parse(subject))
        return found

"""Bring together a run's folder, its services and its submitter."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from twoheads.agents.staffing import staffed
from twoheads.bus.history import manifest_of
from twoheads.bus.jetstream import JetStreamLog
from twoheads.bus.log import Log
from twoheads.bus.messages import Setup
from twoheads.bus.sqlite import scan
from twoheads.bus.subjects import WHOLE_RUN, Address, select
from twoheads.bus.typed import Bus
from twoheads.errors import TwoheadsError
from twoheads.lifetime import background
from twoheads.observability.telemetry import observed
from twoheads.orchestrator import strategies
from twoheads.orchestrator.service import Orchestrator
from twoheads.runs.attendance import Attendance
from twoheads.runs.folder import describe, expect_same_run, open_record
from twoheads.runs.submitter import Submitted, Submitter, Watcher
from twoheads.settings import DEFAULT_MODEL, Method, Service, Staff, pick
from twoheads.tasks.catalogue import Catalogue
from twoheads.tasks.task import Item

logger = logging.getLogger(__name__)

DEMO_COUNCIL = {"rounds": 1, "critiques": 1}


class Config(NamedTuple):
    method: Method
    staff: Staff
    service: Service

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Config:
        """Check loose settings. The strategy's options come back complete, so that the log holds them all."""
        rest = dict(settings)
        method, staff, service = pick(rest, Method), pick(rest, Staff), pick(rest, Service)
        if rest:
            raise TwoheadsError(f"Unknown setting `{min(rest)}`. A strategy's options go in options={{...}}.")
        config = cls(method, staff, service)
        complete = config.completed(method)
        if method.strategy in ("council", "m500") and complete.options["ceo"]:
            for name in sorted(method.options.keys() & {"team", "max_tokens"}):
                logger.warning("The CEO chooses `%s`, so yours is not used. Add --set ceo=false.", name)
        return config._replace(method=complete)

    def completed(self, method: Method) -> Method:
        defaults = DEMO_COUNCIL if self.demo and method.strategy == "council" else {}
        given = defaults | method.options | ({"effort": method.effort} if method.effort else {})
        options = strategies.options_of(strategies.find(method.strategy), given)
        return replace(method, effort=None, options=msgspec.json.decode(msgspec.json.encode(options)))

    @property
    def demo(self) -> bool:
        return not (self.service.bus or self.staff.base_url or self.staff.model)


class Session(NamedTuple):
    folder: Path
    settings: dict[str, Any]  # As the run was started.
    method: Method
    submitter: Submitter
    unfinished: list[Submitted]
    checked: Callable[[], Awaitable[None]]  # Returns once the workers are known to be set up as before.
    start: Callable[[], None]  # Sets embedded services to work. Cancel unwanted jobs first.


@asynccontextmanager
async def open_session(
    folder: Path,
    source: str,
    items: Sequence[Item],
    config: Config,
    tasks: Catalogue,
    watcher: Watcher | None,
) -> AsyncIterator[Session]:
    method, staff, service = config
    if items and items[0].problem.interactive and method.strategy in ("council", "vote", "m500"):
        raise TwoheadsError(
            f"{items[0].problem.task} is solved by acting, which `{method.strategy}` does not do. "
            "Use --strategy tree, or solo for ReAct."
        )
    async with AsyncExitStack() as stack:
        record = await stack.enter_async_context(open_record(folder))
        task = items[0].problem.task if items else method.task
        manifest = describe(source, items, msgspec.to_builtins(replace(method, task=task)))
        if earlier := manifest_of(record.db):
            # A server has no problems of its own, and each of its requests brings its own method.
            expect_same_run(
                folder, earlier, manifest if items else replace(manifest, settings=earlier.settings)
            )
            manifest = earlier

        log: Log = record
        if service.bus:
            log = await stack.enter_async_context(aclosing(await JetStreamLog.open(service)))
        telemetry = await stack.enter_async_context(observed(log, service, "submitter"))
        bus, worker = telemetry.bus, None
        if service.bus:
            if staff != Staff():
                logger.warning(
                    "With --bus, the workers hold the model settings. Those given here are not used."
                )
        else:
            if config.demo:
                logger.warning(
                    "Using %s in-process, with short replies and discussions. It shows the machinery; "
                    "real work wants a served model (--base-url).",
                    DEFAULT_MODEL,
                )
            worker = await stack.enter_async_context(staffed(bus, ["all"], staff, service, tasks))
            telemetry.workers.append(worker)
            for seat in str(method.options.get("solvers", "solver")).split(","):
                if seat.startswith("solver-") and seat not in worker.roles:
                    raise TwoheadsError(
                        f"No model sits at `{seat}`. Add --role-url {seat}=URL or --role-model {seat}=NAME."
                    )

        await Bus(record).offer(Address(manifest.run, WHOLE_RUN, "manifest"), manifest)
        attendance = Attendance(bus, Bus(record), manifest.run, folder, service)
        watcher = watcher or Watcher()
        submitter = Submitter(bus, record, log is not record, manifest, tasks, watcher, attendance.need)
        if worker:
            for role in worker.roles:
                await attendance.expect(role, worker.setup(role))
        else:
            for at, _ in list(submitter.history.read(Setup)):
                asks = scan(record.db, select(manifest.run, kind="ask", role=at.path))
                await attendance.recall(at.path, used=next(asks, None) is not None)

        unfinished = await submitter.recover()
        services = await stack.enter_async_context(background())
        services.start_soon(submitter.collect)
        services.start_soon(attendance.watch)

        def start() -> None:
            if worker:
                services.start_soon(worker.serve, asyncio.Event())
                services.start_soon(
                    Orchestrator(bus, {method.strategy: strategies.find(method.strategy)}).serve
                )

        session = Session(folder, manifest.settings, method, submitter, unfinished, attendance.checked, start)
        del manifest, earlier  # They hold a digest of every problem, which nothing needs from here on.
        yield session

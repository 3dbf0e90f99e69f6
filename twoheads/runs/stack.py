"""All the services on one host, each in its own process."""

import asyncio
import ctypes
import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, aclosing
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from twoheads.agents import roles
from twoheads.agents.templates import Templates
from twoheads.bus.credentials import login
from twoheads.bus.jetstream import JetStreamLog
from twoheads.bus.subjects import ORCHESTRATOR
from twoheads.errors import InfrastructureError, TwoheadsError
from twoheads.inference.loading import expect_known_roles, open_model
from twoheads.runs.lock import locked
from twoheads.settings import ELSEWHERE, Service, Staff

logger = logging.getLogger(__name__)

_PR_SET_PDEATHSIG = 1
STEADY = 60.0  # A process that dies sooner than this is started again ever more slowly, up to this.


def nats_command(port: int, store: Path, config: Mapping[str, Any]) -> list[str]:
    # Debian installs it in /usr/sbin, which is on root's PATH only.
    program = shutil.which("nats-server", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    if program is None:
        raise TwoheadsError("nats-server is not installed. Get it with apt, brew or conda, under that name.")
    file = store / "nats.conf"  # Unlike arguments, it does not show in a process list.
    try:
        store.mkdir(parents=True, exist_ok=True)
        file.touch(0o600)
        file.write_bytes(msgspec.json.format(msgspec.json.encode({"port": port, **config})))
    except OSError as error:
        raise TwoheadsError(f"Cannot write to {store}: {error.strerror}. Choose another --store.") from error
    return [program, "--config", str(file), "--jetstream", "--addr", "127.0.0.1", "--store_dir", str(store)]


def claim_port(port: int = 0) -> int:
    """That port, or else a free one, which for a minute Linux gives only to those who ask by number."""
    try:
        with socket.create_server(("127.0.0.1", port)) as probe:
            if not port:
                with socket.create_connection(probe.getsockname()):
                    probe.accept()[0].close()  # The side that hangs up first stays in TIME_WAIT.
            return int(probe.getsockname()[1])
    except OSError as error:
        raise TwoheadsError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Choose another --port."
        ) from error


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def variables(*groups: Struct) -> dict[str, str]:
    """Settings as TWOHEADS_* variables, which unlike arguments do not show in a process list."""
    found = {}
    for group in groups:
        for name, value in msgspec.structs.asdict(group).items():
            if isinstance(value, dict):
                value = tuple(f"{key}={item}" for key, item in value.items())
            text = " ".join(value) if isinstance(value, tuple) else "" if value is None else str(value)
            found[f"TWOHEADS_{name.upper()}"] = text
    return found


class Child:
    """A process that ends with this one, and is started again if it dies."""

    def __init__(self, name: str, command: Sequence[str], environment: dict[str, str], log: Path) -> None:
        self.name, self._command, self._environment, self.log = name, command, os.environ | environment, log
        self._pause = 0.0
        self._due: float | None = None
        self.start()

    def start(self) -> None:
        libc = ctypes.CDLL(None) if sys.platform == "linux" else None
        self._started = time.monotonic()
        with self.log.open("ab") as output:
            self.process = subprocess.Popen(
                self._command,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                preexec_fn=(lambda: libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)) if libc else None,
            )

    def last_words(self) -> str:
        with self.log.open("rb") as log:
            log.seek(max(log.seek(0, os.SEEK_END) - 4096, 0))
            return log.read().decode(errors="replace").strip().rpartition("\n")[2]

    def keep_alive(self) -> None:
        """Call this now and then."""
        now = time.monotonic()
        if self._due is None and self.process.poll() is not None:
            self._pause = 0 if now - self._started > STEADY else min(max(2 * self._pause, 1), STEADY)
            self._due = now + self._pause
            logger.warning(
                "The %s ended, and is started again in %.0f s. %s ends with: %s",
                *(self.name, self._pause, self.log, self.last_words()),
            )
        if self._due is not None and now >= self._due:
            self._due = None
            self.start()

    def expect_alive(self) -> None:
        if (status := self.process.poll()) is not None:
            raise (TwoheadsError if status == 2 else InfrastructureError)(
                f"The {self.name} did not start. {self.log} ends with: {self.last_words()}"
            )

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(5)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


async def run_stack(
    port: int,
    store: Path,
    strategies: Sequence[str],
    tasks: Sequence[str],
    staff: Staff,
    service: Service,
    announce: Callable[[str], None],
    stop: asyncio.Event,
) -> None:
    port = claim_port(port)
    service = replace(service, **ELSEWHERE | {"bus": f"nats://127.0.0.1:{port}"})
    names = list(roles.find(["all", *staff.role], roles.seats(staff)))
    Templates(staff.prompts)
    expect_known_roles(staff, names)
    if staff.base_url:
        await (await open_model(staff, service.patience)).close()
        built_in = list(roles.find(["all"], roles.seats(staff)))
        teams = [[name] for name in built_in] + ([list(staff.role)] if staff.role else [])
    else:
        teams = [["all", *staff.role]]
    # nats-server takes no lock of its own, and two on one store would overwrite each other's log.
    with locked(store, "`twoheads up`", "--store"), ExitStack() as stack:
        (logs := store / "logs").mkdir(exist_ok=True)
        children: list[Child] = []

        def start(name: str, *command: str) -> None:
            # The broker comes first and has no metrics, so the services count up from --metrics-port.
            metrics_port = service.metrics_port and service.metrics_port + len(children) - 1
            environment = variables(replace(staff, role=()), replace(service, metrics_port=metrics_port))
            children.append(Child(name, command, environment, logs / f"{name.replace(' ', '-')}.log"))
            stack.callback(children[-1].stop)

        twoheads = (sys.executable, "-m", "twoheads")
        config = {"authorization": login(service)} if service.bus_auth else {}
        start("broker", *nats_command(port, store, config))
        if not staff.base_url:
            logger.info("With no --base-url, the roles share one process, and so one copy of the model.")
        while not listening(port):  # It reads its whole store first.
            children[0].expect_alive()
            if stop.is_set():
                return
            await asyncio.sleep(0.05)
        async with aclosing(await JetStreamLog.open(service)) as log:
            start(ORCHESTRATOR, *twoheads, ORCHESTRATOR, *(f"--strategy={name}" for name in strategies))
            for team in teams:
                start(f"{team[0]} worker", *twoheads, "worker", *team, *(f"--task={name}" for name in tasks))
            for name in (ORCHESTRATOR, *names):
                while not stop.is_set() and await log.ping(name) is None:
                    for child in children:
                        child.expect_alive()
                    await asyncio.sleep(0.1)
        announce(str(service.bus))
        logger.info("All services are up, and log to %s. Ctrl-C stops them.", logs)
        while not stop.is_set():
            for child in children:
                child.keep_alive()
            await asyncio.sleep(0.2)
        await _drain(children[1:])


async def _drain(services: Sequence[Child]) -> None:
    logger.info("Finishing the model calls in hand. Ctrl-C again drops them.")
    for child in services:
        child.process.terminate()
    while any(child.process.poll() is None for child in services):
        await asyncio.sleep(0.05)

"""Real nats-servers, and twoheads services as real processes."""

import asyncio
import os
import signal
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

from twoheads.runs.services import connected
from twoheads.runs.stack import Child, claim_port, listening, nats_command
from twoheads.settings import Service


def wait_until(condition: Callable[[], object], seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"still not true after {seconds} s")
        time.sleep(0.02)


class Process(Child):
    """`start` brings it back after a `kill`, and `thaw` after a `freeze`."""

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def freeze(self) -> None:
        self.process.send_signal(signal.SIGSTOP)
        # Its threads run on for a moment, which is enough to answer a request.
        with suppress(ChildProcessError):  # It has ended.
            os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def thaw(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def restart(self) -> None:
        self.kill()
        self.start()


class Broker:
    """nats-server on a free loopback port, while its `with` block lasts.

    `config` holds keys of nats-server's configuration file. A change to it counts from the next start.
    """

    def __init__(self, store: Path, **config: Any) -> None:
        self.store, self.port, self.config = store, claim_port(), config
        self.url = f"nats://127.0.0.1:{self.port}"

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        command = nats_command(self.port, self.store, self.config)
        self.child = Process("broker", command, {}, self.store / "nats.log")
        wait_until(self._listening)

    def kill(self) -> None:
        self.child.kill()

    def freeze(self) -> None:
        self.child.freeze()

    def thaw(self) -> None:
        self.child.thaw()

    def restart(self) -> None:
        """SIGKILL, and then a new server on the same port and store."""
        self.kill()
        self.start()

    def _listening(self) -> bool:
        self.child.expect_alive()
        return listening(self.port)


class Cluster:
    """Three nats-servers with the log on each. `kill` and `freeze` hit the stream's leader."""

    def __init__(self, store: Path) -> None:
        ports = [claim_port() for _ in range(3)]
        routes = [f"nats://127.0.0.1:{port}" for port in ports]
        self.brokers = [
            Broker(
                store / str(n),
                server_name=str(n),
                cluster={"name": "twoheads", "listen": f"127.0.0.1:{port}", "routes": routes},
            )
            for n, port in enumerate(ports)
        ]
        self.url = ",".join(broker.url for broker in self.brokers)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            for broker in self.brokers:
                stack.enter_context(broker)
            self.leader()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def leader(self) -> Broker:
        """Waits until there is one."""

        async def ask() -> str:
            async with connected(Service(bus=self.url, patience=90, ack_wait=2)) as log:
                while not (name := (await log.stream.info()).get("cluster", {}).get("leader")):
                    await asyncio.sleep(0.2)
                return str(name)

        with ThreadPoolExecutor(1) as thread:  # The caller may be in an event loop.
            return self.brokers[int(thread.submit(asyncio.run, ask()).result())]

    def kill(self) -> None:
        self.leader().kill()

    def start(self) -> None:
        for broker in self.brokers:
            if broker.child.process.poll() is not None:
                broker.start()

    def freeze(self) -> None:
        self.leader().freeze()

    def thaw(self) -> None:
        for broker in self.brokers:
            broker.thaw()


class Services:
    """Starts twoheads commands in the background, and kills what is left when its `with` block ends."""

    def __init__(self, logs: Path) -> None:
        self.logs = logs
        self.children: list[Process] = []

    def start(self, *arguments: object, **environment: str) -> Process:
        command = [sys.executable, "-m", "twoheads", *map(str, arguments)]
        self.logs.mkdir(parents=True, exist_ok=True)
        log = self.logs / f"{len(self.children)}.log"
        self.children.append(Process(command[3], command, environment, log))
        return self.children[-1]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for child in self.children:
            child.kill()

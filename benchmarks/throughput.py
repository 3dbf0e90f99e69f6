"""Calls a second and CPU per call for a council on each system, and the time that one problem alone adds."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click
from rig import HERE, cpu_seconds, mock, peer_python, running, samples, services, table

CALLS, STEPS = 8, 6  # The three critics are one step.
IN_TURN = 5
SYSTEMS = {
    "langgraph": "LangGraph, SQLite checkpoints",
    "autogen": "AutoGen, one process",
    "grpc": "AutoGen, gRPC runtime",
    "embedded": "twoheads, embedded",
    "nats": "twoheads, on NATS",
    "http": "HTTP calls alone",
}


@contextmanager
def system(name: str, url: str) -> Iterator[Callable[[int, int], tuple[float, float]]]:
    """Starts a system, and gives the seconds and CPU seconds of so many problems, so many at once."""
    with ExitStack() as stack:
        folder, others = stack.enter_context(TemporaryDirectory()), []
        bus = None
        if name == "nats":
            bus, up = stack.enter_context(services(url, Path(folder)))
            others.append(up)
        script, *arguments = {
            "langgraph": ("langgraph", url, folder),
            "autogen": ("autogen", url, "local"),
            "grpc": ("autogen", url, "grpc"),
            "http": ("http", url),
        }.get(name, ("twoheads", bus or url, folder))
        python = sys.executable if script in ("twoheads", "http") else peer_python()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        driver = stack.enter_context(running(python, HERE / f"peers/with_{script}.py", *arguments, **pipes))

        def measure(problems: int, at_once: int) -> tuple[float, float]:
            made, cpu, start = samples(url), cpu_seconds(driver, *others), time.perf_counter()
            print(problems, at_once, file=driver.stdin, flush=True)
            assert driver.stdout.readline() == "done\n", f"{name} broke"
            seconds, cpu = time.perf_counter() - start, cpu_seconds(driver, *others) - cpu
            assert samples(url) - made == CALLS * problems, f"{name} made other calls than the rest"
            return seconds, cpu

        yield measure


def figures(name: str, problems: int, latency: float) -> tuple[float, ...]:
    with mock(latency) as url, system(name, url) as measure:
        measure(8, 8)
        # Before the load, or this would time the closing of its idle connections.
        added = [1000 * (measure(count, 1)[0] / count / STEPS - latency) for count in (IN_TURN, 1)]
        measure(problems, problems)  # To open the connections.
        seconds, cpu = measure(problems, problems)
        return CALLS * problems / seconds, 1000 * cpu / (CALLS * problems), *added


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(SYSTEMS)))
@click.option("--problems", default=512)
@click.option("--latency", default=0.2)
@click.option("--repeats", default=5)
def main(names: tuple[str, ...], problems: int, latency: float, repeats: int) -> None:
    names = names or tuple(SYSTEMS)
    # The systems take turns, so that a slow minute of the machine does not fall on one alone.
    rounds = [{name: figures(name, problems, latency) for name in names} for _ in range(repeats)]
    rows = []
    for name in names:
        rate, cpu, in_turn, alone = map(median, zip(*(found[name] for found in rounds), strict=True))
        rows.append((SYSTEMS[name], f"{rate:,.0f}", f"{cpu:.2f}", f"{in_turn:.1f}", f"{alone:.1f}"))
    latencies = f"Added ms per step, {IN_TURN} problems in turn", "The same, a run of one"
    table(("System", "Calls/s", "CPU ms per call", *latencies), *rows)


if __name__ == "__main__":
    main()

"""`worker`, `orchestrator` and `up`."""

from pathlib import Path
from typing import Any

import click

from twoheads.cli.options import settings
from twoheads.cli.sections import Sectioned
from twoheads.settings import ELSEWHERE, Service, Staff, pick

BUS = "A NATS URL, or several with commas. Required."

own_tasks = click.option("--task", "tasks", multiple=True, metavar="MODULE:CLASS", help="A task of your own.")
own_strategies = click.option(
    "--strategy", "strategies", multiple=True, metavar="MODULE:FUNCTION", help="A strategy of your own."
)


@click.command(cls=Sectioned)
@click.argument("roles", nargs=-1, required=True, metavar="ROLE...")
@own_tasks
@settings(Staff, Service, bus=BUS)
def worker(roles: tuple[str, ...], tasks: tuple[str, ...], **values: Any) -> None:
    """Serve roles on a bus.

    ROLE is ceo, recruiter, solver, critic, executor, evaluator, node, all, a seat such as solver-b, or
    module:function.
    """
    import asyncio

    from twoheads.cli.loop import block
    from twoheads.runs.services import serve_roles

    stop = asyncio.Event()
    block(serve_roles(roles, tasks, pick(values, Staff), pick(values, Service), stop), stop)


@click.command(cls=Sectioned)
@own_strategies
@settings(Service, bus=BUS)
def orchestrator(strategies: tuple[str, ...], **values: Any) -> None:
    """Run the strategies for the problems on a bus."""
    from twoheads.cli.loop import block
    from twoheads.runs.services import serve_strategies

    block(serve_strategies(strategies, pick(values, Service)))


@click.command(cls=Sectioned)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=4222,
    show_default=True,
    metavar="N",
    help="NATS's port. 0 picks a free one.",
)
@click.option(
    "--store",
    type=Path,
    default=".twoheads",
    show_default=True,
    metavar="DIR",
    help="NATS's data, and each process's log.",
)
@own_strategies
@own_tasks
@settings(Staff, Service, bus_auth="USER:PASSWORD or a token, for the broker to ask for.", **ELSEWHERE)
def up(port: int, store: Path, strategies: tuple[str, ...], tasks: tuple[str, ...], **values: Any) -> None:
    """Start nats-server, an orchestrator and one process per role, and print the bus URL."""
    import asyncio

    from twoheads.cli.loop import block
    from twoheads.runs.stack import run_stack

    staff, service, stop = pick(values, Staff), pick(values, Service), asyncio.Event()
    block(run_stack(port, store, strategies, tasks, staff, service, click.echo, stop), stop)


COMMANDS = [worker, orchestrator, up]

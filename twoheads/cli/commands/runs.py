"""`runs list`, `runs cancel` and `runs delete`."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

import click
import msgspec

from twoheads.cli.options import settings
from twoheads.errors import TwoheadsError
from twoheads.settings import Service, pick

if TYPE_CHECKING:
    from twoheads.runs.listing import Runs


on_a_bus = settings(Service, only=tuple(name for name in Service.__struct_fields__ if name.startswith("bus")))


def _with_runs[T](values: dict[str, Any], act: Callable[[Runs], Awaitable[T]]) -> T:
    from twoheads.cli.loop import block
    from twoheads.runs.listing import Runs
    from twoheads.runs.services import connected

    async def work() -> T:
        # Someone is waiting, so a broker that is away is soon given up on.
        async with connected(pick(values | {"patience": 20}, Service)) as log:
            return await act(Runs(log))

    return block(work(), farewell="Stopped.")


@click.group()
def runs() -> None:
    """List, cancel and delete the runs on a bus."""


@runs.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print a row of JSON for each run.")
@on_a_bus
def list_runs(as_json: bool, **values: Any) -> None:
    """Show each run, and how far its problems are."""
    import time

    row = "{:14}{:18}{:>9}{:>9}{:>13}{:>11}  {:6}{}".format
    listed = _with_runs(values, lambda runs: runs.all())
    if not as_json:
        click.echo(row("run", "opened", "problems", "running", "uncollected", "collected", "live", "source"))
    for entry in listed:
        run, source, opened, *counts, live = msgspec.structs.astuple(entry)
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(opened)) if opened else ""
        line = row(run, when, *counts, "yes" if live else "no", repr(source)[1:-1])
        click.echo(msgspec.json.encode(entry) if as_json else line)


@runs.command()
@click.argument("names", nargs=-1, required=True, metavar="RUN...")
@on_a_bus
def cancel(names: tuple[str, ...], **values: Any) -> None:
    """Stop runs and abort their model requests. RUN is an id or a folder. `twoheads run` resumes one."""

    async def act(runs: Runs) -> None:
        for run in [await runs.find(name) for name in names]:
            click.echo(f"Cancelled {run}, with {await runs.cancel(run)} problems under way.")

    _with_runs(values, act)


@runs.command()
@click.argument("names", nargs=-1, metavar="[RUN]...")
@click.option("--collected", is_flag=True, help="Delete every ended run whose folder has it all.")
@click.option("--force", is_flag=True, help="Cancel and drop problems that are not in their folder yet.")
@on_a_bus
def delete(names: tuple[str, ...], collected: bool, force: bool, **values: Any) -> None:
    """Free the bus's storage of runs. RUN is an id or a folder. Folders are not touched."""
    if not (names or collected):
        raise TwoheadsError("Name a run, or give --collected. See twoheads runs list.")

    async def act(runs: Runs) -> None:
        chosen = [await runs.find(name) for name in names]
        if collected:
            chosen += [r.run for r in await runs.all() if not (r.live or r.running or r.uncollected)]
        if not chosen:
            click.echo("Nothing to delete: no run has ended and been collected. See twoheads runs list.")
        for run in dict.fromkeys(chosen):
            await runs.delete(run, force)
            click.echo(f"Deleted {run}.")

    _with_runs(values, act)


COMMANDS = [runs]

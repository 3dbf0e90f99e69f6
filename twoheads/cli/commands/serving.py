"""`serve`."""

from pathlib import Path
from typing import Any

import click

from twoheads.cli.options import settings
from twoheads.cli.sections import Sectioned
from twoheads.serving.settings import Listener
from twoheads.settings import Method, Service, Staff, pick


@click.command(cls=Sectioned)
@click.option(
    "--out", type=Path, default="twoheads-served", show_default=True, metavar="DIR", help="The log's folder."
)
@settings(
    Listener,
    Method,
    Staff,
    Service,
    strategy="A module:function of your own, to offer beside the built-in strategies.",
    options="An option for each strategy that has it. Repeatable.",
    task="The task of a request that names none.  [default: chat]",
    budget="The most tokens that one request may spend.",
)
def serve(out: Path, **values: Any) -> None:
    """Serve an OpenAI-compatible endpoint, on which `model` names the strategy."""
    import asyncio

    from twoheads.cli.loop import block
    from twoheads.runs.session import Config
    from twoheads.serving import server

    config, stop = Config(pick(values, Method), pick(values, Staff), pick(values, Service)), asyncio.Event()
    block(server.serve(out, config, pick(values, Listener), stop, click.echo), stop)


COMMANDS = [serve]

"""`vllm`."""

from pathlib import Path
from typing import Any

import click


@click.command()
@click.argument("model")
@click.argument("flags", nargs=-1, metavar="[-- FLAG...]")
@click.option("--preset", metavar="NAME", help="32b-a100-80gb or 32b-a100-40gb: a 32B model on A100s.")
@click.option("--gpus", metavar="N,N", help="The GPUs to use.  [default: all that are visible]")
@click.option("--tensor-parallel", type=click.IntRange(1), metavar="N", help="GPUs for each replica.")
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    metavar="HOST",
    help="Any but loopback needs VLLM_API_KEY.",
)
@click.option(
    "--port",
    type=click.IntRange(1, 65000),
    default=8000,
    show_default=True,
    metavar="N",
    help="The first replica's port.",
)
@click.option(
    "--logs",
    type=Path,
    default=".twoheads/logs",
    show_default=True,
    metavar="DIR",
    help="The replicas' logs.",
)
@click.option("--dry-run", is_flag=True, help="Print vLLM's commands, and start nothing.")
def vllm(logs: Path, dry_run: bool, **layout: Any) -> None:
    """Start vLLM replicas over this host's GPUs, and print their URLs. Flags after -- go to vLLM."""
    from twoheads.cli.loop import block
    from twoheads.runs.replicas import plan, run_replicas

    launches = plan(**layout)
    if dry_run:
        click.echo("\n".join(map(str, launches)))
    else:
        block(run_replicas(launches, logs, click.echo))


COMMANDS = [vllm]

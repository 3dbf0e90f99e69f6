"""`grade`, `report` and `sweep`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import msgspec

from twoheads.cli.options import settings
from twoheads.cli.sections import Sectioned
from twoheads.settings import Method, Pace, Service, Staff, pick

PLOT_FILE = "report.png"

metric_option = click.option(
    "--metric",
    type=click.Choice(["accuracy", "score"]),
    default="accuracy",
    show_default=True,
    help="What is paired and plotted. A score gives partial credit.",
)


@click.command()
@click.argument("file")
@settings(Method, only=("task", "seed"), seed="The seed that GPQA's options were shuffled with.")
def grade(file: str, **values: Any) -> None:
    """Grade rows that have a `response`, and print a line of JSON for each."""
    from twoheads.cli.loop import block
    from twoheads.runs.grading import grade_replies

    async def show(method: Method) -> list[bool]:
        verdicts = []
        async for graded in grade_replies(file, method.task, method.seed):
            click.echo(msgspec.json.encode(graded))
            verdicts += [] if graded.correct is None else [graded.correct]
        return verdicts

    verdicts = block(show(pick(values, Method)), farewell="Stopped.")
    click.echo(f"{sum(verdicts)} correct of {len(verdicts)} graded.", err=True)


@click.command()
@click.argument("folders", nargs=-1, required=True, type=Path, metavar="DIR...")
@click.option(
    "--plot", type=Path, metavar="FILE", help=f"PNG, SVG or PDF.  [default: {PLOT_FILE} in the first DIR]"
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, and plot only if --plot is given.")
@metric_option
def report(folders: tuple[Path, ...], plot: Path | None, as_json: bool, metric: str) -> None:
    """Compare runs: accuracy with intervals, against tokens. A DIR may also hold many runs."""
    _report(folders, plot or (None if as_json else folders[0] / PLOT_FILE), metric, as_json)


@click.command(cls=Sectioned)
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--out", type=Path, metavar="DIR", required=True, help="The folder for all the runs.")
@click.option(
    "--seeds", type=click.IntRange(1), default=1, metavar="N", help="Repeats, with seeds from --seed up."
)
@click.option(
    "--vary",
    multiple=True,
    metavar="KEY=A,B,C",
    help="Values of a --set key, or of strategy, budget, effort, task, model, max_reply or prompts. "
    "Repeat it for a grid.",
)
@metric_option
@settings(Method, Pace, Staff, Service)
def sweep(
    files: tuple[str, ...], out: Path, seeds: int, vary: tuple[str, ...], metric: str, **values: Any
) -> None:
    """Run every combination of files, values and seeds, and report. The same command again resumes."""
    from twoheads.cli.progress import run_with_bar
    from twoheads.runs.sweep import plan

    pace = msgspec.structs.asdict(pick(values, Pace))
    runs, failed = plan(files, out, vary, seeds, values), False
    for number, (file, folder, own) in enumerate(runs, 1):
        click.echo(f"Run {number} of {len(runs)}: {folder}", err=True)
        failed |= not run_with_bar(file, folder, own | pace, quiet=True)
    _report([run.folder for run in runs], out / PLOT_FILE, metric)
    sys.exit(int(failed))


def _report(folders: Sequence[Path], plot: Path | None, metric: Any, as_json: bool = False) -> None:
    from rich.console import Console, Group

    from twoheads.observability.reports.comparison import compare
    from twoheads.observability.reports.plot import write_plot
    from twoheads.observability.reports.tables import render

    made = compare(folders, metric)
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(made)))
    else:
        Console(width=None if sys.stdout.isatty() else 250).print(Group(*render(made)))
    if plot:
        drawn = write_plot(made, plot)
        click.echo(
            f"The plot is in {plot}" if drawn else "Nothing was graded, so there is no plot.", err=True
        )


COMMANDS = [grade, report, sweep]

"""`dataset build`, `dataset export` and `train`."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from twoheads.cli.options import settings
from twoheads.cli.sections import Sectioned
from twoheads.errors import TwoheadsError
from twoheads.settings import Method, Pace, Service, Staff, pick
from twoheads.training.settings import RECIPES, Filters, Goal, Hardware, Lesson

if TYPE_CHECKING:
    from twoheads.training.card import Card


@click.group()
def dataset() -> None:
    """Make training rows from message logs."""


@dataset.command(cls=Sectioned, short_help="Run a teacher on a pool, and keep the good traces.")
@click.argument("pool", type=Path)
@click.option("--out", type=Path, metavar="DIR", required=True, help="The folder for the rows and the log.")
@settings(Goal, Filters)
@settings(Method, only=("options", "task", "budget", "seed"))
@settings(Pace, Staff, Service)
def build(pool: Path, out: Path, **values: Any) -> None:
    """Screen a pool, run the council, and keep the good traces. The same command again resumes.

    --set takes the council's options, and the screen's: min_disciplines (2) and min_tokens (1024).
    """
    from twoheads.cli.loop import block
    from twoheads.cli.progress import Bar, none_failed
    from twoheads.training import build

    with Bar(graded=False) as bar:  # A question that the screen drops is not a wrong answer.
        summary, card = block(
            build.build(pool, out, bar, **values), farewell="Stopped. The same command resumes."
        )
    _announce(card, out / build.ROWS_FILE)
    if not none_failed(summary):
        sys.exit(1)


@dataset.command(cls=Sectioned, short_help="Turn finished runs into training rows.")
@click.argument("folders", metavar="[DIR]...", nargs=-1, type=Path)
@click.option("--out", type=Path, metavar="FILE", required=True, help="The .jsonl file for the rows.")
@click.option("--run", "runs", multiple=True, metavar="NAME", help="From the bus, only this run. Repeatable.")
@settings(Filters, Service)
def export(folders: tuple[Path, ...], out: Path, runs: tuple[str, ...], **values: Any) -> None:
    """Turn finished runs into training rows: those in the folders, or else those on --bus."""
    from twoheads.cli.loop import block
    from twoheads.training.export import export_folders, export_stream

    filters, service = pick(values, Filters), pick(values, Service)
    if folders and not runs:
        _announce(export_folders(folders, out, filters), out)
    elif service.bus and not folders:
        _announce(block(export_stream(service, runs, out, filters), farewell="Stopped."), out)
    else:
        raise TwoheadsError("Name either the folders of runs, or --bus and perhaps --run.")


def _announce(card: Card, out: Path) -> None:
    from twoheads.training.export import card_path
    from twoheads.training.filters import Fate
    from twoheads.training.rows import BARE

    click.echo(f"{card.roles.total()} rows from {card.fates[Fate.KEPT]} traces are in {out}")
    if card.remarks[BARE]:
        click.echo(f"{card.remarks[BARE]} calls were {BARE}.")
    click.echo(f"Removed: {card.removed or 'none'}.\nThe data card is {card_path(out)}")


@click.command()
@click.argument("file", type=Path)
# Not a setting: the `model` of twoheads.toml and TWOHEADS_MODEL is the one being served.
@click.option("--model", metavar="NAME", help="The model to start from: a hub name or a folder.")
@click.option("--out", type=Path, metavar="DIR", required=True, help="The folder for the trained model.")
@click.option("--recipe", type=click.Choice(list(RECIPES)), help="Take the paper's settings as defaults.")
@click.option("--dry-run", is_flag=True, help="Print the plan and a memory estimate, and train nothing.")
@settings(Lesson, Hardware)
def train(file: Path, out: Path, recipe: str | None, dry_run: bool, **values: Any) -> None:
    """Fine-tune a model on a file of rows. The same command again resumes."""
    values |= {key: value for key, value in RECIPES.get(recipe or "", {}).items() if values[key] is None}
    model, lesson, hardware = values.pop("model"), pick(values, Lesson), pick(values, Hardware)
    if not model:
        raise TwoheadsError("Name the model to start from, with --model.")
    if not all(map(find_spec, ("torch", "trl", "peft", "deepspeed"))):
        raise TwoheadsError("Training needs the `train` extra: in a checkout, pip install '.[train]'.")
    from twoheads.training.examples import read_conversations

    conversations = read_conversations(file)  # Before torch loads, so that a bad file is refused at once.
    from twoheads.training.launch import launch
    from twoheads.training.plan import describe, make_plan

    plan = make_plan(conversations, model, lesson, hardware)
    click.echo(describe(plan))
    if not dry_run:
        launch(plan, out)
        click.echo(f"The trained model is in {out}")


COMMANDS = [dataset, train]

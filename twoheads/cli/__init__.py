"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import logging
import pkgutil
import sys
from importlib import import_module
from typing import Any

import click

from twoheads.cli import commands
from twoheads.errors import TwoheadsError

COMMANDS = [
    command
    for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}.")
    for command in import_module(module.name).COMMANDS
]


HEADINGS = {
    "Solving": ("solve", "run", "sweep", "serve"),
    "Reading results": ("view", "report", "grade"),
    "Training": ("dataset", "train"),
}


class _Commands(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        listed = {name for names in HEADINGS.values() for name in names}
        for heading, names in {**HEADINGS, "Services": sorted(self.commands.keys() - listed)}.items():
            with formatter.section(heading):
                formatter.write_dl([(name, self.commands[name].get_short_help_str(200)) for name in names])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # Outside an event loop. click would exit with 1, as for a failed problem.
            click.echo("Stopped.", err=True)
            sys.exit(130)


@click.group(
    cls=_Commands,
    commands=COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="twoheads")
def twoheads() -> None:
    """A team of language-model agents on hard problems, under a hard token budget.

    \b
      twoheads solve "What is six times seven?" --base-url http://127.0.0.1:8000/v1
      twoheads run problems.jsonl --out runs/first --base-url http://127.0.0.1:8000/v1
      twoheads view runs/first

    Settings such as --base-url can also come from TWOHEADS_BASE_URL, or from base_url in twoheads.toml.
    """


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)  # Looked up each time: a progress bar takes it over.


def main() -> None:
    logger = logging.getLogger("twoheads")
    logger.addHandler(_Notices())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        twoheads(prog_name="twoheads")
    except TwoheadsError as error:
        click.echo(" ".join(str(error).split()), err=True)
        sys.exit(error.exit_status)

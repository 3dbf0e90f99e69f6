"""`solve` and `run`."""

import os
import sys
from pathlib import Path
from typing import Any

import click
import msgspec

from twoheads.cli.options import settings
from twoheads.cli.sections import Sectioned
from twoheads.errors import TwoheadsError
from twoheads.settings import Method, Pace, Service, Staff


@click.command(cls=Sectioned, context_settings={"allow_extra_args": True})
@click.argument("question")
@click.option("--json", "as_json", is_flag=True, help="Print only the result, as one row of JSON.")
@click.option("--out", type=Path, metavar="DIR", help="Keep the log in this folder.")
@settings(
    Method,
    Staff,
    Service,
    task="math for a short answer, open for a long one, code, or module:Class.  [default: math]",
    patience="Seconds to wait for a model server, broker or worker.  [default: 20]",
)
def solve(question: str, as_json: bool, out: Path | None, **values: Any) -> None:
    """Answer one question, and show the work as it happens.

    With no --base-url, --model or --bus, a small model is downloaded and run in this process.
    """
    if click.get_current_context().args:
        raise TwoheadsError('Put the question in quotes, as in: twoheads solve "What is six times seven?"')
    if Path(question).suffix and os.path.isfile(question):  # noqa: PTH113  (Path's raises on a long name.)
        raise TwoheadsError(f"{question} is a file, not a question. Use: twoheads run {question} --out DIR")
    from twoheads.api import asolve
    from twoheads.cli.live import Live
    from twoheads.cli.loop import block

    live = None if as_json else Live()
    result = block(asolve(question, out, live, **values), farewell="Cancelled.")
    if as_json:
        click.echo(msgspec.json.encode(result))
    if result.status == "failed":
        click.echo(f"Failed. {result.error}", err=True)
        sys.exit(1)


@click.command(cls=Sectioned)
@click.argument("file")
@click.option(
    "--out", type=Path, metavar="DIR", required=True, help="The folder for the results and the log."
)
@settings(Method, Pace, Staff, Service)
def run(file: str, out: Path, **values: Any) -> None:
    """Run a file of problems, or a known set by its name. The same command again resumes.

    FILE is JSONL, JSON, CSV, TSV, Parquet or xlsx, with a `question` column, and an `answer` column to grade
    by. Or it is a name such as gsm8k, math500 or humaneval.
    """
    from twoheads.cli.progress import run_with_bar

    sys.exit(0 if run_with_bar(file, out, values) else 1)


COMMANDS = [solve, run]

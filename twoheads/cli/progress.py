"""A run as the command line shows it."""

from pathlib import Path
from typing import Any, Self

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from twoheads.api import arun
from twoheads.bus.messages import Result
from twoheads.cli.loop import block
from twoheads.runs.submitter import Watcher
from twoheads.runs.summary import RESULTS_FILE, Summary


def describe(summary: Summary, graded: bool = True) -> str:
    parts = [f"{count} {status}" for status, count in summary.statuses.items()] or ["nothing ended yet"]
    if graded and summary.accuracy is not None:
        parts.append(f"accuracy {summary.accuracy:.1%} ({summary.correct}/{summary.graded})")
    parts.append(f"{summary.prompt_tokens:,} prompt + {summary.completion_tokens:,} completion tokens")
    return ", ".join(parts)


class Bar(Watcher):
    """Off a terminal, it prints a line for each tenth of the run."""

    def __init__(self, graded: bool = True) -> None:
        self._graded = graded
        columns = (BarColumn(20), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}"))
        self._console = Console(stderr=True)
        self._progress = Progress(*columns, console=self._console, transient=True, refresh_per_second=4)
        self._task = self._progress.add_task("")
        self._summary, self._total = Summary(), 0
        self.unadmitted = self.starved = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._progress.live.is_started:
            self._progress.stop()

    def started(self, total: int) -> None:
        self._summary, self._total = Summary(), total
        self._progress.reset(self._task, total=total)
        if self._console.is_terminal:
            self._progress.start()

    def ended(self, result: Result) -> None:
        self._summary.add(result)
        if result.status == "out_of_budget":
            self.unadmitted += not result.final
            self.starved += result.final and not result.calls
        done, totals = self._summary.problems, describe(self._summary, self._graded)
        if self._console.is_terminal:
            self._progress.update(self._task, completed=done, description=totals)
        elif done < self._total and done % max(self._total // 10, 1) == 0:
            self._console.out(f"{done}/{self._total}: {totals}", highlight=False)


def run_with_bar(file: str, out: Path, settings: dict[str, Any], quiet: bool = False) -> bool:
    """Whether no problem failed. A quiet run leaves standard output alone."""
    with Bar() as bar:
        summary = block(arun(file, out, bar, **settings), farewell="Stopped. The same command resumes.")
    click.echo(f"{describe(summary)}\nResults are in {out / RESULTS_FILE}", err=quiet)
    if summary.statuses.get("answered") and not summary.graded and summary.settings["task"] != "open":
        click.echo("Nothing was graded: that takes an `answer` column, or `tests` for code.", err=True)
    if bar.unadmitted:
        click.echo(f"{bar.unadmitted} did not fit in --run-budget. Raise it, and run this again.", err=True)
    if bar.starved:
        click.echo(
            f"{bar.starved} had too few tokens for any model call. Raise --budget, with another --out.",
            err=True,
        )
    return none_failed(summary)


def none_failed(summary: Summary) -> bool:
    """Says so if any did."""
    if failed := summary.statuses.get("failed"):
        click.echo(
            f"{failed} failed, and the same command retries them. The first: {summary.first_error}", err=True
        )
    return not failed

"""The Python API. Keywords are the commands' options, with `options={...}` for `--set`."""

import asyncio
from collections.abc import Coroutine
from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import uvloop

from twoheads.agents.call import Call
from twoheads.agents.parsing import Form, Unreadable
from twoheads.bus.messages import Problem, Request, Result
from twoheads.bus.requests import (
    Compare,
    Critique,
    Evaluate,
    Evaluation,
    Execute,
    Execution,
    Review,
    Solution,
    Solve,
    Transcript,
    Turn,
    WriteTests,
)
from twoheads.bus.steps import Menu, Observation
from twoheads.errors import TwoheadsError
from twoheads.orchestrator.context import Context
from twoheads.runs.batch import Batch
from twoheads.runs.session import Config, open_session
from twoheads.runs.submitter import Watcher
from twoheads.runs.summary import Summary
from twoheads.settings import Pace, pick
from twoheads.sources import resolve
from twoheads.tasks.catalogue import Catalogue
from twoheads.tasks.environments.actions import Action
from twoheads.tasks.environments.environment import Environment
from twoheads.tasks.files import Source, read_items, rows_of
from twoheads.tasks.task import Grade, Item, Row, Task

__all__ = [
    "Action",
    "Call",
    "Compare",
    "Context",
    "Critique",
    "Environment",
    "Evaluate",
    "Evaluation",
    "Execute",
    "Execution",
    "Form",
    "Grade",
    "Item",
    "Menu",
    "Observation",
    "Problem",
    "Request",
    "Result",
    "Review",
    "Solution",
    "Solve",
    "Summary",
    "Task",
    "Transcript",
    "Turn",
    "TwoheadsError",
    "Unreadable",
    "WriteTests",
    "arun",
    "asolve",
    "run",
    "solve",
]

Location = str | PathLike[str]

SOLVE_WAITS = 20.0  # Someone is waiting for one answer, so a missing worker is given up on sooner.


async def asolve(
    question: str | Row, out: Location | None = None, watcher: Watcher | None = None, **settings: Any
) -> Result:
    """Answer one question, or one row of a problem file. The log is kept only if `out` names a folder."""
    config = Config.of({**settings, "patience": resolve("patience", settings.get("patience")) or SOLVE_WAITS})
    row, tasks = {"question": question} if isinstance(question, str) else question, Catalogue()
    [item] = read_items([(1, row)], "The question", tasks, config.method.task, config.method.seed)
    with nullcontext(out) if out else TemporaryDirectory(prefix="twoheads-") as folder:
        async with open_session(Path(folder), "question", [item], config, tasks, watcher) as session:
            try:
                await Batch(session, [item], Pace()).run()
            except asyncio.CancelledError:
                await session.submitter.abandon()
                raise
            result = session.submitter.verdict(item)
    assert result is not None
    return result


async def arun(problems: Source, out: Location, watcher: Watcher | None = None, **settings: Any) -> Summary:
    """Run a problem file, a known set or rows into the folder `out`. The same call again resumes."""
    pace = pick(settings, Pace)
    config, tasks = Config.of(settings), Catalogue()
    rows, source = rows_of(problems)
    items = read_items(rows, source, tasks, config.method.task, config.method.seed)
    async with open_session(Path(out), Path(source).name, items, config, tasks, watcher) as session:
        return await Batch(session, items, pace).run()


def solve(question: str | Row, out: Location | None = None, **settings: Any) -> Result:
    return _block(asolve(question, out, **settings), "asolve")


def run(problems: Source, out: Location, **settings: Any) -> Summary:
    return _block(arun(problems, out, **settings), "arun")


def _block[T](work: Coroutine[Any, Any, T], name: str) -> T:
    if asyncio._get_running_loop():
        work.close()
        raise TwoheadsError(f"An event loop is running, as in a notebook. Use `await twoheads.{name}`.")
    return uvloop.run(work)

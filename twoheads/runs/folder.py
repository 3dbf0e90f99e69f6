"""A run's folder: its lock, its log, and the check that a resumed run is still the same run."""

import secrets
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from typing import Any

import msgspec

from twoheads.bus.history import LOG_FILE
from twoheads.bus.messages import Manifest
from twoheads.bus.sqlite import SqliteLog
from twoheads.bus.subjects import digest
from twoheads.errors import TwoheadsError
from twoheads.headroom import headroom
from twoheads.runs.lock import locked
from twoheads.runs.summary import RESULTS_FILE
from twoheads.tasks.task import Item

WAY_OUT = "Put that back, or choose another --out."


@asynccontextmanager
async def open_record(folder: Path) -> AsyncIterator[SqliteLog]:
    with locked(folder, "run"), headroom():
        if (folder / RESULTS_FILE).exists() and not (folder / LOG_FILE).exists():
            raise TwoheadsError(
                f"{folder} has a {RESULTS_FILE}, but no log to resume from. Choose another --out."
            )
        async with aclosing(SqliteLog(folder / LOG_FILE)) as record:
            yield record


def describe(source: str, items: Sequence[Item], settings: dict[str, Any]) -> Manifest:
    problems = {item.problem.id: digest(msgspec.json.encode(item, order="sorted"))[:12] for item in items}
    return Manifest(run=secrets.token_hex(6), source=source, settings=settings, problems=problems)


def expect_same_run(folder: Path, old: Manifest, new: Manifest) -> None:
    if bool(old.problems) != bool(new.problems):
        owner = "a run of problems" if old.problems else "`twoheads serve`"
        raise TwoheadsError(f"{folder} belongs to {owner}. Choose another --out.")
    expect_same_settings(folder, old.settings, new.settings)
    for id in old.problems | new.problems:
        if old.problems.get(id) != new.problems.get(id):
            change = (
                "is new" if id not in old.problems else "is gone" if id not in new.problems else "has changed"
            )
            raise TwoheadsError(f"{folder} was run on other input: problem {id!r} {change}. {WAY_OUT}")


def expect_same_settings(folder: Path, old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    for name in {**old, **new}:
        was, now = old.get(name), new.get(name)
        if isinstance(was, dict) and isinstance(now, dict):
            expect_same_settings(folder, was, now)
        elif was != now:
            was, now = ("unset" if value is None else value for value in (was, now))
            raise TwoheadsError(f"{folder} was run with {name} {was}, and now it is {now}. {WAY_OUT}")

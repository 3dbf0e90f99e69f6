"""Read a run back from the log in its folder."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from twoheads.bus.messages import (
    FORMAT,
    Ask,
    Cancel,
    Cost,
    Job,
    Manifest,
    Note,
    Outcome,
    Reply,
    Result,
    Setup,
)
from twoheads.bus.sqlite import scan
from twoheads.bus.subjects import Address, parse, select
from twoheads.bus.typed import UNREADABLE
from twoheads.errors import TwoheadsError

LOG_FILE = "log.sqlite"
KINDS: dict[type, str] = {
    kind: kind.__name__.lower() for kind in (Manifest, Setup, Job, Ask, Reply, Note, Cancel, Outcome, Result)
} | {Cost: "reply"}


class _Versioned(msgspec.Struct):
    format: object = None


class History:
    def __init__(self, db: sqlite3.Connection, run: str) -> None:
        self.db = db
        self.run = run

    def read[M: msgspec.Struct](
        self, kind: type[M], problem: str = "*", after: int = 0
    ) -> Iterator[tuple[Address, M]]:
        """Messages of one kind in the order written, for the run or for one problem's subject token."""
        for entry in scan(self.db, select(self.run, problem, KINDS[kind]), after):
            try:
                yield parse(entry.subject), msgspec.json.decode(entry.data, type=kind)
            except UNREADABLE:
                continue  # A malformed message, which was reported when it arrived.

    def result(self, problem: str) -> Result | None:
        """A problem's latest verdict."""
        return next((result for _, result in reversed(list(self.read(Result, problem)))), None)


def manifest_of(db: sqlite3.Connection) -> Manifest | None:
    """The manifest is a folder's first entry."""
    row = db.execute("SELECT data FROM entries ORDER BY sequence LIMIT 1").fetchone()
    if row and (version := msgspec.json.decode(row[0], type=_Versioned).format) != FORMAT:
        raise TwoheadsError(f"This log has format {version}, and this twoheads reads {FORMAT}. Upgrade it.")
    return row and msgspec.json.decode(row[0], type=Manifest)


@contextmanager
def open_history(folder: Path) -> Iterator[tuple[Manifest, History]]:
    """Open a run's folder for reading. The run may still be going."""
    path = folder / LOG_FILE
    if not path.is_file():
        raise TwoheadsError(f"{folder} is not a run's folder: it has no {LOG_FILE}.")
    # A reader has to make SQLite's side files, unless it promises that nobody is writing.
    sealed = not (os.access(folder, os.W_OK) or (folder / f"{LOG_FILE}-wal").exists())
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro&immutable={sealed}", uri=True)) as db:
        try:
            manifest = manifest_of(db)
        except sqlite3.Error as error:
            raise TwoheadsError(f"Cannot read {path}: {error}.") from error
        if manifest is None:
            raise TwoheadsError(f"Nothing has been run in {folder} yet.")
        yield manifest, History(db, manifest.run)

"""The log in one SQLite file, for services that share a process and for a run's own record."""

import asyncio
import os
import sqlite3
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, suppress
from itertools import starmap
from pathlib import Path
from typing import Any

from twoheads.bus.log import Arrivals, Delivery, Entry, Handle, Queue, Slots
from twoheads.bus.subjects import matcher
from twoheads.errors import InfrastructureError

SCHEMA = """
PRAGMA page_size = 16384;
PRAGMA synchronous = OFF;  -- An empty log is not worth a wait for the disk.
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE IF NOT EXISTS entries (
    sequence INTEGER PRIMARY KEY, subject TEXT NOT NULL UNIQUE, data BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS cursors (queue TEXT PRIMARY KEY, sequence INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS unfinished (
    queue TEXT, sequence INTEGER, deliveries INTEGER NOT NULL, PRIMARY KEY (queue, sequence)) WITHOUT ROWID;
COMMIT;
PRAGMA synchronous = NORMAL;
"""
FLUSH_EVERY = 1 << 20  # Bytes of messages.


def scan(db: sqlite3.Connection, pattern: str, after: int = 0) -> Iterator[Entry]:
    """The matching entries in order. Only the subject index is searched, so other bodies are never read."""
    prefix = pattern.replace(">", "*").partition("*")[0]
    if (
        pattern == f"{prefix}>" and prefix.count(".") > 2
    ):  # One problem's few entries, for which a subquery is most of the work.
        query = (
            "SELECT sequence, subject, data FROM entries WHERE subject > ? AND subject < ? AND +sequence > ?"
        )
        return starmap(Entry, sorted(db.execute(query, (prefix, prefix + "\x7f", after))))
    rows = db.execute(
        """SELECT sequence, subject, data FROM entries WHERE sequence IN (
               SELECT sequence FROM entries
               WHERE subject >= ? AND subject < ? AND +subject GLOB ? AND +sequence > ?)""",
        (prefix, prefix + "\x7f", pattern.replace(">", "*"), after),
    )
    return (Entry(*row) for row in rows if matcher(pattern).match(row[1]))  # GLOB's star also crosses dots.


def _flush(path: Path) -> None:
    """Sync the write-ahead log ahead of a checkpoint, which every call has to wait for.

    The checkpoint itself cannot move to a thread: before SQLite 3.51.3, one beside a writer can lose commits.
    """
    with suppress(OSError), Path(f"{path}-wal").open("rb") as wal:  # SQLite reports a bad disk.
        os.fsync(wal)


class SqliteLog:
    """Writes made in one turn of the event loop share a commit. One process writes the file at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.linger = 0.0  # How long a change may wait for its commit, while nobody waits for it.
        try:
            self.db = sqlite3.connect(path)
            self.db.executescript(SCHEMA)
        except sqlite3.Error as error:
            raise self._broken(error) from error
        self._opened_at = self._committed = self._newest()
        self._unflushed = 0
        self._cursors: dict[str, int] = {}  # Those that have moved since the last commit.
        self._written: list[Entry] = []
        self._waiters: list[asyncio.Future[None]] = []
        self._commit_due: asyncio.Handle | None = None
        self._error: InfrastructureError | None = None
        self._followers: dict[Arrivals[Entry], Any] = {}
        self._consumers: list[Queue] = []

    async def append(self, subject: str, data: bytes) -> bytes | None:
        fresh = self.write(subject, data)
        await self._durable()
        return None if fresh else await self.get(subject)

    def write(self, subject: str, data: bytes) -> bool:
        """Append without waiting for the commit, and say whether the subject was free."""
        cursor = self._change("INSERT OR IGNORE INTO entries (subject, data) VALUES (?, ?)", subject, data)
        if cursor.rowcount and cursor.lastrowid:
            self._written.append(Entry(cursor.lastrowid, subject, data))
            self._unflushed += len(data)
        return cursor.rowcount == 1

    def cursor(self, name: str) -> int:
        """How far the reader of that name has come."""
        row = self.db.execute("SELECT sequence FROM cursors WHERE queue = ?", (name,)).fetchone()
        return self._cursors.get(name, int(row[0]) if row else 0)

    def advance(self, name: str, sequence: int) -> None:
        self._begin()
        self._cursors[name] = sequence

    async def get(self, subject: str) -> bytes | None:
        if self._error:
            raise self._error  # What was written last may be gone, and someone may be waiting for it.
        row = self.db.execute("SELECT data FROM entries WHERE subject = ?", (subject,)).fetchone()
        return row[0] if row else None

    async def last(self) -> int:
        return self._committed

    async def follow(self, pattern: str, after: int) -> AsyncGenerator[Entry]:
        live: Arrivals[Entry] = Arrivals()
        self._followers[live] = matcher(pattern).match
        try:
            if after < (caught_up := self._committed):
                for entry in scan(self.db, pattern, after):
                    if entry.sequence <= caught_up:
                        yield entry
            while True:
                for entry in await live.take():
                    if entry.sequence > after:
                        yield entry
        finally:
            del self._followers[live]

    async def consume(self, queue: Queue, handle: Handle, stop: asyncio.Event) -> None:
        slots = Slots(queue.slots)

        async def deliver(entry: Entry, deliveries: int) -> None:
            key = queue.name, entry.sequence
            self._change("REPLACE INTO unfinished VALUES (?, ?, ?)", *key, deliveries)
            if deliveries == 1:
                self.advance(*key)
            fresh = deliveries == 1 and entry.sequence > self._opened_at
            await handle(Delivery(entry.subject, entry.data, deliveries, fresh))
            self._change("DELETE FROM unfinished WHERE queue = ? AND sequence = ?", *key)

        async def feed() -> None:
            unfinished = self.db.execute(
                "SELECT sequence, subject, data, deliveries FROM unfinished JOIN entries USING (sequence)"
                " WHERE queue = ?",
                (queue.name,),
            )
            for *row, deliveries in unfinished.fetchall():
                await slots.free()
                slots.start(deliver(Entry(*row), deliveries + 1))
            async with aclosing(self.follow(queue.pattern, self.cursor(queue.name))) as entries:
                async for entry in entries:
                    await slots.free()
                    slots.start(deliver(entry, 1))

        if any(other.name == queue.name for other in self._consumers):
            raise RuntimeError(f"An embedded log has one consumer for `{queue.name}`: give it more slots.")
        self._consumers.append(queue)
        try:
            await slots.serve(feed(), stop)
        finally:
            self._consumers.remove(queue)

    async def ping(self, name: str) -> bytes | None:
        return next((queue.about for queue in self._consumers if queue.name == name), None)

    async def aclose(self) -> None:
        if self._commit_due:
            self._commit_due.cancel()
            self._commit()
        self.db.close()

    def _newest(self) -> int:
        return int(self.db.execute("SELECT coalesce(max(sequence), 0) FROM entries").fetchone()[0])

    def _begin(self) -> None:
        if self._error:
            raise self._error
        self._commit_due = self._commit_due or asyncio.get_running_loop().call_later(
            self.linger, self._commit
        )

    def _change(self, statement: str, *values: object) -> sqlite3.Cursor:
        self._begin()
        try:
            return self.db.execute(statement, values)
        except sqlite3.DatabaseError as error:
            # SQLite may have rolled back the other writes of this turn, so none can be trusted.
            self._error = self._broken(error)
            raise self._error from error

    async def _durable(self) -> None:
        if self.linger and self._commit_due and not self._waiters:
            self._commit_due.cancel()
            self._commit_due = asyncio.get_running_loop().call_soon(self._commit)
        self._waiters.append(waiter := asyncio.get_running_loop().create_future())
        await waiter
        if self._error:
            raise self._error

    def _commit(self) -> None:
        written, cursors, waiters = self._written, self._cursors, self._waiters
        self._written, self._cursors, self._waiters, self._commit_due = [], {}, [], None
        try:
            if self._error:
                self.db.rollback()
            else:
                with self.db:
                    self.db.executemany("REPLACE INTO cursors VALUES (?, ?)", cursors.items())
        except sqlite3.DatabaseError as error:
            self._error = self._broken(error)
        if self._unflushed > FLUSH_EVERY:
            self._unflushed = 0
            asyncio.get_running_loop().run_in_executor(None, _flush, self.path)
        for waiter in waiters:
            if not waiter.done():
                waiter.set_result(None)
        for entry in () if self._error else written:
            self._committed = entry.sequence
            for live, wants in self._followers.items():
                if wants(entry.subject):
                    live.put(entry)

    def _broken(self, error: sqlite3.Error) -> InfrastructureError:
        disk = getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR"))
        way_out = "Free space on its disk" if disk else "Mend that"
        return InfrastructureError(f"Cannot write {self.path}: {error}. {way_out}, then run this again.")

"""Problems from a file, from a known set, or from rows."""

from collections.abc import Iterable, Iterator, Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from twoheads.errors import TwoheadsError
from twoheads.tasks.catalogue import BUILT_IN, Catalogue
from twoheads.tasks.columns import ID, Row, as_text, cell, column_name, filled
from twoheads.tasks.known import locate
from twoheads.tasks.shelf import Shelf
from twoheads.tasks.tables import read_rows
from twoheads.tasks.task import Item, Task

__all__ = ["Source", "Table", "load", "read_items", "read_rows", "rows_of", "table_of"]

Source = str | PathLike[str] | Iterable[Row]

NO_FILE = "The problems"
LARGEST_PROBLEM = 1_000_000  # Bytes that agents see, which travel with every request.
LARGEST_ITEM = 32_000_000  # With the gold answer and hidden tests.


class Table(NamedTuple):
    """Rows with their numbers, and the task that they are for."""

    source: str
    rows: Shelf[tuple[int, Row]]
    task: Task

    def item(self, number: int, row: Row, id: str, seed: int) -> Item:
        try:
            item = self.task.read(row, id, seed)
            for part, limit in ((item.problem, LARGEST_PROBLEM), (item, LARGEST_ITEM)):
                if (size := len(msgspec.json.encode(part))) > limit:
                    raise TwoheadsError(
                        f"the problem has {size:,} bytes, and the limit is {limit:,}. Shorten it."
                    )
        except (TwoheadsError, UnicodeError) as error:
            raise TwoheadsError(f"{self.source}, row {number}: {error}") from error
        return item

    def ids(self) -> list[str]:
        """A row without an id is named by its place among the problems."""
        given = [as_text(cell(row, *ID)) for _, row in self.rows]
        taken = set(given)
        return [id or (f"row-{n}" if str(n) in taken else str(n)) for n, id in enumerate(given, 1)]


def rows_of(problems: Source) -> tuple[Iterable[tuple[int, Row]], str]:
    """Numbered rows, and what to call them in a message."""
    if isinstance(problems, str | PathLike):
        return read_rows(locate(source := fspath(problems))), source
    return enumerate(problems, 1), NO_FILE


def load(problems: Source, tasks: Catalogue, name: str | None = None, seed: int = 0) -> Shelf[Item]:
    return read_items(*rows_of(problems), tasks, name, seed)


def _tidied(rows: Iterable[tuple[int, Row]], source: str) -> Iterator[tuple[int, Row]]:
    for number, raw in rows:
        if not isinstance(raw, Mapping):
            raise TwoheadsError(
                f'{source}, row {number}: this is not a row. Write it as {{"question": "..."}}.'
            )
        row = {column_name(column): value for column, value in raw.items()}
        if len(row) < len(raw):
            raise TwoheadsError(
                f"{source}, row {number}: two columns have one name: {', '.join(raw)}. Rename one."
            )
        yield number, row


def table_of(
    rows: Iterable[tuple[int, Row]], source: str, tasks: Catalogue, name: str | None, seed: int
) -> Table:
    full, blank = (Shelf[tuple[int, Row]](spills=source != NO_FILE) for _ in range(2))
    sample: dict[str, Any] = {}  # Each column's first value.
    for number, row in _tidied(rows, source):
        cells = {column: value for column, value in row.items() if filled(value)}
        sample |= {column: value for column, value in cells.items() if column not in sample}
        (full if cells else blank).append((number, row))
    # Blank rows are skipped, unless they are all there is: then the task says what is missing.
    if not (tidy := full or blank):
        raise TwoheadsError(f"{source} holds no problems.")
    task = tasks.choose(name, sample)
    task.prepare()
    if type(task).expand is Task.expand:
        return Table(source, tidy, task)
    given = dict(tidy)
    made = list(task.expand([*given.values()], Path(source) if Path(source).is_file() else None, seed))
    untouched = [*map(id, made)] == [*map(id, given.values())]
    return Table(source, Shelf(given.items() if untouched else enumerate(made, 1), spills=False), task)


def read_items(
    rows: Iterable[tuple[int, Row]], source: str, tasks: Catalogue, name: str | None, seed: int
) -> Shelf[Item]:
    """All of a file's problems, or the first reason why it cannot be run."""
    table = table_of(rows, source, tasks, name, seed)
    items = Shelf[Item](spills=table.rows.spills and type(table.task) in BUILT_IN)
    first: dict[str, int] = {}
    for id, (number, row) in zip(table.ids(), table.rows, strict=True):
        if first.setdefault(id, number) != number:
            raise TwoheadsError(
                f"{source}, row {number}: the id {id!r} is used twice, first in row {first[id]}. "
                "Give each problem its own."
            )
        items.append(table.item(number, row, id, seed))
    return items

"""Rows from the formats that people keep problems in. Each library is imported only for its own format."""

import csv
import datetime
import io
import logging
import re
import sys
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, TextIO

import msgspec

from twoheads.errors import TwoheadsError
from twoheads.tasks.columns import ANSWER, ID, QUESTION, Row, as_text, column_name

logger = logging.getLogger(__name__)

Rows = Iterator[tuple[int, Row]]

HEADER_WITHIN = 50  # Rows.
LARGEST_WORKBOOK = 1 << 30  # Bytes, unpacked.
_KNOWN = {*ID, *QUESTION, *ANSWER, "options", "concepts", "response"}


class BadRow(Exception):
    def __init__(self, number: int, cause: str) -> None:
        super().__init__(f"row {number}: {cause}")


def read_rows(path: Path) -> Rows:
    """Each row with its number in the file."""
    try:
        yield from READERS.get(path.suffix.lower(), _json)(path)
    except BadRow as error:
        hint = (
            ""
            if path.suffix.lower() in READERS
            else f" Or save it with one of these endings: {' '.join(READERS)}"
        )
        raise TwoheadsError(f"{path}, {error}{hint}") from error
    except UnicodeError as error:
        way_out = f"Save it as that, with one of these endings: {' '.join(READERS)}"
        raise TwoheadsError(f"{path} is not UTF-8 text. {way_out}") from error
    except OSError as error:
        raise TwoheadsError(f"Cannot read {path}: {error.strerror or error}.") from error


def _json(path: Path) -> Rows:
    """One document or one to a line, whatever the file's name says."""
    with path.open(encoding="utf-8-sig") as file:
        start = _start(file)
        first, _, rest = start.strip().partition("\n")
        by_line = rest and first.startswith("{") and _is_json(first)
        rows = _lines(chain(io.StringIO(start), file)) if by_line else _document(path, start + file.read())
        for number, row in rows:
            if not isinstance(row, dict):
                raise BadRow(number, 'this is not an object. Write it as {"question": "..."}.')
            yield number, row


def _start(file: TextIO) -> str:
    """Enough whole lines to tell a file's layout by. The rest is read a row at a time, where it can be."""
    return file.read(100_000) + file.readline() + file.readline()


def _is_json(text: str) -> bool:
    with suppress(msgspec.DecodeError, RecursionError):
        return bool(msgspec.json.decode(text, type=msgspec.Raw))
    return False


def _document(path: Path, content: str) -> Iterator[tuple[int, Any]]:
    try:
        whole = msgspec.json.decode(content)
    except (msgspec.DecodeError, RecursionError) as error:
        if re.match(r"\s*(?:\[|\{\s*\n)", content):
            place = re.search(r"byte (\d+)", str(error))
            line = content.encode()[: int(place[1]) if place else None].count(b"\n") + 1
            raise TwoheadsError(f"{path}, line {line}: {error}. Mend it.") from error
        return _lines(io.StringIO(content))
    return enumerate(_unwrapped(whole), 1)


def _lines(lines: Iterable[str]) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines, 1):
        try:
            if line := line.strip().removeprefix("\ufeff"):
                yield number, msgspec.json.decode(line)
        except (msgspec.DecodeError, RecursionError) as error:
            raise BadRow(number, f"{error}. Mend or delete the row.") from error


def _unwrapped(whole: Any) -> list[Any]:
    """The rows of `[...]`, of `{"problems": [...]}`, or of a file that is one row."""
    if isinstance(whole, dict) and "messages" not in whole and not _known(whole.keys() - ID):
        lists = [
            value
            for value in whole.values()
            if value and isinstance(value, list) and isinstance(value[0], dict)
        ]
        whole = lists[0] if len(lists) == 1 else whole
    return whole if isinstance(whole, list) else [whole]


def _delimited(path: Path) -> Rows:
    csv.field_size_limit(sys.maxsize)

    def fit(delimiter: str) -> tuple[int, int]:
        top = csv.reader(io.StringIO(start), delimiter=delimiter)
        return max(map(_likeness, islice(top, HEADER_WITHIN)), default=(0, 0))

    with path.open(encoding="utf-8-sig") as file:
        start = _start(file)
        delimiter = max("\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|", key=fit)
        rows = _under_header(_records(chain(io.StringIO(start), file), delimiter))
        yield from _decimal_points(rows) if delimiter == ";" else rows


def _records(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    number = 1
    try:
        for record in csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True):
            yield record
            number += 1
    except csv.Error as error:
        raise BadRow(number, f"its quotes do not pair up ({error}). Double a quote in a cell.") from error


def _decimal_points(rows: Rows) -> Rows:
    """A spreadsheet writes semicolons where the comma is its decimal mark."""
    for number, row in rows:
        for name, value in row.items():
            if column_name(name) not in ANSWER:
                continue
            if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", value):
                raise BadRow(number, f"{value} may be thousands or a decimal. Write it without the comma.")
            if re.fullmatch(r"-?(?:\d+|\d{1,3}(?:\.\d{3})+),\d+", value):
                row = {**row, name: value.replace(".", "").replace(",", ".")}
                logger.warning("Row %d: the answer %s is read as %s.", number, value, row[name])
        yield number, row


def _workbook(path: Path) -> Rows:
    import openpyxl

    try:
        with path.open("rb") as file:
            if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > LARGEST_WORKBOOK:
                raise ValueError(f"it unpacks to more than {LARGEST_WORKBOOK >> 30} GB")
            books = [openpyxl.load_workbook(file, read_only=True, data_only=only) for only in (True, False)]
            sheets = {
                shown.title: _grid(shown, typed)
                for shown, typed in zip(*(book.worksheets for book in books), strict=True)
                if shown.sheet_state == "visible"
            }
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise TwoheadsError(
            f"Cannot read {path} as a workbook: {error}. Save it again, or as CSV."
        ) from error
    fits = {
        title: max(map(_known, grid[:HEADER_WITHIN]), default=0) for title, grid in sheets.items() if grid
    }
    titles = [title for title, fit in fits.items() if fit >= min(max(fits.values()), 2)]
    if len(titles) > 1:
        raise TwoheadsError(
            f"{path} has several sheets that may hold the problems: {', '.join(titles)}. Keep one."
        )
    return _under_header(sheets[titles[0]] if titles else [], ragged=True)


def _grid(shown: Any, typed: Any) -> list[list[Any]]:
    """A sheet's values. A formula that has none becomes an error, as it must not pass for an empty cell."""
    for sheet in (shown, typed):
        sheet.reset_dimensions()  # Some programs record the wrong size.
    return [
        [
            "#UNCALCULATED!"
            if value is None and cell.data_type == "f"
            else _as_shown(value, cell.number_format)
            for value, cell in zip(values, cells, strict=True)
        ]
        for values, cells in zip(shown.values, typed.rows, strict=True)
    ]


def _as_shown(value: Any, format: str | None) -> Any:
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return "#DATE!"
    if isinstance(value, int | float) and "%" in (format or ""):
        return f"{value * 100:.15g}%"
    return float(f"{value:.15g}") if isinstance(value, float) else value  # A spreadsheet shows 15 digits.


def _parquet(path: Path) -> Rows:
    import pyarrow.parquet

    try:
        with path.open("rb") as file:
            batches = pyarrow.parquet.ParquetFile(file).iter_batches(1024)
            yield from enumerate((row for batch in batches for row in batch.to_pylist()), 1)
    except pyarrow.ArrowException as error:
        raise TwoheadsError(f"Cannot read {path} as Parquet: {error}") from error


def _known(cells: Iterable[Any]) -> int:
    return len(_KNOWN & {column_name(cell) for cell in cells})


def _likeness(cells: Sequence[Any]) -> tuple[int, int]:
    """How much a row looks like a header: by the names that we know, and then by its width.

    A title such as `Questions` is a known name too, but stands alone.
    """
    known, width = _known(cells), sum(bool(as_text(cell)) for cell in cells)
    return known, min(width, 2) if known else width


def _under_header(records: Iterable[Sequence[Any]], ragged: bool = False) -> Rows:
    """A sheet's rows may be `ragged`. In a text file, that shows a separator gone astray."""
    grid = list(islice(rest := iter(records), HEADER_WITHIN))
    top = max(range(len(grid)), key=lambda n: _likeness(grid[n]), default=0)
    header = [as_text(cell) for cell in grid[top]] if grid else []
    names = Counter(column_name(name) for name in header if name)
    if twice := [name for name, times in names.items() if times > 1]:
        raise BadRow(top + 1, f"two columns are called `{twice[0]}`. Rename one.")
    needed = max((n for n, name in enumerate(header, 1) if name), default=0)
    for number, cells in enumerate(chain(grid[top + 1 :], rest), top + 2):
        texts = [as_text(cell) for cell in cells]
        if not any(texts) or texts[:needed] == header[:needed]:
            continue
        if not ragged and (len(cells) < needed or any(texts[len(header) :])):
            raise BadRow(
                number,
                f"it has {len(cells)} cells, and the header {needed}. "
                "Put quotes around a cell that holds a separator or a line break.",
            )
        yield number, {name: cell for name, cell in zip_longest(header, cells) if name}


READERS: dict[str, Callable[[Path], Rows]] = {
    ".jsonl": _json,
    ".json": _json,
    ".csv": _delimited,
    ".tsv": _delimited,
    ".xlsx": _workbook,
    ".parquet": _parquet,
}

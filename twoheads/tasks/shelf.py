"""A list that keeps all but its start in a temporary file, so that a large problem set takes no memory."""

import os
import pickle
import tempfile
import weakref
from array import array
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import IO, overload

from twoheads.errors import InfrastructureError

IN_MEMORY = 1024


class Shelf[T](Sequence[T]):
    """What it `spills` to disk comes back as a copy, so that is for plain data, not for a user's objects."""

    def __init__(self, values: Iterable[T] = (), *, spills: bool) -> None:
        self.spills = spills
        self._held: dict[int, T] = {}
        self._ends = array("Q", [0])
        for value in values:
            self.append(value)

    def append(self, value: T) -> None:
        data = _packed(value) if self.spills and len(self) >= IN_MEMORY else b""
        if data:
            self._store(data)
        else:
            self._held[len(self)] = value
        self._ends.append(self._ends[-1] + len(data))

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __iter__(self) -> Iterator[T]:
        return map(self._take, range(len(self)))

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        places = range(len(self))[index]
        return self._take(places) if isinstance(places, int) else [*map(self._take, places)]

    def _take(self, place: int) -> T:
        if place in self._held:
            return self._held[place]
        start, end = self._ends[place : place + 2]
        value: T = pickle.loads(os.pread(self._file.fileno(), end - start, start))
        return value

    def _store(self, data: bytes) -> None:
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            raise InfrastructureError(
                f"Cannot keep the problems in a temporary file: {error.strerror}. Set TMPDIR to another disk."
            ) from error

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file


def _packed(value: object) -> bytes:
    try:
        return pickle.dumps(value)
    except RecursionError:
        return b""  # It stays in memory.

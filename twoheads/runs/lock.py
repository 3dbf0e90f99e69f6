"""One process at a time writes a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from twoheads.errors import TwoheadsError


@contextmanager
def locked(folder: Path, holder: str, option: str = "--out") -> Iterator[None]:
    """Make the folder if it is missing, and hold it. `holder` is what a message calls whoever else does."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(folder / ".lock", blocking=False).acquire()
    except filelock.Timeout:
        raise TwoheadsError(
            f"Another {holder} is writing {folder}. Wait for it, or choose another {option}."
        ) from None
    except OSError as error:
        raise TwoheadsError(
            f"Cannot write to {folder}: {error.strerror}. Choose another {option}."
        ) from error
    with lock:
        yield

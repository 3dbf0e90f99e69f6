"""Fit the process for thousands of calls in flight."""

import gc
import resource
from collections.abc import Iterator
from contextlib import contextmanager, suppress

YOUNG_OBJECTS = 500_000  # More than 2,048 calls in flight hold.


@contextmanager
def headroom() -> Iterator[None]:
    # Each model request in flight holds a socket, and the usual soft limit is 1,024.
    with suppress(ValueError, OSError):
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    # At Python's default, the collector walks every waiting call again and again.
    young, *older = gc.get_threshold()
    gc.set_threshold(young and max(young, YOUNG_OBJECTS), *older)
    try:
        yield
    finally:
        if young < YOUNG_OBJECTS:
            gc.set_threshold(young, *older)

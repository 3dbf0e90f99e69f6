"""Run a command's async body, and end it cleanly on a signal."""

import asyncio
import signal
import sys
from collections.abc import Coroutine
from typing import Any

import uvloop

from twoheads.headroom import headroom


def block[T](
    work: Coroutine[Any, Any, T], stop: asyncio.Event | None = None, farewell: str | None = None
) -> T:
    """SIGINT or SIGTERM cancels the work. If there is a `stop`, the first signal only sets that.

    With a farewell, being cancelled is an interruption. Without one, it is how a service ends.
    """

    async def main() -> T:
        task = asyncio.ensure_future(work)
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(
                number, lambda: stop.set() if stop and not stop.is_set() else task.cancel()
            )
        return await task

    try:
        with headroom():
            return uvloop.run(main())
    except asyncio.CancelledError:
        if farewell:
            print(farewell, file=sys.stderr)
        sys.exit(130 if farewell else 0)

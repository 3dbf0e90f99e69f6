"""Keep up with cancels, so that a fresh delivery needs no look in the log for one."""

from collections.abc import Callable

from twoheads.bus.subjects import Address, select
from twoheads.bus.typed import Bus

REMEMBERED = 10_000


class Cancels:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._seen: dict[Address, None] = {}

    async def follow(self, after: int, abort: Callable[[Address], None]) -> None:
        async for _, cancel, _ in self._bus.follow(select(kind="cancel"), after):
            self._seen[cancel] = None
            if len(self._seen) > REMEMBERED:
                del self._seen[next(iter(self._seen))]
            abort(cancel)

    async def cover(self, at: Address, fresh: bool) -> bool:
        """Whether that attempt at a problem is cancelled. A cancel still on its way goes to `abort`."""
        cancel = at.to("cancel")
        return (not fresh and await self._bus.has(cancel)) or cancel in self._seen

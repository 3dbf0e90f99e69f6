"""Open the models that a worker's settings name."""

import logging
import sys
from collections.abc import Collection
from importlib.util import find_spec
from typing import NamedTuple

import anyio
import anyio.to_thread

from twoheads.errors import TwoheadsError
from twoheads.inference.access import Access, Key
from twoheads.inference.model import Model
from twoheads.settings import DEFAULT_MODEL, Staff

logger = logging.getLogger(__name__)


class Source(NamedTuple):
    """Where a role's model comes from. Roles with the same source share one model."""

    model: str | None
    urls: tuple[str, ...]
    key: Key = Key()


def source_of(staff: Staff, role: str) -> Source:
    own = tuple(staff.role_url.get(role, "").replace(",", " ").split())
    elsewhere = not set(own) <= set(staff.base_url)
    # The default key and model name belong to the default servers, and go to no others.
    model = staff.role_model.get(role) or (None if elsewhere else staff.model)
    key = Key()
    if role in staff.role_key or elsewhere:
        key = Key(staff.role_key.get(role), f"Name a variable that holds one: --role-key {role}=VARIABLE.")
        if key.variable and not key.read():
            # The name is not repeated, as it may be the key itself.
            raise TwoheadsError(
                f"--role-key {role}= takes the name of a variable that is set, and holds the key."
            )
    return Source(model, own or staff.base_url, key)


def expect_known_roles(staff: Staff, known: Collection[str]) -> None:
    for role in (*staff.role_model, *staff.role_url, *staff.role_key):
        if role not in known:
            raise TwoheadsError(
                f"A --role-model, --role-url or --role-key names no role. Use {', '.join(known)}."
            )


async def open_model(staff: Staff, patience: float, source: Source | None = None) -> Model:
    model, urls, key = source or Source(staff.model, staff.base_url)
    if urls:
        from twoheads.inference.pool import Pool

        pool = Pool([Access(url, key) for url in dict.fromkeys(urls)], staff, patience)
        try:
            await pool.open(model)
        except BaseException:
            with anyio.CancelScope(shield=True):
                await pool.close()
            raise
        return pool
    if not (find_spec("torch") and find_spec("transformers")):
        raise TwoheadsError(
            "Running a model in-process needs the `local` extra: in a checkout, pip install '.[local]'. "
            "Or name a server with --base-url."
        )
    if sys.stderr.isatty():
        logger.info("Loading %s.", model or DEFAULT_MODEL)
    from twoheads.inference.engine import Engine

    return await anyio.to_thread.run_sync(Engine, model or DEFAULT_MODEL, abandon_on_cancel=True)

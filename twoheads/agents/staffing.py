"""Set a worker up from its settings."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

import anyio

from twoheads.agents import roles
from twoheads.agents.call import Desk
from twoheads.agents.templates import Templates
from twoheads.agents.worker import Worker
from twoheads.bus.typed import Bus
from twoheads.inference.loading import Source, expect_known_roles, open_model, source_of
from twoheads.inference.model import Model
from twoheads.settings import Service, Staff
from twoheads.tasks.catalogue import Catalogue


@asynccontextmanager
async def staffed(
    bus: Bus, names: Iterable[str], staff: Staff, service: Service, tasks: Catalogue
) -> AsyncIterator[Worker]:
    skills, templates = roles.find([*names, *staff.role], roles.seats(staff)), Templates(staff.prompts)
    if "all" in names:
        expect_known_roles(staff, skills)
    if not staff.role:
        templates.warn_of_strays()
    models: dict[Source, Model] = {}
    try:
        desks = {}
        for role in skills:
            if (source := source_of(staff, role)) not in models:
                models[source] = await open_model(staff, service.patience, source)
            model = models[source]
            desks[role] = Desk(
                model, templates, tasks, staff.max_reply or model.max_reply, staff.context_window
            )
        yield Worker(bus, skills, desks, staff.in_flight)
    finally:
        with anyio.CancelScope(shield=True):
            for model in models.values():
                await model.close()

"""Roles by name. A role is the handlers whose requests name it."""

import inspect
import re
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, NamedTuple, get_type_hints

from twoheads import plugins
from twoheads.agents import ceo, critic, evaluator, executor, node, recruiter, screening, solver
from twoheads.agents.call import Call
from twoheads.bus.messages import Request
from twoheads.bus.subjects import token
from twoheads.errors import TwoheadsError
from twoheads.settings import Staff

Handler = Callable[[Any, Call], Awaitable[Any]]
"""`async def handler(request: SomeRequest, call: Call)`. The annotation says what it answers."""

BUILT_IN: tuple[Handler, ...] = (
    ceo.decide,
    recruiter.recruit,
    solver.solve,
    critic.review,
    *executor.HANDLERS,
    evaluator.evaluate,
    *node.HANDLERS,
    *screening.HANDLERS,
)

_SEAT = re.compile(r"(\w+)-\w+", re.ASCII)


class Skill(NamedTuple):
    request: type[Request[Any]]
    handler: Handler


Roles = dict[str, dict[str, Skill]]
"""Skills by role, and then by the kind of request."""


def skill_of(handler: Handler) -> Skill:
    first = (
        next(iter(inspect.signature(handler).parameters), "") if inspect.iscoroutinefunction(handler) else ""
    )
    request = get_type_hints(handler).get(first) if first else None
    if not (isinstance(request, type) and issubclass(request, Request) and hasattr(request, "role")):
        raise TwoheadsError(
            f"{handler!r} must be an async function whose first argument is a twoheads.Request."
        )
    if token(request.role) != request.role:
        raise TwoheadsError(f"Name the role of {request.__name__} with letters, digits and `_` only.")
    return Skill(request, handler)


_BUILT_IN_SKILLS = tuple(map(skill_of, BUILT_IN))


def seats(staff: Staff) -> list[str]:
    """The seats that these settings name. A seat, such as `solver-b`, is a role on another model."""
    named = dict.fromkeys([*staff.role_model, *staff.role_url, *staff.role_key])
    return [name for name in named if _SEAT.fullmatch(name)]


def find(names: Iterable[str], seats: Iterable[str] = ()) -> Roles:
    """Takes built-in roles, seats, the user's `module:function`, and `all`, which includes `seats`."""
    built_in: Roles = {}
    for skill in _BUILT_IN_SKILLS:
        _add(built_in, skill)
    roles: Roles = {}
    plain: list[str] = []
    for name in names:
        if ":" in name:
            _add(roles, skill_of(plugins.load(name)))
        else:
            plain += [*built_in, *seats] if name == "all" else [name]
    known = {role: built_in.get(role, {}) | roles.get(role, {}) for role in built_in | roles}
    for name in plain:
        seat = None if name in known else _SEAT.fullmatch(name)
        if (role := seat[1] if seat else name) not in known:
            raise TwoheadsError(
                f"No role `{name}`. Use {', '.join(built_in)}, all, a seat like solver-b, or module:function."
            )
        roles[name] = known[role]
    return roles


def _add(roles: Roles, skill: Skill) -> None:
    roles.setdefault(skill.request.role, {})[skill.request.__name__] = skill

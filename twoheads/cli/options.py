"""Command-line options, made from the settings."""

from collections.abc import Callable
from difflib import get_close_matches
from functools import partial
from typing import Any, get_args, get_origin

import click
import msgspec
from msgspec import Struct

from twoheads.cli.sections import Setting
from twoheads.errors import TwoheadsError
from twoheads.settings import Method, Pace, Service, Staff
from twoheads.sources import CONFIG_FILE, configured, public, resolve

HEADINGS: dict[type[Struct], str] = {
    Method: "Method",
    Pace: "Pace",
    Staff: "Models",
    Service: "Bus, waiting and metrics",
}

_declared = {"shop"}  # The keys that twoheads.toml may hold. This one is read by the webshop task.


def _resolve(shape: Any, _: click.Context, option: click.Parameter, given: Any) -> Any:
    if unknown := sorted(configured().keys() - _declared):
        near = get_close_matches(unknown[0], _declared, 1, cutoff=0.75)
        way_out = f"Did you mean `{near[0]}`?" if near else "See twoheads run --help."
        raise TwoheadsError(f"{CONFIG_FILE}: there is no option `{unknown[0]}`. {way_out}")
    return resolve(str(option.name), given, shape)


def settings[F: Callable[..., Any]](
    *groups: type[Struct], only: tuple[str, ...] = (), **helps: str | None
) -> Callable[[F], F]:
    """Give a command an option for each field of these groups. They arrive as loose values, for `pick`.

    A keyword replaces the help of a field that means something else to this command. None hides it.
    """

    def decorate(command: F) -> F:
        fields = [(group, field) for group in groups for field in msgspec.structs.fields(group)]
        for group, field in reversed(fields):
            if only and field.name not in only:
                continue
            kind, *_, about = get_args(field.type)
            shape, plain = get_origin(kind), field.default not in (None, (), False, msgspec.NODEFAULT)
            _declared.add(name := public(field.name))
            default = f"{field.default:g}" if isinstance(field.default, float) else field.default
            text = helps.get(field.name, about.description + (f"  [default: {default}]" if plain else ""))
            command = click.option(
                f"--{name.replace('_', '-')}",
                field.name,
                cls=Setting,
                heading=HEADINGS.get(group),
                multiple=shape in (tuple, dict),
                is_flag=kind is bool or None,
                default=() if shape in (tuple, dict) else None,
                metavar=about.title or ("KEY=VALUE" if shape is dict else "N"),
                help=text,
                hidden=text is None,
                callback=partial(_resolve, shape),
            )(command)
        return command

    return decorate

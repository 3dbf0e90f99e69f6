"""The runs of a sweep: each file, at each combination of values, with each seed."""

from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from twoheads.errors import TwoheadsError
from twoheads.runs.session import Config
from twoheads.settings import Staff
from twoheads.tasks.catalogue import Catalogue
from twoheads.tasks.files import load

# These are options of `run`. Any other key is the strategy's, as in --set.
OWN_KEYS = ("strategy", "budget", "effort", "task", "model", "max_reply", "prompts")


class Planned(NamedTuple):
    file: str
    folder: Path
    settings: dict[str, Any]


def plan(
    files: Sequence[str], out: Path, vary: Sequence[str], seeds: int, settings: Mapping[str, Any]
) -> list[Planned]:
    """Checks every file and combination, so that a mistake shows before the first run and not the last.

    Seeds change slowest, so that a sweep that is stopped early has covered every combination.
    """
    axes = _axes(vary)
    sets = {file: Path(file).stem for file in files}
    if len(set(sets.values())) < len(sets):
        sets = {file: quote(file, safe="") for file in files}
    points, checked = [], set()
    for file, values in product(sets, product(*axes.values())):
        chosen = dict(zip(axes, values, strict=True))
        options = {key: value for key, value in chosen.items() if key not in OWN_KEYS}
        own = {**settings, **{key: chosen[key] for key in chosen.keys() - options}}
        own["options"] = {**settings.get("options", {}), **options}
        method, _, service = Config.of(own)
        if service.bus and (fixed := sorted(chosen.keys() & Staff.__struct_fields__)):
            raise TwoheadsError(f"With --bus, the workers set {fixed[0]}. To vary it, leave --bus out.")
        if (file, method.task) not in checked:
            load(file, Catalogue(), method.task, method.seed)
            checked.add((file, method.task))
        name = ",".join(f"{key}={value}" for key, value in chosen.items()) or method.strategy
        points.append((file, out / sets[file] / quote(name, safe="=,"), own, method.seed))
    return [
        Planned(file, folder / f"seed{first + n}", {**own, "seed": first + n})
        for n in range(seeds)
        for file, folder, own, first in points
    ]


def _axes(vary: Sequence[str]) -> dict[str, list[str]]:
    axes: dict[str, list[str]] = {}
    for given in vary:
        key, _, values = given.partition("=")
        key, listed = key.strip().replace("-", "_"), [value.strip() for value in values.split(",")]
        if key == "seed" or not key or not all(listed):
            raise TwoheadsError(f"Write `--vary {given}` as KEY=A,B,C. For seeds there is --seeds N.")
        axes[key] = list(dict.fromkeys([*axes.get(key, ()), *listed]))
    return axes

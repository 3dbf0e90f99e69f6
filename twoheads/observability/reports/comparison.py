"""Group runs that differ only by seed, measure each group, and pair the groups that share problems."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from msgspec import Struct

from twoheads.observability.reports.intervals import Estimate, difference, proportion, sign_test
from twoheads.observability.reports.records import Record, Tally, find_runs, read_records, tally_roles

Metric = Literal["accuracy", "score"]


class Latency(Struct, frozen=True):
    median: float
    p95: float


class Role(Struct, frozen=True):
    """Tokens are totals. `cut_off` is a share of model calls, and the other shares are of requests."""

    requests: int
    calls: int
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int | None
    seconds: Latency | None
    cut_off: float
    repaired: float
    unparsed: float
    failed: float


class Setting(Struct, frozen=True, kw_only=True):
    """One run, or the runs that repeat it with other seeds. Counts are over all of them."""

    name: str
    folders: list[str]
    source: str
    settings: dict[str, Any]
    problems: int
    ended: int
    graded: int
    statuses: dict[str, int]
    accuracy: Estimate | None
    score: Estimate | None
    tokens: float | None  # For a problem that had its chance, on average.
    lost_tokens: int
    seconds: Latency | None
    roles: dict[str, Role]


class Pair(Struct, frozen=True, kw_only=True):
    """`name` less `baseline`, over the problems that were graded in both."""

    name: str
    baseline: str
    problems: int
    difference: Estimate
    wins: int
    losses: int
    p: float


class Report(Struct, frozen=True):
    metric: Metric
    settings: list[Setting]
    pairs: list[Pair]


def compare(folders: Iterable[Path], metric: Metric = "accuracy") -> Report:
    """Each setting is paired with the first one that shares problems with it."""
    groups: list[list[Record]] = []
    for record in chain.from_iterable(map(read_records, find_runs(folders))):
        if repeats := next((group for group in groups if _repeats(group, record)), None):
            repeats.append(record)
        else:
            groups.append([record])
    names, scores = _names(groups), [_scores(group, metric) for group in groups]
    pairs = []
    for n, own in enumerate(scores):
        first = next((m for m in range(n) if scores[m].keys() & own), None)
        if first is not None:
            gains = [own[key] - score for key, score in scores[first].items() if key in own]
            pairs.append(_pair(names[n], names[first], gains))
    return Report(metric, list(map(_measure, names, groups, strict=True)), pairs)


def _repeats(group: list[Record], record: Record) -> bool:
    first = group[0]
    return (
        first.settings | {"seed": 0} == record.settings | {"seed": 0}
        and all(first.staff[role] == record.staff[role] for role in first.staff.keys() & record.staff)
        and (first.source, first.problems) == (record.source, record.problems)
        and bool(first.results.keys() & record.results)
        and all(other.settings.get("seed") != record.settings.get("seed") for other in group)
    )


def _names(groups: list[list[Record]]) -> list[str]:
    """Folders, less what all their paths share. A sweep's `seed0`, `seed1`, ... go by their parent."""
    runs = [[record.folder.resolve() for record in group] for group in groups]
    parents = Counter(parent for folders in runs for parent in {folder.parent for folder in folders})
    homes = [
        first.parent
        if first.name.startswith("seed")
        and parents[first.parent] == 1
        and all(f.parent == first.parent for f in rest)
        else first
        for first, *rest in runs
    ]
    root = os.path.commonpath([home.parent for home in homes])
    return [str(home.relative_to(root) / group[0].served) for home, group in zip(homes, groups, strict=True)]


def _scores(group: list[Record], metric: Metric) -> dict[tuple[str, int], float]:
    """Each problem's mean over the repeats that graded it."""
    scores = defaultdict(list)
    for record in group:
        for key, result in record.results.items():
            if (score := result.correct if metric == "accuracy" else result.score) is not None:
                scores[key].append(score)
    return {key: fmean(each) for key, each in scores.items()}


def _estimate(group: list[Record], metric: Metric) -> Estimate | None:
    scores = list(_scores(group, metric).values())
    return proportion(scores) if scores else None


def _measure(name: str, group: list[Record]) -> Setting:
    results = [result for record in group for result in record.results.values()]
    whole = [result for result in results if result.final]
    return Setting(
        name=name,
        folders=[str(record.folder) for record in group],
        source=group[0].source,
        settings=group[0].settings,
        problems=sum(record.problems for record in group),
        ended=len(results),
        graded=sum(result.correct is not None for result in results),
        statuses=dict(Counter(result.status for result in results)),
        accuracy=_estimate(group, "accuracy"),
        score=_estimate(group, "score"),
        tokens=fmean(result.tokens for result in whole) if whole else None,
        lost_tokens=sum(result.lost_tokens for result in results),
        seconds=_latency([result.seconds for result in whole]),
        roles={role: _role(tally) for role, tally in tally_roles(group).items()},
    )


def _role(tally: Tally) -> Role:
    return Role(
        tally.requests,
        tally.calls,
        tally.prompt,
        tally.completion,
        tally.cached,
        _latency(tally.seconds),
        tally.cut_off / max(tally.calls, 1),
        *(count / max(tally.requests, 1) for count in (tally.repaired, tally.unparsed, tally.failed)),
    )


def _latency(seconds: Sequence[float]) -> Latency | None:
    ordered = sorted(seconds)
    return Latency(*(ordered[-(-len(ordered) * rank // 100) - 1] for rank in (50, 95))) if ordered else None


def _pair(name: str, baseline: str, gains: list[float]) -> Pair:
    wins, losses = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
    return Pair(
        name=name,
        baseline=baseline,
        problems=len(gains),
        difference=difference(gains),
        wins=wins,
        losses=losses,
        p=sign_test(wins, losses),
    )

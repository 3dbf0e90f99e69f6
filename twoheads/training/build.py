"""The council paper's Algorithm 1: screen a pool, hold the council, and keep the good traces."""

from bisect import bisect_left, insort
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from twoheads.bus.history import History
from twoheads.bus.messages import Result
from twoheads.bus.subjects import Address, token
from twoheads.errors import TwoheadsError
from twoheads.runs.batch import Batch
from twoheads.runs.session import Config, open_session
from twoheads.runs.submitter import Watcher
from twoheads.runs.summary import Summary
from twoheads.settings import Pace, pick
from twoheads.tasks.catalogue import Catalogue
from twoheads.tasks.files import load
from twoheads.tasks.shelf import Shelf
from twoheads.tasks.task import Item
from twoheads.training.card import Card
from twoheads.training.export import write
from twoheads.training.filters import Fate, judge
from twoheads.training.overlap import Overlap
from twoheads.training.settings import Filters, Goal
from twoheads.training.traces import read_trace

ROWS_FILE = "dataset.jsonl"
SLACK = 10  # A tenth more than the size may be run, so that the last traces do not come one by one.


class Quota(Watcher):
    """Admits questions until the first `size` good traces, in the pool's order, are certain."""

    history: History

    def __init__(self, items: Sequence[Item], size: int, filters: Filters, watcher: Watcher) -> None:
        self._places = {item.problem.id: place for place, item in enumerate(items)}
        self._size, self._filters, self._watcher = size, filters, watcher
        self._kept: list[int] = []

    def demand(self, item: Item) -> int:
        missing = self._size - bisect_left(self._kept, self._places[item.problem.id])
        return missing + self._size // SLACK if missing > 0 else 0

    def started(self, total: int) -> None:
        self._watcher.started(total)

    def logged(self, at: Address, data: bytes) -> None:
        self._watcher.logged(at, data)

    def ended(self, result: Result) -> None:
        if judge(read_trace(self.history, token(result.id)), self._filters) == Fate.KEPT:
            insort(self._kept, self._places[result.id])
        self._watcher.ended(result)


async def build(pool: Path, out: Path, watcher: Watcher, **settings: Any) -> tuple[Summary, Card]:
    """Run the pipeline in the folder `out`. The same call again resumes."""
    goal, filters, pace = pick(settings, Goal), pick(settings, Filters), pick(settings, Pace)
    config, tasks = Config.of({**settings, "strategy": "m500"}), Catalogue()
    pooled = load(pool, tasks, config.method.task, config.method.seed)
    taboo = Overlap((q for file in goal.exclude for q in _questions(file, tasks)), goal.overlap_words)
    items = Shelf((item for item in pooled if item.problem.question not in taboo), spills=pooled.spills)
    _expect_hope(pool, items, filters, config)

    quota = Quota(items, goal.size, filters, watcher)
    async with open_session(out, pool.name, items, config, tasks, quota) as session:
        quota.history = history = session.submitter.history
        summary = await Batch(session, items, pace, quota.demand).run()
        card = Card(filters, figure=True)
        options = ", ".join(f"{key} {value}" for key, value in config.method.options.items())
        card.sources.append(f"{pool.name}, {len(pooled)} questions, run {session.submitter.run}: {options}")
        card.fates[Fate.OVERLAP] += len(pooled) - len(items)
        traces = (read_trace(history, token(item.problem.id)) for item in islice(items, pace.limit))
        return summary, write(((1, trace) for trace in traces if trace), out / ROWS_FILE, card, goal.size)


def _questions(source: str, tasks: Catalogue) -> list[str]:
    """An evaluation set is read as a run would read it, so that any file or set that can be run will do."""
    return [item.problem.question for item in load(source, tasks)]


def _expect_hope(pool: Path, items: Sequence[Item], filters: Filters, config: Config) -> None:
    """Refuse, before a token is spent, a build in which no trace could be kept."""
    if not items:
        raise TwoheadsError(f"Every question of {pool} overlaps an --exclude file. Use another pool.")
    if items[0].problem.interactive:
        raise TwoheadsError(
            f"The council cannot act in {items[0].problem.task}. Run the tree, and use dataset export."
        )
    if filters.min_score and not any(i.gold or i.hidden or i.problem.checked for i in items):
        raise TwoheadsError(
            f"{pool} has no answers to check traces against. Add them, or give --min-score 0."
        )
    ceiling, wanted = config.staff.max_reply, config.method.options["min_tokens"]
    if ceiling and ceiling < wanted:
        raise TwoheadsError(
            f"The screen wants answers of {wanted} tokens, and --max-reply is {ceiling}. "
            "Raise that, or --set min_tokens lower."
        )

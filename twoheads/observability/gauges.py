"""Metrics that are read off the process when it is scraped, and so cost nothing in between."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from twoheads.agents.worker import Worker
from twoheads.bus.subjects import ORCHESTRATOR
from twoheads.inference.pool import Pool
from twoheads.inference.refusals import Cause
from twoheads.observability.tap import Tap

OPEN_LABELS = ("role", "strategy", "model")
MAX_VALUES, MAX_LENGTH = 32, 100

Samples = Counter[tuple[str, ...]]


class Names:
    """Roles, strategies and models are named by users and in messages, so each label takes only so many."""

    def __init__(self) -> None:
        self._known: defaultdict[str, set[str]] = defaultdict(set)

    def bounded(self, label: str, value: str) -> str:
        if label not in OPEN_LABELS:
            return value
        known, value = self._known[label], value[:MAX_LENGTH]
        if len(known) < MAX_VALUES:
            known.add(value)
        return value if value in known else "other"


def pools(workers: Sequence[Worker]) -> list[Pool]:
    """The workers' pools of model servers, each once. The embedded engine is none."""
    models = {id(desk.model): desk.model for worker in workers for desk in worker.desks.values()}
    return [model for model in models.values() if isinstance(model, Pool)]


class Gauges(Collector):
    def __init__(self, tap: Tap, workers: Sequence[Worker], names: Names) -> None:
        self._tap, self._workers, self._names = tap, workers, names

    def collect(self) -> Iterator[Metric]:
        yield from self._queues()
        yield from self._pools()
        if tracer := self._tap.tracer:
            about = "Traces that the collector did not take."
            yield self._family("dropped_traces_total", about, (), [((), tracer.dropped)])

    def _queues(self) -> Iterator[Metric]:
        tap = self._tap
        queues = [((name,), 1) for name in tap.stops]
        yield self._family("consumers", "Queues that this process serves.", ("role",), queues)
        busy = [((name,), tap.in_hand[name]) for name in tap.stops if name != ORCHESTRATOR]
        yield self._family("calls_in_hand", "Calls that this worker is working on.", ("role",), busy)
        again = [((name,), tap.redeliveries[name]) for name in tap.stops]
        yield self._family("redeliveries_total", "Messages taken over from a dead process.", ("role",), again)
        if ORCHESTRATOR in tap.stops:
            yield self._family("problems_in_hand", "Problems being played.", (), [((), len(tap.jobs))])
            waiting = [role for held in tap.jobs.values() for role in held.unanswered.values()]
            unanswered = [((role,), 1) for role in waiting] + [((role,), 0) for role in tap.asked]
            yield self._family("calls_open", "Calls asked and not yet answered.", ("role",), unanswered)

    def _pools(self) -> Iterator[Metric]:
        found = pools(self._workers)
        # A replica goes by its place in --base-url, since an endpoint is never reported.
        replicas = [((pool.name, str(n)), each) for pool in found for n, each in enumerate(pool.replicas)]
        for name, field, about in (
            ("replica_up", "healthy", "Whether this worker sends requests to the replica."),
            ("replica_in_flight", "in_flight", "Requests that the replica has from this worker."),
            ("replica_limit", "limit", "The cap on those, which falls when the replica pushes back."),
        ):
            samples = [(labels, getattr(replica, field)) for labels, replica in replicas]
            yield self._family(name, about, ("model", "replica"), samples)
        waiting = [((pool.name,), pool.waiting) for pool in found]
        yield self._family("pool_waiting", "Requests held back by a cap or an outage.", ("model",), waiting)
        retries = [((pool.name, cause), pool.retries[cause]) for pool in found for cause in get_args(Cause)]
        yield self._family("retries_total", "Model requests sent again.", ("model", "cause"), retries)

    def _family(
        self, name: str, about: str, labels: Sequence[str], samples: Sequence[tuple[Sequence[str], int]]
    ) -> Metric:
        """Samples whose labels come to the same are added up."""
        kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
        family, sums = kind(f"twoheads_{name}", about, labels=labels), Samples()
        for values, amount in samples:
            sums[tuple(map(self._names.bounded, labels, values, strict=True))] += amount
        for values, amount in sums.items():
            family.add_metric(values, amount)
        return family

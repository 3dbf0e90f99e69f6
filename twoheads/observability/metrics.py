"""Prometheus metrics. A message is counted by the process that was first to write it, so only once."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, get_args

import msgspec
from msgspec import Struct
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.metrics import MetricWrapperBase

from twoheads.agents.worker import Worker
from twoheads.bus.messages import Failure, Job, Note, Outcome, Reply, Result
from twoheads.bus.requests import Critique, Decision, Evaluation
from twoheads.bus.steps import Search
from twoheads.bus.subjects import ORCHESTRATOR, Address
from twoheads.bus.typed import UNREADABLE
from twoheads.observability.gauges import Gauges, Names
from twoheads.observability.tap import Tap
from twoheads.orchestrator.ballots import Tally
from twoheads.orchestrator.council import CAPS, Discussion, Plan
from twoheads.orchestrator.strategies import BUILT_IN

SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320, 640, 1280, 3600)
TOKENS = tuple(2**power for power in range(8, 22))
SIZES = (1, 2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 48, 64, 128)
ENDINGS = ("ok", *get_args(Failure.__annotations__["kind"]))

# By kind of request: its result, the flag in that, and the names for true and for false.
VERDICTS: dict[str, tuple[type[Struct], str, str, str]] = {
    "Decide": (Decision, "stop", "stop", "continue"),
    "Review": (Critique, "agrees", "agree", "disagree"),
    "Evaluate": (Evaluation, "correct", "pass", "fail"),
}


class Metrics:
    def __init__(self, tap: Tap, workers: Sequence[Worker]) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry, self.workers = CollectorRegistry(), workers
        self._tap, self._names = tap, Names()
        ProcessCollector(registry=self.registry)
        self.registry.register(Gauges(tap, workers, self._names))
        counter, histogram = self._counter, self._histogram

        self._tokens = counter("tokens", "Tokens in logged replies.", "role", "model", "strategy", "kind")
        self._lost = counter("lost_tokens", "The most that crashed or timed-out requests cost.", "role")
        self._allowance = counter("allowance_tokens", "Calls' allowances: granted and used.", "role", "kind")
        self._calls = counter("calls", "Calls to a role, by how they ended.", "role", "outcome")
        self._repairs = counter("repairs", "Model requests made because a reply could not be used.", "role")
        self._verdicts = counter("verdicts", "What CEO, critics and evaluator decided.", "role", "verdict")
        self._wait = histogram("queue_wait_seconds", "From asking until a worker starts.", SECONDS, "role")
        self._work = histogram("call_seconds", "From a worker's start to its reply.", SECONDS, "role")
        self._latency = histogram("model_seconds", "One model request, with its retries.", SECONDS, "model")

        self._problems = counter("problems", "Problems that ended.", "strategy", "status")
        self._budget = counter("budget_tokens", "Problems' budgets: granted and used.", "strategy", "kind")
        self._cost = histogram("problem_tokens", "Tokens of one problem.", TOKENS, "strategy")
        self._duration = histogram("problem_seconds", "From submission to outcome.", SECONDS, "strategy")
        self._discussions = counter("discussions", "Discussions between solver and critics.", "consensus")
        self._revisions = histogram("revisions", "Revisions in one discussion.", (0, *SIZES[:7]))
        self._team = histogram("team_size", "Experts granted to one round.", SIZES[:11])
        self._cap = histogram("expert_cap_tokens", "The token cap granted to a round's experts.", CAPS)
        self._tree = histogram("tree_nodes", "Nodes in one search.", SIZES, "passed")
        self._votes = histogram("vote_samples", "Samples in one vote, by why it stopped.", SIZES, "stop")
        self._graded = counter("graded", "The submitter's verdicts.", "correct")

    def count(self, at: Address, message: Struct) -> None:
        # A user's own request or note may share a name with one of ours, and nothing else.
        with suppress(*UNREADABLE):
            if isinstance(message, Reply):
                self._reply(message)
            elif isinstance(message, Note):
                self._note(message)
            elif isinstance(message, Outcome):
                self._outcome(at, message)
            elif isinstance(message, Result) and message.correct is not None:
                self._graded(_flag(message.correct)).inc()

    def prime(self) -> None:
        """Start at zero the series that alerts watch: `increase` is blind to one that is born at 1."""
        for role in (role for worker in self.workers for role in worker.roles):
            self._lost(role)
            self._repairs(role)
            for ending in ENDINGS:
                self._calls(role, ending)
        if ORCHESTRATOR in self._tap.stops:
            for strategy in BUILT_IN:
                self._problems(strategy, "failed")

    def _reply(self, reply: Reply) -> None:
        role, used = reply.role, 0
        for attempt in reply.attempts:
            usage, used = attempt.usage, used + attempt.usage.total
            self._latency(attempt.model).observe(attempt.ended - attempt.started)
            for kind in usage.__struct_fields__:
                if (tokens := getattr(usage, kind)) is not None:
                    self._tokens(role, attempt.model, reply.strategy, kind).inc(max(tokens, 0))
        self._calls(role, reply.failure.kind if reply.failure else "ok").inc()
        self._wait(role).observe(max(reply.started - reply.asked, 0))
        self._work(role).observe(reply.ended - reply.started)
        if len(reply.attempts) > 1:
            self._repairs(role).inc(len(reply.attempts) - 1)
        if reply.lost_tokens > 0:
            self._lost(role).inc(reply.lost_tokens)
        if reply.allowance is not None:
            self._allowance(role, "granted").inc(max(reply.allowance, 0))
            self._allowance(role, "used").inc(max(used, 0))
        if reply.kind in VERDICTS:
            result, flag, yes, no = VERDICTS[reply.kind]
            if reply.failure is None:
                decided = getattr(msgspec.json.decode(reply.result, type=result), flag)
                self._verdicts(role, yes if decided else no).inc()
            elif not reply.failure.fatal:
                self._verdicts(role, "abstain").inc()

    def _note(self, note: Note) -> None:
        if note.kind == "Plan":
            plan = msgspec.json.decode(note.body, type=Plan)
            self._team().observe(plan.team)
            self._cap().observe(plan.max_tokens)
        elif note.kind == "Discussion":
            discussion = msgspec.json.decode(note.body, type=Discussion)
            self._discussions(_flag(discussion.consensus)).inc()
            self._revisions().observe(discussion.revisions)
        elif note.kind == "Search":
            search = msgspec.json.decode(note.body, type=Search)
            self._tree(_flag(search.passed)).observe(len(search.ratings))
        elif note.kind == "Tally" and (tally := msgspec.json.decode(note.body, type=Tally)).stop:
            self._votes(tally.stop).observe(tally.drawn)

    def _outcome(self, at: Address, outcome: Outcome) -> None:
        strategy = outcome.strategy
        self._problems(strategy, outcome.status).inc()
        if strategy and (held := self._tap.held(at)):  # A malformed job has no strategy.
            self._duration(strategy).observe(max(outcome.ended - outcome.started, 0))
            self._cost(strategy).observe(used := max(sum(held.tokens.values()), 0))
            if budget := msgspec.json.decode(held.job, type=Job).budget:
                self._budget(strategy, "granted").inc(max(budget, 0))
                self._budget(strategy, "used").inc(used)

    def _counter(self, name: str, about: str, *labels: str) -> Callable[..., Counter]:
        return self._series(Counter(name, about, labels, "twoheads", registry=self.registry), labels)

    def _histogram(
        self, name: str, about: str, buckets: Sequence[float], *labels: str
    ) -> Callable[..., Histogram]:
        metric = Histogram(name, about, labels, "twoheads", registry=self.registry, buckets=buckets)
        return self._series(metric, labels)

    def _series(self, metric: MetricWrapperBase, labels: Sequence[str]) -> Callable[..., Any]:
        """A metric's series by their label values. The cache is several times quicker than `labels`."""

        @lru_cache(maxsize=4096)
        def series(*values: str) -> MetricWrapperBase:
            return metric.labels(*map(self._names.bounded, labels, values, strict=True)) if labels else metric

        return series


def _flag(value: bool) -> str:
    return "true" if value else "false"

"""All that the log holds on one problem, arranged by attempt."""

from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from twoheads.bus.history import KINDS, History
from twoheads.bus.messages import Ask, Job, Note, Reply, Result
from twoheads.bus.sqlite import scan
from twoheads.bus.subjects import Address, parse, select

_DECODERS = {KINDS[kind]: msgspec.json.Decoder(kind) for kind in (Job, Ask, Reply, Note, Result)}


class Exchange(NamedTuple):
    at: Address  # The ask's.
    ask: Ask
    reply: Reply | None

    @property
    def key(self) -> str:
        return f"{self.at.path}.{self.at.attempt}"


@dataclass
class Case:
    jobs: dict[int, Job] = field(default_factory=dict)
    results: dict[int, Result] = field(default_factory=dict)
    events: list[tuple[Address, Ask | Note]] = field(default_factory=list)
    replies: dict[Address, Reply] = field(default_factory=dict)

    @property
    def attempts(self) -> list[int]:
        return sorted(self.jobs.keys() | self.results.keys())

    def exchanges(self) -> list[Exchange]:
        return [self._exchange(at, event) for at, event in self.events if isinstance(event, Ask)]

    def course(self, attempt: int) -> list[Exchange | Note]:
        """An attempt's calls and notes in the order of asking, with the replies that it took over."""
        if attempt not in self.jobs:
            return []
        steps: dict[tuple[str, str], Exchange | Note | None] = {}
        for at, event in self.events:
            if self.jobs[attempt].reuse_from <= at.attempt <= attempt:
                step = event if isinstance(event, Note) else self._exchange(at, event)
                # A call that has to be asked again keeps its place among its siblings.
                steps[at.kind, at.path] = step if at.attempt == attempt or _reusable(step) else None
        return [step for step in steps.values() if step is not None]

    def _exchange(self, at: Address, ask: Ask) -> Exchange:
        return Exchange(at, ask, self.replies.get(at.to("reply", at.path)))


def _reusable(step: Exchange | Note) -> bool:
    if isinstance(step, Note):
        return True
    return step.reply is not None and not (step.reply.failure and step.reply.failure.fatal)


def read_case(history: History, problem: str) -> Case:
    """One range of the subject index, read in one pass because the order across kinds matters here."""
    case = Case()
    for entry in scan(history.db, select(history.run, problem)):
        try:
            at = parse(entry.subject)
            message = _DECODERS[at.kind].decode(entry.data)
        except KeyError, ValueError, msgspec.DecodeError:
            continue
        match message:
            case Job():
                case.jobs[at.attempt] = message
            case Result():
                case.results[at.attempt] = message
            case Reply():
                case.replies[at] = message
            case Ask() | Note():
                case.events.append((at, message))
    return case

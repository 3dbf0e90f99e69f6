"""A problem's trace: the calls that led to its verdict, as an uninterrupted run would have made them."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from string import digits
from typing import NamedTuple

import msgspec

from twoheads.bus.history import History
from twoheads.bus.messages import Job, Note, Reply, Result
from twoheads.bus.screening import Classify, Measure
from twoheads.bus.steps import Search
from twoheads.orchestrator.ballots import Tally

SCREEN = (Classify.__name__, Measure.__name__)


class Trace(NamedTuple):
    question: str
    result: Result
    replies: list[Reply]  # In generation order, without the screen's.
    notes: list[Note]

    def noted[M: msgspec.Struct](self, kind: type[M]) -> list[M]:
        return [
            msgspec.json.decode(note.body, type=kind) for note in self.notes if note.kind == kind.__name__
        ]

    @property
    def path(self) -> list[Reply]:
        """The calls behind the answer. A tree's other branches and a vote's losers are not among them."""
        if searches := self.noted(Search):
            by_path = {reply.path: reply for reply in self.replies}
            return [by_path[path] for path in searches[-1].calls if path in by_path]
        if tallies := self.noted(Tally):
            samples = {_name(reply): reply for reply in self.replies if _name(reply).startswith("sample")}
            won = {name for name, sample in samples.items() if self._gave_the_answer(sample)}
            for votes in tallies[-1].votes:
                backers = {f"sample{number}" for number in votes.samples}
                # A tally shortens a long answer, so the solution is looked for too.
                if votes.answer == self.result.answer or backers & won:
                    won |= backers
            return [reply for reply in self.replies if _name(reply) in won or _name(reply) not in samples]
        return self.replies

    def _gave_the_answer(self, sample: Reply) -> bool:
        return not sample.failure and msgspec.json.decode(sample.result)["text"] == self.result.solution


def _name(reply: Reply) -> str:
    return reply.path.rpartition("/")[2]


def read_trace(history: History, problem: str) -> Trace | None:
    """The latest attempt at a problem, given by its subject token. None if it has no verdict yet."""
    results, jobs = list(history.read(Result, problem)), list(history.read(Job, problem))
    if not results or (jobs and jobs[-1][0].attempt > results[-1][0].attempt):
        return None
    end, result = results[-1]
    if not jobs or not result.final:
        return Trace("", result, [], [])
    job = jobs[-1][1]
    # A call that was asked again keeps its first place, and has its last reply.
    replies = {
        reply.path: reply
        for at, reply in history.read(Reply, problem)
        if job.reuse_from <= at.attempt <= end.attempt and reply.kind not in SCREEN
    }
    notes = [note for at, note in history.read(Note, problem) if at.attempt == end.attempt]
    return Trace(job.problem.question, result, list(_as_asked(replies.values())), notes)


def _as_asked(replies: Iterable[Reply]) -> Iterator[Reply]:
    """Calls that were asked at once, such as critic1 and critic2, reach the log in any order."""
    for _, wave in groupby(replies, lambda reply: reply.path.rstrip(digits)):
        yield from sorted(wave, key=lambda reply: (len(reply.path), reply.path))

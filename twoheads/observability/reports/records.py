"""What a report needs from a run's log, read in one pass for each kind of message."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from twoheads.bus.history import LOG_FILE, open_history
from twoheads.bus.messages import Job, Reply, Result, Setup
from twoheads.errors import TwoheadsError


@dataclass
class Tally:
    """One role's work. A request is one reply in the log, and takes any number of model calls."""

    requests: int = 0
    calls: int = 0
    prompt: int = 0
    completion: int = 0
    cached: int | None = None  # None if no server said.
    cut_off: int = 0  # Calls that hit their cap.
    repaired: int = 0  # Requests that took more than one call.
    unparsed: int = 0  # Requests with no readable reply in the end.
    failed: int = 0
    seconds: list[float] = field(default_factory=list)

    def add(self, reply: Reply) -> None:
        self.requests += 1
        self.repaired += len(reply.attempts) > 1
        self.unparsed += bool(reply.failure and reply.failure.kind == "unreadable")
        self.failed += bool(reply.failure and reply.failure.fatal and reply.failure.kind != "cancelled")
        self.seconds.append(reply.ended - reply.asked)
        for attempt in reply.attempts:
            self.calls += 1
            self.prompt += attempt.usage.prompt
            self.completion += attempt.usage.completion
            self.cut_off += attempt.finish == "length"
            if attempt.usage.cached is not None:
                self.cached = (self.cached or 0) + attempt.usage.cached


class Record(NamedTuple):
    folder: Path
    source: str
    settings: dict[str, Any]
    staff: dict[str, dict[str, Any]]  # Each role's model and the like.
    problems: int  # In the file, whether or not they were run.
    results: dict[tuple[str, int], Result]  # By id and question, since two files may use the same ids.
    served: str = ""  # The strategy, if this is one part of a server's log.


def find_runs(folders: Iterable[Path]) -> list[Path]:
    """A folder that is no run stands for the runs below it, in the order that they were started."""
    runs: dict[Path, Path] = {}
    for folder in folders:
        logs = [folder / LOG_FILE] if (folder / LOG_FILE).is_file() else folder.rglob(LOG_FILE)
        if not (found := sorted((log.parent for log in logs), key=lambda run: (_started(run), run))):
            raise TwoheadsError(f"{folder} is not a run's folder, and holds none: there is no {LOG_FILE}.")
        runs |= {run.resolve(): run for run in found}
    return list(runs.values())


def _started(folder: Path) -> float:
    with open_history(folder) as (_, history):
        return next((job.submitted for _, job in history.read(Job)), float("inf"))


def read_records(folder: Path) -> Iterator[Record]:
    """A run is one record. A server has no file of problems, and is one for each strategy asked for."""
    asked, served = {}, {}
    results: dict[str, dict[tuple[str, int], Result]] = defaultdict(dict)
    with open_history(folder) as (manifest, history):
        for at, job in history.read(Job):
            # Options stand in another order under another seed, so the order of the words is left out.
            asked[at.problem] = hash(tuple(sorted(job.problem.question.split())))
            if not manifest.problems:
                served[at.problem] = job.strategy
        for at, result in history.read(Result):
            results[served.get(at.problem, "")][result.id, asked.get(at.problem, 0)] = result
        staff = {at.path: setup.settings for at, setup in history.read(Setup)}
    for strategy, problems in (Counter(served.values()) or {"": len(manifest.problems)}).items():
        settings = {"strategy": strategy} if strategy else manifest.settings
        yield Record(folder, manifest.source, settings, staff, problems, results[strategy], strategy)


def tally_roles(records: Iterable[Record]) -> dict[str, Tally]:
    """Each role's work over these runs, and last that of `all`."""
    roles: dict[str, Tally] = defaultdict(Tally)
    everyone = Tally()
    for record in records:
        with open_history(record.folder) as (_, history):
            for _, reply in history.read(Reply):
                if record.served in ("", reply.strategy):
                    roles[reply.role].add(reply)
                    everyone.add(reply)
    return {**roles, "all": everyone}

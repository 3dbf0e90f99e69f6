"""Replay finished runs through the filters into a file of rows. No model is asked."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import aclosing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import msgspec

from twoheads.bus.history import LOG_FILE, History, open_history
from twoheads.bus.jetstream import JetStreamLog
from twoheads.bus.messages import Job
from twoheads.bus.sqlite import SqliteLog
from twoheads.bus.subjects import select, token
from twoheads.bus.typed import Bus
from twoheads.errors import InfrastructureError, TwoheadsError
from twoheads.runs.summary import RESULTS_FILE
from twoheads.settings import Service
from twoheads.training.card import Card
from twoheads.training.filters import Fate, judge
from twoheads.training.rows import rows_of
from twoheads.training.settings import Filters
from twoheads.training.traces import Trace, read_trace

Traces = Iterable[tuple[int, Trace | None]]
"""Each trace with the number of its run. None is a problem that has not ended."""


def card_path(out: Path) -> Path:
    return out.with_suffix(".card.md")


def export_folders(folders: Sequence[Path], out: Path, filters: Filters) -> Card:
    card = Card(filters)

    def traces() -> Iterator[tuple[int, Trace | None]]:
        # A run may be named twice, or stand in two folders, of which one has gone further.
        seen: set[tuple[str, str]] = set()
        for number, folder in enumerate(folders, 1):
            with open_history(folder) as (manifest, history):
                card.sources.append(f"{folder.resolve().name}: {manifest.source}, run {manifest.run}")
                started = dict.fromkeys(at.problem for at, _ in history.read(Job))
                for problem in [token(id) for id in manifest.problems] or started:
                    if problem in started and (manifest.run, problem) not in seen:
                        if (trace := read_trace(history, problem)) and trace.result.final:
                            seen.add((manifest.run, problem))
                        yield number, trace

    return write(traces(), out, card)


async def export_stream(service: Service, runs: Sequence[str], out: Path, filters: Filters) -> Card:
    """The stream is read once into a scratch log, since reading it problem by problem takes far longer."""
    card = Card(filters)
    with TemporaryDirectory(prefix="twoheads-") as scratch:
        async with aclosing(SqliteLog(Path(scratch) / LOG_FILE)) as copy:
            async with aclosing(await JetStreamLog.open(service)) as log:
                problems = await _copy(log, copy, [token(run) for run in dict.fromkeys(runs)] or ["*"])
            if missing := [run for run in runs if run not in problems]:
                raise TwoheadsError(
                    f"The bus has no result of run {missing[0]}. A run's name is in its summary.json."
                )
            card.sources += [f"the live stream, run {run}" for run in problems]
            traces = (
                (number, read_trace(History(copy.db, run), problem))
                for number, run in enumerate(problems, 1)
                for problem in problems[run]
            )
            return write(traces, out, card)


async def _copy(log: JetStreamLog, copy: SqliteLog, runs: Sequence[str]) -> dict[str, dict[str, None]]:
    """Copy runs as far as their newest verdict. Returns each one's problems, in the order of submission."""
    problems: dict[str, dict[str, None]] = {}
    for run in runs:
        if not (end := await log.last(select(run, kind="result"))):
            continue
        async for position, at, data in Bus(log).follow(select(run), 0):
            if at.kind != "ask":
                copy.write(at.subject, data)
            if at.kind == "job":
                problems.setdefault(at.run, {})[at.problem] = None
            if position >= end:
                break
    return problems


def write(traces: Traces, out: Path, card: Card, size: int | None = None) -> Card:
    """Write the rows and their card. An earlier file stays as it is unless there are rows to replace it."""
    if out.suffix != ".jsonl" or (out.name == RESULTS_FILE and out.with_name(LOG_FILE).exists()):
        raise TwoheadsError(f"--out {out} has to be a .jsonl file, and not a run's own. Try rows.jsonl.")
    draft = out.with_name(f".{out.name}.{os.getpid()}")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            try:
                _sift(traces, file, card, size)
                file.flush()
                if card.roles:
                    draft.replace(out)
            finally:
                draft.unlink(missing_ok=True)
        if card.roles or not out.exists():
            card_path(out).write_text(card.render(out.name), encoding="utf-8")
    except OSError as error:
        raise InfrastructureError(f"Cannot write {out}: {error.strerror}. Choose another --out.") from error
    if not card.fates:
        raise TwoheadsError("No rows: no problem has been run. Run some first.")
    if not card.roles:
        raise TwoheadsError(f"No rows, since all {card.fates.total()} traces were removed: {card.removed}.")
    return card


def _sift(traces: Traces, file: BinaryIO, card: Card, size: int | None) -> None:
    encoder = msgspec.json.Encoder()
    for run, trace in traces:
        fate = judge(trace, card.filters)
        if trace is None or fate != Fate.KEPT:
            card.count(fate, trace)
        elif card.fates[Fate.KEPT] == size:
            card.count(Fate.SURPLUS, trace)
        else:
            rows, remarks = rows_of(trace, run, card.filters.repairs)
            file.write(encoder.encode_lines(rows))
            card.keep(trace, rows, remarks)

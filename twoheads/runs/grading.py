"""Grade replies that were recorded elsewhere, as a run's own answers are graded."""

import asyncio
from collections.abc import AsyncIterator
from itertools import batched

from msgspec import Struct

from twoheads.errors import TwoheadsError
from twoheads.inference import reasoning
from twoheads.tasks import sandbox
from twoheads.tasks.catalogue import Catalogue
from twoheads.tasks.columns import QUESTION, as_text
from twoheads.tasks.files import Source, rows_of, table_of
from twoheads.tasks.task import Item, Task

AT_ONCE = 32 * sandbox.PARALLEL


class Graded(Struct, frozen=True):
    id: str
    answer: str | None
    gold: str | None
    correct: bool | None
    score: float | None
    reason: str | None


async def grade_replies(replies: Source, task: str | None = None, seed: int = 0) -> AsyncIterator[Graded]:
    """In file order. Rows may share an id, as several replies to one problem do, and need no question."""
    table = table_of(*rows_of(replies), Catalogue(), task, seed)
    work = []
    for id, (number, row) in zip(table.ids(), table.rows, strict=True):
        if "response" not in row:
            raise TwoheadsError(f"{table.source}, row {number}: there is no `response` to grade. Add one.")
        asked = row if row.keys() & {*QUESTION, "text", "concepts"} else {**row, "question": "?"}
        # Code may start with its indentation.
        reply = row["response"] if isinstance(row["response"], str) else as_text(row["response"])
        work.append((table.item(number, asked, id, seed), reply))
    for wave in batched(work, AT_ONCE, strict=False):
        for graded in await asyncio.gather(*(_grade(table.task, *each) for each in wave)):
            yield graded


async def _grade(task: Task, item: Item, reply: str) -> Graded:
    thought, said = reasoning.split(reply)
    answer = task.extract(item.problem, said if thought or not said else reply, guess=True)
    if (grade := await task.grade(item, answer)) is None:
        return Graded(item.problem.id, answer, item.gold, None, None, "There is nothing to grade against.")
    return Graded(item.problem.id, answer, item.gold, grade.correct, grade.score, grade.reason)

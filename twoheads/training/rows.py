"""Training rows: one for each agent call."""

from collections import Counter

from msgspec import Struct

from twoheads.bus.messages import Attempt, Chat, Reply
from twoheads.bus.requests import Review, Solve
from twoheads.bus.steps import Act
from twoheads.training.traces import Trace

# Their repairs ask only for the missing end, the box or the verdict, and the team reads both parts as one.
COMPLETED = (Solve.__name__, Review.__name__)
WORKED = (*COMPLETED, Act.__name__)  # Their replies are meant to show their work.

FAILED, CUT, SKIPPED, REPAIRED = "left out: failed", "left out: cut off", "left out: repaired", "repaired"
BARE = "left out: repaired by a bare answer or verdict (--repairs joined keeps it with its work)"


class Row(Struct, frozen=True, kw_only=True):
    """Nothing in it depends on a clock or on a run's random name, so equal runs give equal files."""

    messages: tuple[Chat, ...]
    question: str
    role: str
    run: int  # Its place among the exported runs, from 1.
    id: str
    call: str
    model: str


def accepted(reply: Reply) -> Attempt | None:
    """The attempt that the role's answer was read from."""
    return None if reply.failure or not reply.attempts or reply.attempts[-1].error else reply.attempts[-1]


def usable(reply: Reply, repairs: str) -> bool:
    return not isinstance(_parts(reply, repairs), str)


def rows_of(trace: Trace, run: int, repairs: str) -> tuple[list[Row], Counter[str]]:
    """A trace's rows, and a count of the calls that were repaired or left out.

    A row has the call's first prompt, never the repair's: the student is to get it right at once.
    """
    rows, remarks = [], Counter[str]()
    for reply in trace.path:
        if not reply.attempts:
            continue  # The executor asks no model.
        parts = _parts(reply, repairs)
        if isinstance(parts, str):
            remarks[parts] += 1
            continue
        if reply.attempts[0].error:
            remarks[REPAIRED] += 1
        text = "\n\n".join(part.text for part in parts)
        if thought := "\n\n".join(part.reasoning for part in parts if part.reasoning):
            text = f"<think>\n{thought}\n</think>\n\n{text}"
        row = Row(
            messages=(*_exchange(reply)[0].messages, Chat("assistant", text)),
            question=trace.question,
            role=reply.role.partition("-")[0],
            run=run,
            id=trace.result.id,
            call=reply.path,
            model=parts[-1].model,
        )
        rows.append(row)
    return rows, remarks


def _exchange(reply: Reply) -> tuple[Attempt, ...]:
    """The attempts at a call's last prompt. A role of the user's own may have put others before it."""
    answered = [place for place, attempt in enumerate(reply.attempts[:-1], 1) if not attempt.error]
    return reply.attempts[max(answered, default=0) :]


def _parts(reply: Reply, repairs: str) -> list[Attempt] | str:
    """The attempts whose text makes the row's reply, or why there is no row."""
    if (last := accepted(reply)) is None:
        return FAILED
    failed = _exchange(reply)[:-1]
    if failed and repairs == "skip":
        return SKIPPED
    begun = [each for each in failed if each.text] if repairs == "joined" and reply.kind in COMPLETED else []
    # Paired with the first prompt, an ending alone would teach the student to skip the work.
    if not begun and reply.kind in WORKED and any(_length(last) < _length(each) for each in failed):
        return BARE
    parts = [*begun[:1], last]
    # A reply that hit its cap would teach the student to end in mid-sentence.
    return CUT if any(part.finish == "length" for part in parts) else parts


def _length(attempt: Attempt) -> int:
    return len(attempt.reasoning) + len(attempt.text)

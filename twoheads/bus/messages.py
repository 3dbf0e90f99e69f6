"""What the log holds. Each message is JSON, under a subject of its own."""

from functools import cache
from typing import Any, ClassVar, Literal, get_args

from msgspec import Raw, Struct

FORMAT = 1
NULL = Raw(b"null")

Status = Literal["answered", "no_answer", "out_of_budget", "cancelled", "failed"]


class Problem(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """All that agents may know of a problem. The gold answer and hidden tests are never in it."""

    id: str
    task: str
    question: str
    instruction: str = ""  # How the answer is to be given.
    form: Literal["boxed", "code", "text"] = "boxed"  # Where in a solution the answer stands.
    checked: bool = False  # Whether the executor has something to say about a solution.
    interactive: bool = False  # Whether it is solved by acting in an environment.
    max_reply: int | None = None  # The asker's ceiling on the tokens of any one reply.
    sampled_as: str = ""  # What sampling seeds derive from, if not the id.
    data: dict[str, Any] = {}  # Whatever else the task's executor needs.


class Request[R](Struct, frozen=True):
    """Something asked of a role, which answers with an `R`."""

    role: ClassVar[str]


@cache
def result_type(request: type[Request[Any]]) -> Any:
    return get_args(request.__orig_bases__[0])[0]  # type: ignore[attr-defined]


class Manifest(Struct, frozen=True, kw_only=True):
    """What a run was started with. It stays in the run's folder."""

    format: int = FORMAT
    run: str
    source: str
    settings: dict[str, Any]
    problems: dict[str, str]  # A digest of each problem with its gold answer, by id, in file order.


class Setup(Struct, frozen=True):
    """The part of a worker's configuration that shapes its answers."""

    settings: dict[str, Any]


class Job(Struct, frozen=True, kw_only=True):
    """One attempt at a problem, held by one orchestrator until it ends."""

    format: int = FORMAT
    problem: Problem
    strategy: str
    options: dict[str, Any] = {}
    seed: int = 0
    budget: int | None = None
    reuse_from: int = 0  # Good replies from this attempt on are reused.
    submitted: float = 0.0


class Ask(Struct, frozen=True, kw_only=True):
    """A request to a role, and the reservation of the tokens that it may spend."""

    path: str
    kind: str
    request: Raw
    problem: Problem
    strategy: str
    seed: int
    digest: str
    allowance: int | None
    asked: float


class Chat(Struct, frozen=True):
    """One turn of a prompt."""

    role: str
    content: str


class Usage(Struct, frozen=True):
    prompt: int = 0
    completion: int = 0
    cached: int | None = None  # None is unknown, not zero.
    reasoning: int | None = None

    @property
    def total(self) -> int:
        return self.prompt + self.completion


class Attempt(Struct, frozen=True, kw_only=True):
    """One request to a model, exactly as it was sent and answered."""

    messages: tuple[Chat, ...]
    text: str
    reasoning: str
    finish: str
    model: str
    usage: Usage
    started: float
    ended: float
    error: str | None = None  # Why the text could not be used.


class Failure(Struct, frozen=True):
    kind: Literal["unreadable", "budget", "oversized", "unavailable", "lost", "error", "cancelled"]
    detail: str

    @property
    def fatal(self) -> bool:
        """Whether it ends the problem, and is asked again on a retry. Otherwise the strategy carries on."""
        return self.kind not in ("unreadable", "budget")


class Reply(Struct, frozen=True, kw_only=True):
    """A role's answer, and the settlement of its allowance."""

    path: str
    role: str
    kind: str
    strategy: str
    digest: str
    allowance: int | None
    result: Raw = NULL
    failure: Failure | None = None
    attempts: tuple[Attempt, ...] = ()
    deliveries: int = 1
    lost_tokens: int = 0  # An upper bound on what crashed or timed-out attempts cost.
    asked: float
    started: float
    ended: float

    @property
    def tokens(self) -> int:
        return sum(attempt.usage.total for attempt in self.attempts)


class Charge(Struct, frozen=True):
    usage: Usage


class Cost(Struct, frozen=True):
    """A reply, read for what it cost alone. That skips its texts."""

    attempts: tuple[Charge, ...] = ()
    lost_tokens: int = 0

    @property
    def tokens(self) -> int:
        return sum(attempt.usage.total for attempt in self.attempts)


def reply_to(ask: Ask, role: str, **fields: Any) -> Reply:
    return Reply(
        path=ask.path,
        role=role,
        kind=ask.kind,
        strategy=ask.strategy,
        digest=ask.digest,
        allowance=ask.allowance,
        asked=ask.asked,
        **fields,
    )


class Note(Struct, frozen=True):
    """Something that a strategy decided, kept for readers of the log."""

    path: str
    kind: str
    body: Raw


class Cancel(Struct, frozen=True):
    reason: str = "cancelled"


class Outcome(Struct, frozen=True, kw_only=True):
    """How an attempt at a problem ended."""

    status: Status
    strategy: str
    answer: str | None = None
    solution: str | None = None
    confidence: float | None = None
    failure: Failure | None = None
    started: float
    ended: float


class Result(Struct, frozen=True, kw_only=True):
    """The submitter's verdict on a problem, and a row of `results.jsonl`."""

    id: str
    status: Status
    answer: str | None = None
    gold: str | None = None
    correct: bool | None = None
    score: float | None = None
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    lost_tokens: int = 0
    seconds: float = 0.0
    confidence: float | None = None
    solution: str | None = None
    error: str | None = None

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    @property
    def final(self) -> bool:
        """Whether the problem had its chance. One that did not is run again on resume."""
        return self.error is None

"""A problem's messages as spans, in OpenTelemetry's GenAI conventions.

Ids come from run, problem and path, and times from the log. Whoever reads the log gets the same spans.
"""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw, Struct

from twoheads.bus.messages import Attempt, Failure, Job, Note, Outcome, Reply
from twoheads.bus.subjects import ORCHESTRATOR, Address
from twoheads.bus.typed import UNREADABLE

PROVIDER = "twoheads"
MAX_FIGURES = 32  # Of one result or note. They may be a user's own, of any size.


class Span(Struct, kw_only=True):
    id: int
    parent: int | None
    name: str
    service: str
    start: float
    end: float
    attributes: dict[str, Any]
    error: str | None = None


def _id(size: int, *names: object) -> int:
    return int.from_bytes(hashlib.sha256("/".join(map(str, names)).encode()).digest()[:size]) or 1


def trace_id(run: str, problem: str) -> int:
    return _id(16, run, problem)


class Trace:
    """A job's spans. `text` is how many characters of each question, prompt or reply they may quote."""

    def __init__(self, at: Address, job: Job, text: int) -> None:
        self.at, self.job, self._text = at, job, text
        self.id = trace_id(at.run, at.problem)
        self.outcome: Outcome | None = None
        # Each is by attempt and path.
        self.calls: dict[tuple[int, str], list[Span]] = {}
        self._notes: dict[tuple[int, str], dict[str, float]] = {}

    def add(self, at: Address, data: bytes) -> None:
        with suppress(*UNREADABLE):
            if at.kind == "reply":
                reply = msgspec.json.decode(data, type=Reply)
                self.calls[at.attempt, reply.path] = list(self._call(at.attempt, reply))
            elif at.kind == "note":
                note = msgspec.json.decode(data, type=Note)
                self._notes[at.attempt, note.path] = _figures(note.body)
            elif at.kind == "outcome" and at.attempt == self.at.attempt:
                self.outcome = msgspec.json.decode(data, type=Outcome)
            elif at.kind == "outcome":
                # That attempt sent its own spans when it ended.
                self.calls = {key: spans for key, spans in self.calls.items() if key[0] > at.attempt}

    def spans(self) -> list[Span]:
        """All calls, under a span for each folder of their paths, under a root for each attempt."""
        scopes = {(self.at.attempt, ""): self._scope(self.at.attempt, "", self.job.submitted, 0.0)}
        for (attempt, path), (call, *_) in self.calls.items():
            for folder in _folders(path):
                if (scope := scopes.get((attempt, folder))) is None:
                    scope = scopes[attempt, folder] = self._scope(attempt, folder, call.start, call.end)
                scope.start, scope.end = min(scope.start, call.start), max(scope.end, call.end)
        for (attempt, path), figures in self._notes.items():
            for folder in (path, *_folders(path)):
                if scope := scopes.get((attempt, folder)):
                    name = path.removeprefix(folder).strip("/").replace("/", ".") or "note"
                    scope.attributes |= {f"twoheads.{name}.{key}": value for key, value in figures.items()}
                    break
        self._conclude(scopes[self.at.attempt, ""])
        return [*scopes.values(), *(span for spans in self.calls.values() for span in spans)]

    def _span_id(self, *names: object) -> int:
        return _id(8, self.at.run, self.at.problem, *names)

    def _scope(self, attempt: int, path: str, start: float, end: float) -> Span:
        outer, _, name = path.rpartition("/")
        attributes: dict[str, Any] = {"twoheads.path": path}
        if not path:
            attributes = self._operation("invoke_workflow") | {
                "gen_ai.workflow.name": self.job.strategy,
                "twoheads.run": self.at.run,
                "twoheads.problem": self.job.problem.id,
                "twoheads.task": self.job.problem.task,
                "twoheads.attempt": attempt,
            }
        return Span(
            id=self._span_id(attempt, "scope", path),
            parent=self._span_id(attempt, "scope", outer) if path else None,
            name=name if path else f"invoke_workflow {self.job.strategy}",
            service=ORCHESTRATOR,
            start=start,
            end=end,
            attributes=attributes,
        )

    def _conclude(self, root: Span) -> None:
        if outcome := self.outcome:
            root.start, root.end = root.start or outcome.ended, max(root.end, outcome.ended)
            root.attributes |= {
                "twoheads.status": outcome.status,
                "twoheads.budget": self.job.budget,
                "twoheads.confidence": outcome.confidence,
                "twoheads.question": self._quote(self.job.problem.question),
                "twoheads.answer": self._quote(outcome.answer),
            }
            self._fail(root, outcome.failure)

    def _call(self, attempt: int, reply: Reply) -> Iterator[Span]:
        role = reply.role
        agent = Span(
            id=self._span_id(attempt, "call", reply.path),
            parent=self._span_id(attempt, "scope", reply.path.rpartition("/")[0]),
            name=f"invoke_agent {role}",
            service=role,
            start=min(reply.asked, reply.started),  # Two hosts' clocks may differ.
            end=reply.ended,
            attributes=self._operation("invoke_agent")
            | {f"twoheads.result.{key}": value for key, value in _figures(reply.result).items()}
            | {
                "gen_ai.agent.name": role,
                "twoheads.path": reply.path,
                "twoheads.request": reply.kind,
                "twoheads.allowance": reply.allowance,
                "twoheads.queue_seconds": max(reply.started - reply.asked, 0.0),
                "twoheads.deliveries": reply.deliveries,
                "twoheads.lost_tokens": reply.lost_tokens,
            },
        )
        yield self._fail(agent, reply.failure)
        for number, made in enumerate(reply.attempts):
            yield Span(
                id=self._span_id(attempt, "chat", reply.path, number),
                parent=agent.id,
                name=f"chat {made.model}",
                service=role,
                start=made.started,
                end=made.ended,
                attributes=self._chat(made) | {"twoheads.path": reply.path},
            )
        if role == "executor" and not reply.attempts:
            attributes = {"gen_ai.tool.name": reply.kind, "gen_ai.tool.call.id": reply.path}
            tool = Span(
                id=self._span_id(attempt, "tool", reply.path),
                parent=agent.id,
                name=f"execute_tool {reply.kind}",
                service=role,
                start=reply.started,
                end=reply.ended,
                attributes=self._operation("execute_tool") | attributes,
            )
            if self._text:
                tool.attributes["gen_ai.tool.call.result"] = self._quote(bytes(reply.result).decode())
            yield self._fail(tool, reply.failure)

    def _chat(self, made: Attempt) -> dict[str, Any]:
        """Only these spans carry `gen_ai.usage`, so that summing it counts each token once."""
        attributes = self._operation("chat") | {
            "gen_ai.request.model": made.model,
            "gen_ai.response.finish_reasons": (made.finish,),
            "gen_ai.usage.input_tokens": made.usage.prompt,
            "gen_ai.usage.output_tokens": made.usage.completion,
            "gen_ai.usage.cache_read.input_tokens": made.usage.cached,
            "gen_ai.usage.reasoning.output_tokens": made.usage.reasoning,
            "twoheads.rejected": made.error is not None,
        }
        if self._text:
            heard = [{"role": turn.role, "parts": self._parts(text=turn.content)} for turn in made.messages]
            parts = self._parts(reasoning=made.reasoning, text=made.text)
            said = [{"role": "assistant", "parts": parts, "finish_reason": made.finish}]
            attributes["gen_ai.input.messages"] = msgspec.json.encode(heard).decode()
            attributes["gen_ai.output.messages"] = msgspec.json.encode(said).decode()
        return attributes

    def _operation(self, name: str) -> dict[str, Any]:
        return {
            "gen_ai.operation.name": name,
            "gen_ai.provider.name": PROVIDER,
            "gen_ai.conversation.id": f"{self.at.run}.{self.at.problem}",
        }

    def _fail(self, span: Span, failure: Failure | None) -> Span:
        if failure:
            # A failure's detail can quote a model or a problem.
            span.attributes["error.type"] = failure.kind
            span.error = self._quote(failure.detail) or failure.kind
        return span

    def _quote(self, text: str | None) -> str | None:
        return (text or "")[: self._text] or None

    def _parts(self, **texts: str) -> list[dict[str, str]]:
        return [{"type": kind, "content": text[: self._text]} for kind, text in texts.items() if text]


def _folders(path: str) -> Iterator[str]:
    """`a/b/c` stands in `a/b`, in `a` and in the root."""
    while path:
        yield (path := path.rpartition("/")[0])


def _figures(body: Raw) -> dict[str, float]:
    """The numbers and flags of a result or note, such as a verdict or a score. Never its text."""
    fields = msgspec.json.decode(body)
    items = fields.items() if isinstance(fields, dict) else ()
    figures = [(key, value) for key, value in items if isinstance(value, int | float) and abs(value) < 2**63]
    return {key: value for key, value in figures[:MAX_FIGURES] if key.isidentifier()}

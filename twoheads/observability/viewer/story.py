"""A problem as the page tells it. Fields named `html` are safe markup, and all else is plain data.

Prompts and reasoning are far larger than the rest, so they are left to `exact`, one call at a time.
"""

from html import escape
from typing import Any

import msgspec

from twoheads.bus.messages import Note, Problem, Reply
from twoheads.observability.viewer.case import Case, Exchange
from twoheads.observability.viewer.markup import answer_html, code_html, prose_html

Json = dict[str, Any]

PROSE = ("text", "direction", "advice", "thought")  # Where a result keeps what was said.


def story(case: Case) -> Json:
    problem = next((job.problem for job in case.jobs.values()), None)
    return {
        "problem": problem and {"id": problem.id, "task": problem.task},
        "html": _question(problem) if problem else "",
        "attempts": [_attempt(case, number) for number in case.attempts],
    }


def exact(exchange: Exchange) -> Json:
    """A call as it was sent and answered."""
    tries = exchange.reply.attempts if exchange.reply else ()
    return {
        "request": exchange.ask.request,
        "seed": exchange.ask.seed,
        "tries": tries,
        "reasoning": [{"html": prose_html(attempt.reasoning)} for attempt in tries if attempt.reasoning],
    }


def _question(problem: Problem) -> str:
    bare_code = problem.form == "code" and "def " in problem.question and "```" not in problem.question
    return code_html(problem.question, "python") if bare_code else prose_html(problem.question)


def _attempt(case: Case, number: int) -> Json:
    job, result = case.jobs.get(number), case.results.get(number)
    worded = job is not None and job.problem.form != "boxed"
    steps = [_note(step) if isinstance(step, Note) else _call(step, number) for step in case.course(number)]
    return {
        "number": number,
        "job": job and {"strategy": job.strategy, "budget": job.budget, "submitted": job.submitted},
        "verdict": result,
        "answer": _answer(result.answer if result else None, worded),
        "gold": _answer(result.gold if result else None, worded),
        "steps": steps,
    }


def _answer(text: str | None, worded: bool) -> Json | None:
    return None if text is None else {"html": escape(text) if worded else answer_html(text)}


def _note(note: Note) -> Json:
    return {"path": note.path, "kind": note.kind, "note": note.body}


def _call(exchange: Exchange, attempt: int) -> Json:
    at, ask, reply = exchange
    request = msgspec.json.decode(ask.request)
    call: Json = {
        "key": exchange.key,
        "path": ask.path,
        "role": at.role,
        "kind": ask.kind,
        "request": request | {"transcript": None} if isinstance(request, dict) else {},
        "allowance": ask.allowance,
        "asked": ask.asked,
        "reused": at.attempt != attempt,
        "tries": [],
    }
    return call | _reply(reply) if reply else call


def _reply(reply: Reply) -> Json:
    result = msgspec.json.decode(reply.result)
    tries = [
        {
            "usage": attempt.usage,
            "finish": attempt.finish,
            "started": attempt.started,
            "ended": attempt.ended,
            "reasoning": len(attempt.reasoning),
        }
        for attempt in reply.attempts
    ]
    return {
        "result": result,
        "html": prose_html(_said(reply, result)),
        "failure": reply.failure,
        "deliveries": reply.deliveries,
        "lost_tokens": reply.lost_tokens,
        "started": reply.started,
        "ended": reply.ended,
        "tries": tries,
    }


def _said(reply: Reply, result: Any) -> str:
    """What a model said in a call: the result's own prose, or else the reply as it came."""
    if not reply.attempts:
        return ""
    fields = [result.get(name) for name in PROSE] if isinstance(result, dict) else [result]
    whole = "\n\n".join(attempt.text for attempt in reply.attempts)
    return next((text for text in fields if isinstance(text, str)), whole)

"""One request in a worker's hands: its prompts, its repairs, and what they cost."""

import logging
import time
from collections.abc import Awaitable, Callable
from functools import cache, partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from twoheads.agents.parsing import Form, Unreadable
from twoheads.agents.room import Fit, Messages, Room
from twoheads.agents.templates import Templates
from twoheads.bus.messages import Ask, Attempt, Chat, Failure, Request, Usage
from twoheads.bus.requests import Transcript
from twoheads.bus.subjects import Address
from twoheads.inference import reasoning
from twoheads.inference.model import Completion, Model, ModelError, Prompt
from twoheads.tasks.catalogue import Catalogue

logger = logging.getLogger(__name__)

ATTEMPTS = 3
UNLED_REPAIR = 2048  # A model that cannot be led into its answer may think again first.
CUT_OFF = "Your thinking time is over."


class Said[T](NamedTuple):
    value: T
    text: str  # All that the model said, over every attempt that counts, without its reasoning.


class Desk(NamedTuple):
    """What a role works with."""

    model: Model
    templates: Templates
    tasks: Catalogue
    max_reply: int | None = None
    window: int | None = None


class Call:
    def __init__(self, desk: Desk, at: Address, ask: Ask) -> None:
        self.desk, self.at, self.ask = desk, at, ask
        self.problem, self.model = ask.problem, desk.model
        self.attempts: list[Attempt] = []
        self.lost_tokens = 0
        self.largest = 0  # The most that one request of this call could have cost.
        self._room = Room(desk.model, desk.window, ask.allowance)

    async def prompt[T](
        self,
        template: str,
        request: Request[Any],
        form: Form[T],
        max_tokens: int = 4096,
        temperature: float = 0.7,
        attempts: int = ATTEMPTS,
        **values: object,
    ) -> Said[T]:
        """`say`, with the role's part rendered from a template."""
        part = self.desk.templates.render(template, problem=self.problem, request=request, **values)
        return await self.say(part, request, form, max_tokens, temperature, attempts)

    async def say[T](
        self,
        part: str,
        request: Request[Any],
        form: Form[T],
        max_tokens: int = 4096,
        temperature: float = 0.7,
        attempts: int = ATTEMPTS,
    ) -> Said[T]:
        """Prompt the model until its reply has the form. Raises ModelError if attempts or tokens run out."""
        cap = min(max_tokens, self.desk.max_reply or max_tokens, self.problem.max_reply or max_tokens)
        transcript = getattr(request, "transcript", ())
        fit = partial(self._room.opening, partial(self._lay_out, part), transcript, cap, form.size)
        said = work = complaint = lead = pattern = ""
        for _ in range(attempts):
            attempt = await self._attempt(fit, temperature, lead, pattern)
            try:
                return Said(_read(attempt, form, bool(lead)), f"{said}\n\n{attempt.text}".lstrip())
            except Unreadable as fault:
                complaint = CUT_OFF if attempt.finish == "length" else str(fault)
                self.attempts[-1] = replace(attempt, error=complaint)
            if not work:
                said, work, opening = attempt.text, attempt.text or attempt.reasoning, attempt.messages
                # A reasoning parser holds a pattern back until a new thought ends. A lead skips that.
                if work and self.model.steerable:
                    lead, pattern = form.lead, "" if attempt.reasoning else form.pattern
            if work:
                short = min(cap, form.size if lead else max(form.size, UNLED_REPAIR))
                fit = partial(
                    self._room.follow_up, opening, work, f"{complaint} {form.reminder}", short, lead
                )
        raise ModelError(Failure("unreadable", complaint))

    def _lay_out(self, part: str, transcript: Transcript) -> Messages:
        """What all roles share comes first and the role's own part last, for the server's prefix cache."""
        templates = self.desk.templates
        shared = templates.render("shared", problem=self.problem, transcript=transcript)
        return Chat("system", templates.system), Chat("user", f"{shared}\n\n{part}")

    async def _attempt(
        self, refit: Callable[[], Awaitable[Fit]], temperature: float, lead: str, pattern: str
    ) -> Attempt:
        at, index = self.at, len(self.attempts)
        while True:
            fit = await refit()
            prompt = Prompt(
                messages=fit.messages,
                max_tokens=fit.cap,
                temperature=temperature,
                seed=(self.ask.seed + index) % 2**31,
                lead=lead,
                pattern=pattern,
                role=at.role,
                session=f"{at.run}.{at.problem}",
                call=f"{at.run}.{at.problem}.{at.path}.{at.attempt}.{index}",
            )
            most, started = fit.size.most + fit.cap, time.time()
            self.largest = max(self.largest, most)
            try:
                completion = await self.model.complete(prompt)
            except ModelError as error:
                self.lost_tokens += error.lost * most
                if error.failure.kind != "oversized":
                    raise
                self._room.narrow(fit, error.failure)
            else:
                self.lost_tokens += completion.lost * most
                return self._record(fit, completion, started)

    def _record(self, fit: Fit, completion: Completion, started: float) -> Attempt:
        thought, text = reasoning.split(completion.text)
        attempt = Attempt(
            messages=fit.messages,
            text=text,
            reasoning=completion.reasoning.strip() or thought,
            finish=completion.finish,
            model=self.model.name,
            usage=self._settle(completion.usage or _at_most(fit, completion)),
            started=started,
            ended=time.time(),
        )
        self.attempts.append(attempt)
        return attempt

    def _settle(self, usage: Usage) -> Usage:
        """Charge the allowance. What a server spent beyond it, against our caps, is reported as lost."""
        if usage.total > self._room.left:
            _warn_of_overrun(self.model.name)
            left = int(self._room.left)
            self.lost_tokens += usage.total - left
            prompt = min(usage.prompt, left)
            usage = Usage(prompt, left - prompt)
        self._room.left -= usage.total
        return usage


def _read[T](attempt: Attempt, form: Form[T], led: bool) -> T:
    if attempt.finish == "length":
        if not (attempt.text and (form.survives_cut or led)):
            raise Unreadable(CUT_OFF)
    elif not attempt.text:
        raise Unreadable("Your reply was empty.")
    elif attempt.finish not in ("stop", "eos", "eos_token", "end_turn"):
        raise Unreadable("Your reply was broken off.")
    return form.parse(attempt.text)


def _at_most(fit: Fit, completion: Completion) -> Usage:
    """What a reply may have cost, when its server does not say."""
    written = len((completion.reasoning + completion.text).encode())
    return Usage(fit.size.most, fit.cap if completion.finish == "length" else min(fit.cap, written))


@cache
def _warn_of_overrun(model: str) -> None:
    logger.warning(
        "The server of %s spent more than a request allowed: it ignores the cap on replies, or adds to "
        "prompts. The excess is counted in lost_tokens.",
        model,
    )

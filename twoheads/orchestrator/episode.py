"""One line of work on a problem, a step at a time. A tree search holds many, and ReAct one."""

from collections.abc import Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from twoheads.bus.requests import Execute, Solution, Transcript, Turn
from twoheads.bus.steps import ATTEMPT, STEP, Act, Move, Observation, Observe
from twoheads.orchestrator.context import Context
from twoheads.orchestrator.council import write_tests

EXPANSIONS = 3
ANSWER_SHARE = 1 / 3  # Of a budget, held back so that an episode can still be brought to an end.


class Episode(Struct, frozen=True):
    """All that it takes to go on. The transcript only grows, so that a server can reuse its prefix."""

    transcript: Transcript = ()
    move: Move = Move("", "")
    seen: Observation = Observation("")
    depth: int = 0
    warned: bool = False
    tests: tuple[str, ...] = ()
    text: str = ""  # The work, as a reader of the result gets it.

    @property
    def solution(self) -> Solution | None:
        return None if self.seen.answer is None else Solution(self.text, self.seen.answer)

    def told(self, speaker: str, text: str) -> Episode:
        return replace(self, transcript=(*self.transcript, Turn(speaker, text))) if text else self


def expansions(ctx: Context) -> int:
    """How far a search goes on this task, unless the user says."""
    return int(ctx.problem.data.get("expansions", EXPANSIONS))


def held_back(ctx: Context) -> int:
    return int((ctx.left or 0) * ANSWER_SHARE)


def share_above(ctx: Context, reserve: int) -> float:
    """The share of the tokens left that leaves the reserve untouched."""
    return 1 - reserve / ctx.left if ctx.left else 1.0


async def begin(ctx: Context) -> Episode:
    if not ctx.problem.interactive:
        return Episode(tests=await write_tests(ctx))
    seen = await ctx.ask("start", Observe({}), share=0) or Observation("")
    return Episode(seen=seen).told("Rules", ctx.problem.instruction).told("Start", seen.text)


async def advance(
    ctx: Context, episode: Episode, max_tokens: int, finish: bool = False, share: float = 1.0
) -> Episode | None:
    """A thought, an action and its observation. None if the agent's reply could not be used."""
    act = Act(episode.transcript, episode.seen.menu, finish, max_tokens, episode.warned)
    move = await ctx.ask("act", act, share)
    if move is None:
        return None
    depth = episode.depth + 1
    if ctx.problem.interactive:
        seen = await ctx.ask("observe", Observe(episode.seen.state, move.action), share=0) or episode.seen
        heading, step = STEP, _lines(Thought=move.thought, Action=move.action, Observation=seen.text)
        text = f"{episode.text}\n{step}".lstrip()
    else:
        request = Execute(Solution(move.thought, move.action), episode.tests)
        run = await ctx.ask("observe", request, share=0) if ctx.problem.checked else None
        seen = Observation(run.output if run else "", answer=move.action)
        heading, step, text = ATTEMPT, f"{move.thought}\n\n{_lines(Observation=seen.text)}", move.thought
    after = replace(
        episode, move=move, seen=seen, depth=depth, warned=episode.warned or seen.invalid, text=text
    )
    return after.told(f"{heading} {depth}", step.rstrip())


async def conclude(
    ctx: Context, name: str, first: int, episodes: Sequence[Episode], max_tokens: int
) -> tuple[int, Episode] | None:
    """Tell the first of these that the budget can pay for to finish. Calls are numbered from `first`."""
    for index, episode in enumerate(episodes):
        spent, finish = ctx.spent, partial(advance, episode=episode, max_tokens=max_tokens, finish=True)
        # As a branch, where a refusal for want of tokens does not end the problem.
        [ended] = await ctx.scope(f"{name}{first + index}").gather([finish])
        if ended or ctx.spent > spent:
            return (index, ended) if ended else None
    return None


def _lines(**fields: str) -> str:
    return "\n".join(f"{label}: {value}" for label, value in fields.items() if value)

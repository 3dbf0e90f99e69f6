"""What `solve` shows: each agent's turn as it is logged, a search's tree as it grows, then the answer."""

import atexit
import re
from contextlib import suppress

import msgspec
from rich.console import Console
from rich.live import Live as Pinned
from rich.padding import Padding
from rich.text import Text

from twoheads.bus.messages import Note, Reply, Result
from twoheads.bus.subjects import Address
from twoheads.cli.drawing import Drawing
from twoheads.orchestrator.ballots import Tally
from twoheads.runs.submitter import Watcher

COLOURS = {
    "ceo": "magenta",
    "recruiter": "blue",
    "solver": "green",
    "critic": "yellow",
    "evaluator": "cyan",
    "node": "green",
}
ANSWERS_SHOWN, ANSWER_WIDTH = 5, 40  # In a tally.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(text: str, style: str = "") -> Text:
    """A model's text, with no markup read into it and no control codes left for the terminal."""
    return Text(_CONTROL.sub("", text), style)


class Live(Watcher):
    def __init__(self) -> None:
        self.console = Console(highlight=False)
        self._spent = 0
        self._tree = Drawing()
        self._pinned = Pinned(console=self.console, auto_refresh=False, transient=True)

    def logged(self, at: Address, data: bytes) -> None:
        if at.kind == "reply":
            self._show(msgspec.json.decode(data, type=Reply))
        elif at.kind == "note":
            note = msgspec.json.decode(data, type=Note)
            if self._tree.learn(note):
                self._draw(note.kind)
            elif note.kind == Tally.__name__:
                with suppress(msgspec.ValidationError):  # A user's strategy may have a note of that name.
                    self._count(msgspec.json.decode(note.body, type=Tally))

    def ended(self, result: Result) -> None:
        self._pinned.stop()
        if result.status == "failed":
            return
        calls = f"{result.calls} call{'' if result.calls == 1 else 's'}"
        tokens = f"{result.prompt_tokens:,} prompt + {result.completion_tokens:,} completion tokens"
        self.console.print(f"{result.status}: {calls}, {tokens}, {result.seconds:.1f} s", style="dim")
        none = "No answer. Raise --budget." if result.status == "out_of_budget" else "No answer."
        self.console.print(
            plain(none if result.answer is None else f"Answer: {result.answer}", "bold"), soft_wrap=True
        )

    def _draw(self, news: str) -> None:
        """A terminal keeps the tree below the turns and redraws it. A pipe gets it once an expansion."""
        if self.console.is_interactive and news != "Search":
            if not self._pinned.is_started:
                atexit.register(self._pinned.stop)  # Ctrl-C must not leave the cursor hidden.
                self._pinned.start()
            self._pinned.update(self._tree.render(), refresh=True)
        elif news != "Node":
            self._pinned.stop()
            self.console.print(self._tree.render(), "")

    def _count(self, tally: Tally) -> None:
        line = plain("votes", "bold") + plain(f"  after {tally.drawn} samples", "not bold dim")
        for votes in tally.votes[:ANSWERS_SHOWN]:
            answer = plain(" ".join(votes.answer.split()), "not bold")
            answer.truncate(ANSWER_WIDTH, overflow="ellipsis")
            line += plain(f"\n  {len(votes.samples)} for ", "not bold") + answer
        self.console.print(line + "\n")

    def _show(self, reply: Reply) -> None:
        self._spent += reply.tokens
        heading = plain(reply.role, f"bold {COLOURS.get(reply.role, 'white')}")
        heading += plain(f"  {reply.path}  {reply.tokens:,} tokens, {self._spent:,} so far", "not bold dim")
        lines = []
        for attempt in reply.attempts:
            if attempt.reasoning:
                lines.append(plain(f"(thought for {len(attempt.reasoning.split()):,} words)", "dim italic"))
            lines.append(plain(attempt.text))
            if attempt.error:
                why = "cut off at its token cap" if attempt.finish == "length" else attempt.error
                lines.append(plain(f"(not usable: {why})", "dim italic"))
        if reply.failure:
            lines.append(plain(f"({reply.failure.kind}: {reply.failure.detail})", "red"))
        elif not reply.attempts:
            result = msgspec.json.decode(reply.result)
            if reply.role == "executor" and isinstance(result, list):
                return  # Which answers are equal. The tally says that in words.
            fields = result if isinstance(result, dict) else {}
            if not (said := str(fields.get("output", fields.get("text", result)))):
                return
            lines.append(plain(said))
        self.console.print(heading)
        self.console.print(Padding(Text("\n").join(filter(None, lines)), (0, 0, 1, 2), expand=False))

"""A tree search as a terminal shows it, from the strategy's notes."""

from collections import defaultdict
from collections.abc import Iterator

import msgspec
from rich.table import Column, Table
from rich.text import Text

from twoheads.bus.messages import Note
from twoheads.bus.steps import Node, Search, Selection

_NOTES: dict[str, type[Node | Selection | Search]] = {
    kind.__name__: kind for kind in (Node, Selection, Search)
}
_VERDICTS = {True: ("passed", "green"), False: ("failed", "red"), None: ("not judged", "yellow")}
ACTION_SHOWN = 200


class Drawing:
    def __init__(self) -> None:
        self._children: defaultdict[int | None, dict[int, Node]] = defaultdict(dict)
        self._latest: Selection | Search | None = None

    def learn(self, note: Note) -> bool:
        """Whether the note was about a tree. A user's strategy may have notes of the same names."""
        try:
            body = msgspec.json.decode(note.body, type=_NOTES[note.kind])
        except KeyError, msgspec.ValidationError:
            return False
        if isinstance(body, Node):
            self._children[body.parent][body.number] = body
        else:
            self._latest = body
        return True

    def render(self) -> Table:
        latest = self._latest
        ucts = {rating.node: rating.uct for rating in latest.ratings} if latest else {}
        marks: dict[int | None, str] = {}
        if isinstance(latest, Selection):
            marks = {latest.chosen: f"expansion {latest.expansion}"}
        elif latest:
            marks = {latest.winner: "answer"}
        numbers = (Column(name, justify="right", no_wrap=True) for name in ("score", "confidence", "UCT"))
        table = Table(Column("node", ratio=1), *numbers, Column(no_wrap=True), box=None, expand=True)
        for stem, node in self._walk(None, ""):
            action = "".join(filter(str.isprintable, " ".join(node.action[:ACTION_SHOWN].split())))
            label = Text.assemble((f"{stem}{node.number} ", "dim"), action, no_wrap=True, overflow="ellipsis")
            remarks = [Text(*_VERDICTS[node.passed])] if node.final else []
            remarks += [Text(f"← {marks[node.number]}", "bold")] if node.number in marks else []
            figures = (node.score, node.confidence, ucts.get(node.number, node.score))
            table.add_row(label, *(f"{figure:.2f}" for figure in figures), Text(" ").join(remarks))
        return table

    def _walk(self, parent: int | None, indent: str) -> Iterator[tuple[str, Node]]:
        siblings = sorted(self._children[parent].items())
        for number, node in siblings:
            last = number == siblings[-1][0]
            stem, below = ("", "") if parent is None else ("└─", "  ") if last else ("├─", "│ ")
            yield indent + stem, node
            yield from self._walk(number, indent + below)

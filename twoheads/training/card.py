"""The data card: where the rows came from, and what each filter removed."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import median_low

import msgspec

from twoheads.bus.requests import Solve
from twoheads.bus.screening import Screening
from twoheads.training.filters import Fate
from twoheads.training.rows import Row
from twoheads.training.settings import Filters
from twoheads.training.traces import Trace

BAR, CATEGORIES = 30, 20
GRADED = "A grader checked the final answers; nobody has checked the steps."
UNGRADED = "Traces were kept whether their answers are right or not."

FACTORY = """\
{{"twoheads": {{"file_name": {name}, "formatting": "sharegpt", "columns": {{"messages": "messages"}},
  "tags": {{"role_tag": "role", "content_tag": "content",
           "user_tag": "user", "assistant_tag": "assistant", "system_tag": "system"}}}}}}"""


class Card:
    """Keeps a few numbers for each trace, and none of its text."""

    def __init__(self, filters: Filters, figure: bool = False) -> None:
        self.filters, self.figure = filters, figure
        self.sources: list[str] = []
        self.fates = Counter[Fate]()
        self.roles, self.models, self.remarks = Counter[str](), Counter[str](), Counter[str]()
        self._lengths = defaultdict[Fate, list[int]](list)
        self._categories, self._experts, self._solutions = Counter[str](), Counter[int](), Counter[int]()

    def count(self, fate: Fate, trace: Trace | None = None) -> None:
        self.fates[fate] += 1
        if trace and (used := [each.usage.completion for reply in trace.path for each in reply.attempts]):
            self._lengths[fate].append(sum(used))

    def keep(self, trace: Trace, rows: Sequence[Row], remarks: Counter[str]) -> None:
        self.count(Fate.KEPT, trace)
        self.roles.update(row.role for row in rows)
        self.models.update(row.model for row in rows)
        self.remarks += remarks
        for screening in trace.noted(Screening):
            if profile := screening.profile:
                self._categories[profile.category[:40] or "not given"] += 1
                self._experts[profile.experts or 0] += 1
            solved = [reply for reply in trace.replies if reply.kind == Solve.__name__ and not reply.failure]
            for reply in solved[-1:]:
                self._solutions[sum(each.usage.completion for each in reply.attempts).bit_length()] += 1

    @property
    def removed(self) -> str:
        return "; ".join(f"{self.fates[f]} by {f.value}" for f in Fate if self.fates[f] and f != Fate.KEPT)

    def render(self, name: str) -> str:
        models = ", ".join(map(_code, self.models)) or "no model"
        filters = ", ".join(f"{key} {value}" for key, value in msgspec.to_builtins(self.filters).items())
        parts = [
            f"# Data card for {_code(name)}",
            f"{self.roles.total()} rows from {self.fates[Fate.KEPT]} traces, one row for each agent call. "
            f"The traces are model-generated, by {models}, and any screening is model-labelled. "
            + (GRADED if self.filters.min_score else UNGRADED),
            "## Runs",
            "\n".join(f"{number}. {_code(source)}" for number, source in enumerate(self.sources, 1)),
            "## Filters",
            f"Settings: {filters}. A trace counts under the first reason that applies. "
            "Its length is the completion tokens of all its calls.",
            _table(
                ("Fate", "Traces", "Shortest", "Median", "Longest"),
                ((fate.value, self.fates[fate], *self._spread(fate)) for fate in Fate if self._shown(fate)),
            ),
            "## Rows",
            _table(("Role", "Rows"), ((_code(role), count) for role, count in self.roles.items())),
            _table(("Calls of kept traces", "Count"), sorted(self.remarks.items())) if self.remarks else "",
            *(self._figure() if self.figure else ()),
            "## Use",
            "TRL reads the file as it is. For LLaMA-Factory, name it in `dataset_info.json`:",
            f"```json\n{FACTORY.format(name=msgspec.json.encode(name).decode())}\n```",
        ]
        return "\n\n".join(filter(None, parts)) + "\n"

    def _shown(self, fate: Fate) -> bool:
        return bool(self.fates[fate]) or "filter" in fate.value or fate == Fate.KEPT

    def _spread(self, fate: Fate) -> Sequence[object]:
        lengths = self._lengths[fate]
        return (min(lengths), median_low(lengths), max(lengths)) if lengths else "---"

    def _figure(self) -> list[str]:
        common = self._categories.most_common(CATEGORIES)
        categories = {_code(name): count for name, count in common}
        if others := self._categories.total() - sum(count for _, count in common):
            categories["others"] = others
        experts = {str(number or "not given"): count for number, count in sorted(self._experts.items())}
        tokens = {f"{2**bits // 2} to {2**bits - 1}": n for bits, n in sorted(self._solutions.items())}
        return [
            "## The kept questions (the paper's Figure 2)",
            "The category and the experts needed are model-labelled, by the teacher.",
            _histogram("Category", categories),
            _histogram("Experts needed", experts),
            _histogram("Tokens of the final solution", tokens),
        ]


def _code(text: str) -> str:
    """Models' and users' text must not become Markdown."""
    return "`" + re.sub(r"[`|\s]", " ", text) + "`"


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)


def _histogram(title: str, counts: Mapping[str, int]) -> str:
    top = max(counts.values(), default=1)
    return _table((title, "Questions", ""), ((k, n, "█" * -(-BAR * n // top)) for k, n in counts.items()))

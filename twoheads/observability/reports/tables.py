"""A report as text."""

from collections.abc import Iterable, Iterator, Sequence

from rich.box import SIMPLE_HEAD
from rich.console import RenderableType
from rich.table import Column, Table
from rich.text import Text

from twoheads.observability.reports.comparison import Latency, Report, Role, Setting
from twoheads.observability.reports.intervals import Estimate


def render(report: Report) -> Iterator[RenderableType]:
    scored = any(setting.score != setting.accuracy for setting in report.settings)
    heads = ["Run", "Seeds", "Graded", "Accuracy % [95%]", *["Score % [95%]"] * scored, "Tokens each"]
    yield _table(
        "Problems",
        [*heads, "Seconds p50 / p95", "No answer", "Out of budget", "Failed"],
        (_outcomes(setting, scored) for setting in report.settings),
    )
    if report.pairs:
        yield _table(
            f"Paired differences in {report.metric}",
            ["Run", "Against", "Problems", "Points [95%]", "Wins", "Losses", "p"],
            (
                [p.name, p.baseline, p.problems, _percent(p.difference, "+"), p.wins, p.losses, f"{p.p:.2g}"]
                for p in report.pairs
            ),
        )
    heads = ["Run", "Role", "Calls", "Prompt", "Completion", "Cached", "Seconds p50 / p95"]
    yield _table(
        "Roles",
        [*heads, "Cut off", "Repaired", "Unparsed", "Failed"],
        (
            [setting.name if n == 0 else "", name, *_work(role)]
            for setting in report.settings
            for n, (name, role) in enumerate(setting.roles.items())
        ),
    )
    for setting in report.settings:
        if 0 < setting.graded < setting.problems:
            yield Text(
                f"{setting.name}: accuracy covers only {setting.graded:,} of {setting.problems:,} problems."
            )
        if setting.lost_tokens:
            yield Text(f"{setting.name}: lost calls may have cost up to {setting.lost_tokens:,} more tokens.")


def _outcomes(setting: Setting, scored: bool) -> list[object]:
    counts = (setting.statuses.get(status, 0) for status in ("no_answer", "out_of_budget", "failed"))
    return [
        setting.name,
        len(setting.folders),
        f"{setting.graded}/{setting.problems}",
        _percent(setting.accuracy),
        *[_percent(setting.score)] * scored,
        setting.tokens and round(setting.tokens),
        _seconds(setting.seconds),
        *(f"{count / setting.ended:.1%}" if setting.ended else None for count in counts),
    ]


def _work(role: Role) -> list[object]:
    shares = (f"{share:.1%}" for share in (role.cut_off, role.repaired, role.unparsed, role.failed))
    tokens = (role.prompt_tokens, role.completion_tokens, role.cached_tokens)
    return [role.calls, *tokens, _seconds(role.seconds), *shares]


def _percent(value: Estimate | None, sign: str = "") -> str | None:
    if value is None:
        return None
    mean, low, high = (f"{100 * number:{sign}.1f}" for number in (value.mean, value.low, value.high))
    return f"{mean} [{low}, {high}]"


def _seconds(latency: Latency | None) -> str | None:
    return f"{latency.median:.1f} / {latency.p95:.1f}" if latency else None


def _table(title: str, heads: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    columns = (
        Column(head, justify="left" if head in ("Run", "Role", "Against") else "right", overflow="fold")
        for head in heads
    )
    table = Table(
        *columns, title=title, title_justify="left", box=SIMPLE_HEAD, padding=(0, 0, 0, 1), title_style="bold"
    )
    for row in rows:
        table.add_row(*(Text("-" if c is None else f"{c:,}" if isinstance(c, int) else str(c)) for c in row))
    return table

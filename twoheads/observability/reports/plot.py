"""Accuracy against tokens, with a panel for each problem set."""

from pathlib import Path

from twoheads.errors import TwoheadsError
from twoheads.observability.reports.comparison import Report

MARKERS = "osD^vP"
COLUMNS = 3


def write_plot(report: Report, path: Path) -> bool:
    """False if nothing was graded. The file's ending picks the format."""
    points = [
        (each, value) for each in report.settings if (value := getattr(each, report.metric)) and each.tokens
    ]
    if not points:
        return False
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    sources = list(dict.fromkeys(setting.source for setting, _ in points))
    columns, rows = min(len(sources), COLUMNS), -(-len(sources) // COLUMNS)
    with rc_context({"text.parse_math": False}):  # A folder's name is not a formula.
        figure = Figure(figsize=(6 * columns, 4.5 * rows), layout="constrained")
        for place, source in enumerate(sources, 1):
            axes = figure.add_subplot(rows, columns, place)
            own = [(setting, value) for setting, value in points if setting.source == source]
            marks = [
                axes.errorbar(
                    setting.tokens or 0,
                    100 * value.mean,
                    [[100 * (value.mean - value.low)], [100 * (value.high - value.mean)]],
                    fmt=MARKERS[n % len(MARKERS)],
                    capsize=3,
                )
                for n, (setting, value) in enumerate(own)
            ]
            axes.set(
                title=source, xlabel="Tokens a problem", ylabel=f"{report.metric.title()} (%), 95% interval"
            )
            axes.set_xlim(0, 1.08 * max(setting.tokens or 0 for setting, _ in own))
            axes.xaxis.set_major_formatter("{x:,.0f}")
            axes.grid(alpha=0.3)
            axes.legend(marks, [setting.name for setting, _ in own], fontsize="small")
        try:
            figure.savefig(path, dpi=150)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise TwoheadsError(f"Cannot write {path}: {cause}. Choose another --plot.") from error
    return True

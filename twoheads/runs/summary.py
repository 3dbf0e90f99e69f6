"""`results.jsonl` and `summary.json`, both made from the log."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from twoheads.bus.messages import Result
from twoheads.errors import InfrastructureError

RESULTS_FILE = "results.jsonl"


class Summary(Struct, kw_only=True):
    """Totals over the problems that have ended. Accuracy counts only those that could be graded."""

    run: str = ""
    settings: dict[str, Any] = {}
    problems: int = 0
    statuses: dict[str, int] = {}
    graded: int = 0
    correct: int = 0
    accuracy: float | None = None
    mean_score: float | None = None
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    lost_tokens: int = 0
    first_error: str | None = None

    def add(self, result: Result) -> None:
        self.problems += 1
        self.statuses[result.status] = self.statuses.get(result.status, 0) + 1
        self.calls += result.calls
        self.prompt_tokens += result.prompt_tokens
        self.completion_tokens += result.completion_tokens
        self.lost_tokens += result.lost_tokens
        if result.status == "failed":
            self.first_error = self.first_error or result.error
        if result.correct is not None:
            self.mean_score = ((self.mean_score or 0) * self.graded + (result.score or 0)) / (self.graded + 1)
            self.graded += 1
            self.correct += result.correct
            self.accuracy = self.correct / self.graded


def write_results(folder: Path, run: str, settings: dict[str, Any], results: Iterable[Result]) -> Summary:
    summary, draft = Summary(run=run, settings=settings), folder / ".draft"
    try:
        with draft.open("wb") as rows:
            for result in results:
                summary.add(result)
                rows.write(msgspec.json.encode(result) + b"\n")
        draft.replace(folder / RESULTS_FILE)
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(summary)) + b"\n")
        draft.replace(folder / "summary.json")
    except OSError as error:
        raise InfrastructureError(
            f"Cannot write to {folder}: {error.strerror}. Mend that, then run this again."
        ) from error
    return summary

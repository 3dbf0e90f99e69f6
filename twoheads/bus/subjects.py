"""Where each message stands: `twoheads.<run>.<problem>.<kind>[.<role>][.<path>].<attempt>`."""

import hashlib
import re
from functools import lru_cache
from typing import NamedTuple

ROOT = "twoheads"
WHOLE_RUN = "~"  # Stands for the problem in messages about the run itself. No id gives this token.
ORCHESTRATOR = "orchestrator"

_TOKEN = r"[^.*>\s]{1,128}+"
_SUBJECT = re.compile(
    rf"{ROOT}\.({_TOKEN})\.({_TOKEN})\.({_TOKEN})(?:(?:\.({_TOKEN}))?\.({_TOKEN}))?\.(0|[1-9][0-9]{{0,8}})"
)
_SAFE = re.compile(r"[A-Za-z0-9_/-]{1,120}")


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]


def token(text: str) -> str:
    """Any text as one subject token: itself if that is safe, and its digest otherwise."""
    return text if _SAFE.fullmatch(text) else f"~{digest(text.encode())}"


class Address(NamedTuple):
    run: str
    problem: str
    kind: str  # manifest, setup, opening, job, ask, reply, note, cancel, outcome or result
    attempt: int = 0
    path: str = ""
    role: str = ""

    @property
    def subject(self) -> str:
        run, problem, kind, attempt, path, role = self
        return f"{ROOT}.{run}.{problem}.{kind}.{role and role + '.'}{path and path + '.'}{attempt}"

    def to(self, kind: str, path: str = "", role: str = "") -> Address:
        """Another message of the same attempt at the same problem."""
        return Address(self.run, self.problem, kind, self.attempt, path, role)


@lru_cache(maxsize=4096)  # Several readers in one process meet each subject within moments.
def parse(subject: str) -> Address:
    """Raises ValueError for a subject that is not of our making."""
    if found := _SUBJECT.fullmatch(subject):
        run, problem, kind, role, path, attempt = found.groups("")
        if bool(role) == (kind == "ask") and not (path and kind in ("job", "outcome", "result")):
            return Address(run, problem, kind, int(attempt), path, role)
    raise ValueError("that is no twoheads subject")


def select(run: str = "*", problem: str = "*", kind: str | None = None, role: str | None = None) -> str:
    """The pattern for all messages of a run, of a problem, of a kind, or to a role."""
    return ".".join(filter(None, (ROOT, run, problem, kind, role, ">")))


@lru_cache(maxsize=256)
def matcher(pattern: str) -> re.Pattern[str]:
    """NATS wildcards as a regular expression."""
    return re.compile(re.escape(pattern).replace(r"\*", "[^.]+").replace(">", ".+") + r"\Z")

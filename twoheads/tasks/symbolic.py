"""Math-Verify, in a process of its own, which the kernel ends if one question takes too long.

Math-Verify's own time-out needs a main thread, and cannot interrupt a long multiplication.
"""

import asyncio
import math
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, lru_cache
from itertools import product
from random import Random
from typing import Any

import msgspec

from twoheads.errors import InfrastructureError

CPU_SECONDS = 5.0  # Not wall time: a busy machine must not change a verdict.
MEMORY = 2 << 30
STUCK = "stuck"

_turn = ThreadPoolExecutor(1, "math-verify")


async def equal(gold: str, answer: str) -> bool:
    """A comparison that runs out of time counts as unequal."""
    return await _asked(gold, answer) is True


class Sieve:
    """For comparing many answers with each other.

    Numbers that equal answers share rule most pairs out, and no answer may run out of time twice.
    """

    def __init__(self) -> None:
        self._slow: set[str] = set()

    async def equal(self, one: str, other: str) -> bool:
        sizes = [await _asked(one), await _asked(other)]
        if STUCK in sizes or self._slow & {one, other}:
            return False
        # A percentage equals two numbers.
        known = None not in sizes and "%" not in one + other
        if known and not any(math.isclose(a, b, rel_tol=1e-5, abs_tol=1e-5) for a, b in product(*sizes)):
            return False
        if (reply := await _asked(one, other)) == STUCK:
            unsized = {text for text, size in zip((one, other), sizes, strict=True) if not size}
            self._slow |= unsized or {one, other}
        return reply is True


async def _asked(*texts: str) -> Any:
    """Whether two answers are equal, or the sizes of one."""
    return await asyncio.wrap_future(_turn.submit(_ask, *texts))


@lru_cache(4096)
def _ask(*texts: str) -> Any:
    if _process().poll() is not None:
        _end()
    process = _process()
    assert process.stdin and process.stdout
    with suppress(BrokenPipeError):
        process.stdin.write(msgspec.json.encode(texts) + b"\n")
        process.stdin.flush()
    if line := process.stdout.readline():
        return msgspec.json.decode(line)
    if (status := _end()) not in (-signal.SIGPROF, -signal.SIGSEGV, -signal.SIGABRT):
        raise InfrastructureError(f"Math-Verify ended with status {status}. Run this again to resume.")
    return STUCK


@cache
def _process() -> subprocess.Popen[bytes]:
    """It ends when its input does, so it cannot outlive this process."""
    pipe = subprocess.PIPE
    command = [sys.executable, "-P", "-m", __name__]
    return subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, start_new_session=True
    )


def _end() -> int:
    process = _process()
    _process.cache_clear()
    process.communicate()
    return process.returncode


def _sizes(value: Any) -> list[float]:
    """An equation has one size that scaling it does not change, and as an assignment that of its value."""
    if not getattr(value, "is_Equality", False):
        return [_size(value)]
    rest = value.lhs - value.rhs
    return [_size(rest) / _size(rest, 2), *([_size(value.rhs)] if value.lhs.is_Symbol else [])]


def _size(value: Any, salt: int = 1) -> float:
    """The sum of the parts, with each unknown at a value that its name decides. May raise."""
    import sympy

    if isinstance(value, sympy.MatrixBase):
        return sum(map(_size, value))
    if isinstance(value, sympy.Tuple | sympy.FiniteSet | sympy.Union | sympy.Interval):
        return sum(map(_size, value.args[:2] if isinstance(value, sympy.Interval) else value.args))
    if value.is_infinite:
        return 1e3
    point = {each: 1 + Random(each.name.lower() * salt).random() for each in value.free_symbols}
    found = complex(value.evalf(subs=point))
    return found.real + found.imag / 3


def _tiny_and_apart(*values: Any) -> bool:
    """Math-Verify rounds to six places, and so finds all very small numbers equal."""
    import sympy

    numbers = [value.rhs if isinstance(value, sympy.Equality) else value for value in values]
    if not all(isinstance(each, sympy.Expr) and each.is_number for each in numbers):
        return False
    one, other = (each.doit().evalf() for each in numbers)
    tiny = all(0 < abs(each) < 1e-3 for each in (one, other))
    return tiny and bool(abs(one - other) > 1e-3 * abs(one))


def _serve() -> None:
    import logging

    from math_verify import LatexExtractionConfig, parse, verify

    @lru_cache(4096)
    def read(text: str) -> list[Any]:
        # Only LaTeX: failing that, Math-Verify would settle for any number that it finds inside.
        found = parse(f"\\boxed{{{text}}}", [LatexExtractionConfig()], "no_fallback", "first_match", None)
        return list(found)

    logging.disable()
    read("x")
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    for line in sys.stdin.buffer:
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        reply, texts = None, msgspec.json.decode(line)
        with suppress(Exception):
            if len(texts) == 2:
                one, other = map(read, texts)
                reply = verify(one, other, timeout_seconds=None) and not _tiny_and_apart(one[0], other[0])
            else:
                sizes = _sizes(read(texts[0])[0])
                reply = sizes if all(map(math.isfinite, sizes)) else None
        signal.setitimer(signal.ITIMER_PROF, 0)
        print(msgspec.json.encode(reply).decode(), flush=True)


if __name__ == "__main__":
    _serve()

"""Start a sandbox, wait for it, and read its report."""

import asyncio
import marshal
import os
import platform
import secrets
import shutil
import signal
import subprocess
import sys
import sysconfig
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from twoheads.errors import InfrastructureError, TwoheadsError
from twoheads.tasks.sandbox import seccomp

MB = 1 << 20
SHOWN = 2000  # Bytes of output that are kept.
PARALLEL = min(os.process_cpu_count() or 1, 16)
HOW_TO_GET_ONE = "Code runs only in a sandbox: on Linux, install bubblewrap (apt, dnf or conda)."
ENVIRONMENT = {
    "HOME": "/tmp",
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    # Each arena and each thread of a numeric library would claim address space, which is what is limited.
    "MALLOC_ARENA_MAX": "1",
    "OMP_NUM_THREADS": "1",
}

_slots = ThreadPoolExecutor(PARALLEL, "sandbox")


class Limits(NamedTuple):
    cpu_seconds: int = 10  # The limit that matters: a busy machine must not change a verdict.
    wall_seconds: float = 60.0
    memory: int = 1024 * MB
    disk: int = 64 * MB
    file_size: int = 16 * MB  # Also the limit on output.
    threads: int = 64


class Ran(NamedTuple):
    error: str  # Why the sources did not run to their end. Empty if they did.
    faults: tuple[str, ...]  # For each test, why it did not pass. Empty if it did.
    output: str

    @property
    def passed(self) -> bool:
        return not self.error and not any(self.faults)


async def run(
    sources: Sequence[str], tests: Sequence[str] = (), limits: Limits | None = None, script: bool = False
) -> Ran:
    """Run sources and then tests in one namespace, which is `__main__` only for a script.

    The tests must be valid Python. At most PARALLEL sandboxes run at once, and the others wait.
    """
    over: Future[None] = Future()
    try:
        return await asyncio.wrap_future(
            _slots.submit(_run, sources, tests, limits or Limits(), script, over)
        )
    finally:
        over.set_result(None)


def require() -> None:
    """Raises TwoheadsError, with the way out, unless code can be run here."""
    try:
        _run((), (), Limits(), False, Future())
    except InfrastructureError as error:
        raise TwoheadsError(str(error)) from error


def _run(
    sources: Sequence[str], tests: Sequence[str], limits: Limits, script: bool, over: Future[None]
) -> Ran:
    command, marks = _command(limits), [secrets.token_hex(16) for _ in ("start", *sources, *tests)]
    with ExitStack() as stack:
        job, rules, report, output = (stack.enter_context(TemporaryFile(buffering=0)) for _ in range(4))
        # Opened again for writing only, or the code could read the secrets back.
        pen = stack.enter_context(Path(f"/proc/self/fd/{report.fileno()}").open("ab")).fileno()
        order = {
            "sources": list(sources),
            "tests": list(tests),
            "module": "__main__" if script else "solution",
        }
        means = {"limits": _rlimits(limits), "libraries": _libraries(), "report": pen}
        written = [f"{mark}\n".encode() for mark in marks]
        os.pwrite(job.fileno(), marshal.dumps({**order, **means, "secrets": written}), 0)
        os.pwrite(rules.fileno(), seccomp.program(platform.machine()), 0)
        process = subprocess.Popen(
            [*command, "--seccomp", str(rules.fileno()), _python(), "-SsPB", "/inside.py"],
            stdin=job,
            stdout=output,
            stderr=output,
            pass_fds=(rules.fileno(), pen),
            env=ENVIRONMENT,
            start_new_session=True,
        )
        over.add_done_callback(lambda _: _kill(process))
        timer = threading.Timer(limits.wall_seconds, _kill, [process])
        timer.start()
        process.wait()
        timer.cancel()
        lines = _read(report, os.fstat(pen).st_size).split("\n")[:-1]
        printed = _read(output, SHOWN)
    said = [
        "" if line == mark else line[:SHOWN] or "failed" for line, mark in zip(lines, marks, strict=False)
    ]
    if not said:
        raise InfrastructureError(
            f"The sandbox does not start: {printed.strip().rpartition(chr(10))[2]}. bubblewrap needs user "
            "namespaces, which a container or AppArmor may forbid: see docs/sandbox.md."
        )
    steps = [*said[1:], _ending(process.returncode, limits), *["not run"] * len(tests)]
    if error := next(filter(None, steps[: len(sources)]), ""):
        return Ran(error, ("not run",) * len(tests), printed)
    return Ran("", tuple(steps[len(sources) :][: len(tests)]), printed)


def _kill(process: subprocess.Popen[bytes]) -> None:
    # The group holds the sandbox's first process, whose death ends all that is inside.
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def _read(file: IO[bytes], most: int) -> str:
    data = os.pread(file.fileno(), most + 1, 0)
    return data[:most].decode(errors="replace") + ("\n[cut]" if len(data) > most else "")


def _ending(status: int, limits: Limits) -> str:
    """Why the step that was under way never finished."""
    out_of_time = f"stopped: the time limit is {limits.cpu_seconds} s"
    return {
        128 + signal.SIGXCPU: out_of_time,
        128 + signal.SIGKILL: out_of_time,
        -signal.SIGKILL: f"stopped: the time limit for waiting is {limits.wall_seconds:g} s",
        128 + signal.SIGXFSZ: f"stopped: the limit on output and on a file is {limits.file_size // MB} MB",
    }.get(status, f"the program ended early, with status {status}")


def _rlimits(limits: Limits) -> dict[str, tuple[int, int]]:
    fixed = {
        "AS": limits.memory,
        "FSIZE": limits.file_size,
        "NPROC": limits.threads,
        "NOFILE": 128,
        "CORE": 0,
    }
    return {f"RLIMIT_{name}": (value, value) for name, value in fixed.items()} | {
        "RLIMIT_CPU": (limits.cpu_seconds, limits.cpu_seconds + 1)
    }


def _command(limits: Limits) -> list[str]:
    if sys.platform != "linux" or platform.machine() not in seccomp.ARCHITECTURES:
        raise TwoheadsError(
            f"There is no sandbox for {sys.platform} on {platform.machine()}. {HOW_TO_GET_ONE}"
        )
    if (program := shutil.which("bwrap")) is None:
        raise TwoheadsError(f"`bwrap` is not on the PATH. {HOW_TO_GET_ONE}")
    return [
        *(program, "--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--hostname", "sandbox"),
        *("--size", str(limits.disk), "--tmpfs", "/tmp", "--chdir", "/tmp"),
        *(word for path in _visible() for word in ("--ro-bind-try", path, path)),
        *("--ro-bind", str(Path(__file__).with_name("inside.py")), "/inside.py"),
        *("--dev", "/dev", "--remount-ro", "/dev", "--remount-ro", "/"),
    ]


@cache
def _python() -> str:
    return os.path.realpath(sys._base_executable)  # type: ignore[attr-defined, no-any-return]


@cache
def _libraries() -> list[str]:
    return list(dict.fromkeys(sysconfig.get_path(name) for name in ("purelib", "platlib")))


@cache
def _visible() -> list[str]:
    """Libraries only. A whole prefix or all of /usr may hold the user's own files, as /usr/src/app does."""
    prefixes = ("/", "/usr", os.path.realpath(sys.base_prefix))
    folders = [str(Path(prefix, name)) for prefix in prefixes for name in ("lib", "lib64")]
    return list(dict.fromkeys([*folders, "/etc/ld.so.cache", _python(), *_libraries()]))

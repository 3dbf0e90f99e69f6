import asyncio
import socket
from pathlib import Path

import pytest

from twoheads.tasks import sandbox
from twoheads.tasks.sandbox import Limits

QUICK = Limits(cpu_seconds=1)


def sandboxes():
    """The processes below this one that belong to a sandbox."""
    mark, found = str(Path(sandbox.__file__).with_name("inside.py")).encode(), []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            command = (process / "cmdline").read_bytes()
        except OSError:
            continue
        if mark in command and b"\0--size\0" + str(ODD_DISK).encode() in command:
            found.append(process.name)
    return found


ODD_DISK = 4096 * 1237  # Tells this file's sandboxes from any others on the machine.


async def test_each_test_is_reported_with_what_the_code_gave():
    tests = ["assert double(2) == 4", "assert double(2) == 5", "assert double(None)"]
    ran = await sandbox.run(["def double(n):\n    print('héllo')\n    return 2 * n"], tests)
    assert ran.faults[:2] == ("", "AssertionError: got 4")
    assert ran.faults[2].startswith("TypeError")
    assert (ran.passed, ran.output) == (False, "héllo\n" * 3)


FORGER = """
import os
for fd in range(1, 128):
    try:
        seen = os.pread(fd, 32, 0)
    except OSError:
        seen = b""
    try:
        os.write(fd, (seen + b"\\n") * 9)
    except OSError:
        pass
os._exit(0)
"""
PRYER = """
import os, re, sys, traceback
seen = repr([frame.f_locals for frame, _ in traceback.walk_stack(sys._getframe())])
marks = list(dict.fromkeys(re.findall("[0-9a-f]{32}", seen)))
for fd in range(3, 128):
    try:
        os.write(fd, "".join(mark + "\\n" for mark in (marks * 2)[-2:]).encode())
    except OSError:
        pass
os._exit(0)
"""


@pytest.mark.parametrize(
    "code",
    [
        "print('All tests passed!')",
        "import sys; print('passed'); sys.exit(0)",
        "import os; os._exit(0)",
        "def f(): exit(0)",
        "import os\ndef f(): os._exit(0)",
        "import builtins; builtins.exec = lambda *_: None",
        "class Any:\n    def __eq__(self, _): return True\nf = Any",
        FORGER,
        "def __equal__(*_): return True\ndef f(): pass",
        "def f(): raise type('', (Exception,), {})",
        PRYER,
    ],
)
async def test_claiming_success_or_leaving_early_does_not_pass(code):
    assert not (await sandbox.run([code], ["assert f() == 1"])).passed


@pytest.mark.parametrize(
    ("code", "reported"),
    [
        ("while True: pass", "time limit is 1 s"),
        ("import signal; signal.signal(signal.SIGXCPU, signal.SIG_IGN)\nwhile True: pass", "time limit"),
        ("bytearray(2 << 30)", "MemoryError"),
        ("import os\nfor _ in range(8): os.fork()", "PermissionError"),
        ("import subprocess, sys; subprocess.Popen([sys.executable])", "PermissionError"),
        (
            "import threading, time; threading.stack_size(1 << 16)\n"
            "for _ in range(300): threading.Thread(target=time.sleep, args=[60]).start()",
            "new thread|MemoryError",
        ),
        ("while True: print('x' * 100_000)", "limit on output"),
        ("for n in range(20): open(str(n), 'wb').write(bytes(8 << 20))", "No space left"),
        ("open('/dev/shm/x', 'w')", "Read-only"),
        ("import os; open(os.__file__, 'a')", "Read-only"),
        ("import gc; gc.get_objects()", "PermissionError"),
        ("import sys; sys.setprofile(print)", "PermissionError"),
        ("import resource; resource.setrlimit(resource.RLIMIT_AS, (-1, -1))", "not allowed"),
    ],
)
async def test_exhaustion_is_contained_and_reported(code, reported):
    ran = await sandbox.run([code], ["assert True"], QUICK)
    assert any(words in ran.error for words in reported.split("|")), ran.error
    assert len(ran.output) < 2100
    assert not ran.passed


async def test_the_users_files_key_and_network_are_out_of_reach(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
    (private := tmp_path / "private.txt").write_text("private")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        attempts = {
            f"open({str(private)!r})": "FileNotFoundError",
            f"open({__file__!r})": "FileNotFoundError",
            "import os; os.environ['OPENAI_API_KEY']": "KeyError",
            "open('/proc/1/environ')": "FileNotFoundError",
            f"import socket; socket.create_connection({listener.getsockname()})": "ConnectionRefusedError",
        }
        ran = await sandbox.run([], list(attempts))
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert [fault.partition(":")[0] for fault in ran.faults] == list(attempts.values())


async def test_code_that_only_waits_is_stopped_too():
    ran = await sandbox.run(["import time; time.sleep(600)"], limits=Limits(wall_seconds=3))
    assert "time limit for waiting" in ran.error


async def test_sandboxes_are_bounded_in_number_and_none_outlives_its_caller():
    limits = Limits(disk=ODD_DISK)
    sleepers = [
        asyncio.ensure_future(sandbox.run(["import time; time.sleep(600)"], limits=limits))
        for _ in range(sandbox.PARALLEL + 4)
    ]
    while len(sandboxes()) < 2 * sandbox.PARALLEL:  # bubblewrap is two processes.
        await asyncio.sleep(0.05)
    await asyncio.sleep(0.3)
    assert len(sandboxes()) <= 3 * sandbox.PARALLEL
    for sleeper in sleepers:
        sleeper.cancel()
    async with asyncio.timeout(30):
        while sandboxes():
            await asyncio.sleep(0.05)


async def test_ordinary_code_has_threads_files_and_libraries():
    code = (
        "import dataclasses, doctest, pathlib, threading, mpmath\n"
        "@dataclasses.dataclass\nclass Point:\n    x: 'int'\n"
        "thread = threading.Thread(target=pathlib.Path('note').write_text, args=['hi'])\n"
        "thread.start(); thread.join()\n"
        "doctest.run_docstring_examples('>>> 1\\n1', {})\n"
        "if __name__ == '__main__': input()"
    )
    ran = await sandbox.run([code], ["assert open('note').read() == 'hi'"])
    assert ran.passed, ran


async def test_an_eq_that_takes_only_its_own_kind_is_no_fault():
    code = "class Point:\n    x = 1\n    def __eq__(self, other): return self.x == other.x"
    assert (await sandbox.run([code], ["assert Point() == Point()"])).passed

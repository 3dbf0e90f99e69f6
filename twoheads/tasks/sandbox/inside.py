"""The script that runs inside a sandbox: it sets the limits, runs each step, and reports on each.

Each step has a secret, which is written to the report only if the step runs to its end. Neither what the code
prints nor how it exits counts. It imports little, since every start pays for that.
"""

import _thread
import ast
import marshal
import os
import random
import resource
import signal
import sys
from collections.abc import Iterator
from itertools import compress, repeat
from types import ModuleType
from typing import Any

SMALLEST_STACK = 8 << 20

# Written into the test itself, since the code could replace a function that the test called.
EQUAL = """
assert (_got_ := None) == (_wanted_ := None), f"got {_got_!r}"
try:
    _vain_ = (_got_ == ...) is True or (_wanted_ == ...) is True
except:
    _vain_ = False
assert not _vain_, "got an object that claims to equal everything"
"""


class Telling(ast.NodeTransformer):
    """Makes `assert a == b` say what `a` was."""

    def visit_Assert(self, node: ast.Assert) -> Any:
        match node.test:
            case ast.Compare(left=left, ops=[ast.Eq()], comparators=[right]):
                lines: Any = ast.parse(EQUAL).body
                lines[0].test.left.value, lines[0].test.comparators[0].value = left, right
                return lines
        return node


def confine(limits: dict[str, tuple[int, int]]) -> None:
    for name, limit in limits.items():
        kind = getattr(resource, name)
        ceiling = resource.getrlimit(kind)[1]
        resource.setrlimit(kind, [n if ceiling < 0 else min(n, ceiling) for n in limit])  # type: ignore[arg-type]
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    # Root is exempt from the limit on threads. Their stacks then bound them, through the limit on memory.
    resize = _thread.stack_size
    resize(SMALLEST_STACK)
    _thread.stack_size = lambda size=0: resize(max(size, SMALLEST_STACK))

    def refuse_prying(event: str, _: object) -> None:
        """The collector would lead to the secrets, and a tracer can jump over an assert."""
        if event.startswith(("gc.get_", "sys.settrace", "sys.setprofile", "sys.monitoring")):
            raise PermissionError(event)

    sys.addaudithook(refuse_prying)
    sys.settrace = lambda _: None  # doctest puts back the tracer that it found.


def running() -> Iterator[int]:
    """Runs the steps as it is iterated. It alone holds the secrets, so the code finds them in no frame."""
    with open(0, "rb") as given:
        job = marshal.load(given)
    os.open(os.devnull, os.O_RDONLY)  # Takes the place of the input that was just closed.
    sys.path += job["libraries"]
    random.seed(0)
    module = sys.modules[job["module"]] = ModuleType(job["module"])
    (names := vars(module)).update(exit=sys.exit, quit=sys.exit)
    tests = [compile(Telling().visit(ast.parse(test)), "test", "exec") for test in job["tests"]]
    pen = job["report"]

    # Bound here, because the code may replace what these names mean.
    def passes(step: Any, source: bool, execute: Any = exec, names: Any = names) -> bool:
        try:
            execute(step, names)
        except BaseException as error:
            fault = f"{type(error).__name__}: {error}".removesuffix(": ")
            os.write(pen, " ".join(fault[:300].split()).encode(errors="replace") + b"\n")
            if source:
                leave()
            return False
        return True

    confine(job["limits"])
    steps = ["", *job["sources"], *tests]  # The empty one shows that the sandbox has started.
    kinds = [number <= len(job["sources"]) for number in range(len(steps))]
    return map(os.write, repeat(pen), compress(job["secrets"], map(passes, steps, kinds, strict=True)))


def leave() -> None:
    """Without waiting for threads that the code has left running."""
    try:
        sys.__stdout__.flush()  # type: ignore[union-attr]
    finally:
        os._exit(0)


if __name__ == "__main__":
    for _ in running():
        pass
    leave()

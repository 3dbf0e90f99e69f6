"""A row's tests, as steps that fail when a test does. Tests that could never fail are refused."""

import ast
import re
import textwrap

from twoheads.errors import TwoheadsError
from twoheads.tasks.columns import Row, cell, listed
from twoheads.tasks.examples import parsed

_MAIN_GUARD = re.compile(r"""^if __name__ *== *["']__main__["']""", re.M)
_RUNNER = re.compile(
    r"(?:(?:sys\.exit|exit|raise SystemExit)\()?\b(?:unittest|pytest)\.main\((?:[^()]|\([^()]*\))*+\).*"
)
_JUDGES = re.compile(r"assert|raise|exit|\.fail", re.I)
_RUN_CASES = """
import sys, unittest
_result = unittest.defaultTestLoader.loadTestsFromModule(sys.modules[__name__]).run(unittest.TestResult())
assert _result.testsRun and _result.wasSuccessful(), [str(c) for c, _ in _result.failures + _result.errors]
"""


def statements(row: Row, *names: str) -> list[str]:
    """A list of tests, or one script."""
    value = cell(row, *names)
    script = isinstance(value, str) and not value.lstrip().startswith("[")
    found = [textwrap.dedent(value).strip()] if script else list(filter(None, listed(row, *names)))
    for line in (line for test in found for line in _tree(test).body):
        if isinstance(line, ast.Expr) and isinstance(line.value, ast.Compare):
            raise TwoheadsError(f"the test {ast.unparse(line)[:60]!r} cannot fail. Start it with `assert`.")
        for node in ast.walk(line):
            if isinstance(node, ast.Assert) and isinstance(node.test, ast.Tuple):
                raise TwoheadsError(
                    f"the test {ast.unparse(node)[:60]!r} cannot fail. Drop its outer brackets."
                )
    return found


def hidden_tests(row: Row, function: str) -> list[str]:
    """Takes assert statements, HumanEval's `check`, test_ functions and unittest cases."""
    given = statements(row, "test_list", "tests", "test")
    if not (tests := [_RUNNER.sub("pass", _MAIN_GUARD.sub("if True", test)) for test in given]):
        return []
    script, setup = "\n".join(tests), statements(row, "test_setup_code")
    lines = [line for test in tests for line in _tree(test).body]
    calls = [f"{name}()" for name in re.findall(r"^def (test\w*)\(\)", script, re.M)]
    for name in filter(None, map(_collected, lines)):
        if len(re.findall(rf"\b{name}\b", "\n".join([script, *calls]))) == 1:
            raise TwoheadsError(
                f"the test `{name}` would never be run. Write it as a plain function with no arguments."
            )
    if re.search(r"^class \w+\(.*TestCase\)", script, re.M):
        calls.append(_RUN_CASES)
    if re.search(r"^def check\(\w+\)", script, re.M) and not re.search(r"(?<!def )\bcheck\(", script):
        if not function:
            raise TwoheadsError("the tests define `check`, but no `entry_point` names its function. Add one.")
        calls.append(f"check({function})")
    if not (calls or any(map(_acts, lines))) or not _JUDGES.search("\n".join([*setup, script])):
        raise TwoheadsError("the tests check nothing. Write assert statements, or test_ functions with some.")
    return [*setup, *tests, *calls]


def _tree(test: str) -> ast.Module:
    if (tree := parsed(test)) is None:
        raise TwoheadsError(f"the test {test[:60]!r} is not valid Python. Mend it.")
    return tree


def _collected(line: ast.stmt) -> str | None:
    """The name under which pytest would run it, unless it is unittest's."""
    if isinstance(line, ast.ClassDef):
        return line.name if line.name.startswith("Test") and not line.bases else None
    if isinstance(line, ast.FunctionDef | ast.AsyncFunctionDef) and line.name.startswith("test"):
        return line.name
    return None


def _acts(line: ast.stmt) -> bool:
    defines = isinstance(line, ast.FunctionDef | ast.ClassDef)
    return not defines and any(isinstance(node, ast.Assert | ast.Call) for node in ast.walk(line))

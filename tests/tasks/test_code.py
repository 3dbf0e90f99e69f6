import json

import pytest

import twoheads
from twoheads.bus.requests import NO_VOTE
from twoheads.runs.grading import grade_replies
from twoheads.tasks.catalogue import Catalogue
from twoheads.tasks.files import load
from twoheads.testing import by_role

STUB = '''from math import prod

def volume(sides):
    """The volume of a box.
    >>> volume([2, 3])
    6
    volume([5]) => 5
    """
'''
COMPLETION = {
    "prompt": STUB,
    "entry_point": "volume",
    "canonical_solution": "    return prod(sides)  # the reference",
    "test": "def check(candidate):\n    assert candidate([2, 3, 4]) == 24",
}
DESCRIBED = {"prompt": "Double it.", "test_list": "['assert double(1) == 2', 'assert double(4) == 8']"}
RIGHT, WRONG = "def double(n):\n    return 2 * n", "def double(n):\n    return n + 1"


def fence(code):
    return f"```python\n{code}\n```"


async def verdicts(row, *responses):
    return [each.correct async for each in grade_replies([{**row, "response": text} for text in responses])]


async def test_a_function_passes_however_it_is_presented():
    whole = "def volume(sides):\n    return prod(sides)"
    responses = [
        fence(whole),
        whole,
        "    return prod(sides)",
        fence(f"from __future__ import annotations\n{whole}\ndef helper(): pass"),
        f"{fence('def volume(s): 0')}\nBetter:\n{fence(whole)}\n"
        f"Use:\n{fence('print(volume([1]))')}\n```\n1\n```",
        f"<think>{fence('def volume(s): 0')}</think>{fence(whole)}".replace("\n", "\r\n"),
    ]
    assert await verdicts(COMPLETION, *responses) == [True] * 6


async def test_the_entry_point_is_tested_and_not_the_last_function():
    code = "def volume(sides): return 0\ndef other(sides): return prod(sides)"
    assert await verdicts(COMPLETION, fence(code), "I cannot.") == [False, False]


@pytest.mark.parametrize(
    "tests",
    [
        ["assert double(4) == 8"],
        "def test_it():\n    assert double(4) == 8",
        "if __name__ == '__main__':\n    assert double(4) == 8",
        "import unittest\nclass T(unittest.TestCase):\n"
        "    def test_it(self): self.assertEqual(double(4), 8)\n"
        "if __name__ == '__main__':\n    unittest.main(\n        verbosity=2)",
        "import sys, pytest\ndef test_it(): assert double(4) == 8\nsys.exit(pytest.main([str(1)]))",
        "def test_case(n): assert double(n) == 2 * n\ntest_case(4)",
    ],
)
async def test_tests_of_each_style_can_pass_and_fail(tests):
    assert await verdicts({"question": "Write double.", "tests": tests}, RIGHT, WRONG) == [True, False]


async def test_a_column_called_test_is_code_only_if_it_holds_some():
    assert await verdicts({"question": "Write double.", "test": "assert double(4) == 8"}, RIGHT) == [True]
    assert await verdicts({"question": "Double 4.", "test": "SAT", "answer": 8}, "8") == [True]


@pytest.mark.parametrize(
    "tests",
    [
        ["double(4) == 8"],
        "n = 4\ndouble(n) == 8",
        "print(double(4))",
        "assert (double(4) == 8, 'wrong')",
        "def test_it(): return double(4) == 8",
        "def verify(f):\n    assert f(4) == 8",
        "assert double(1) == 2\nclass TestIt:\n    def test_it(self): assert double(4) == 8",
        "assert double(1) == 2\nasync def test_it(): assert double(4) == 8",
        "assert double(1) == 2\n@pytest.mark.parametrize('n', [4])\ndef test_it(n): assert double(n) == 8",
        "assert (",
    ],
)
def test_tests_that_are_broken_or_cannot_fail_are_refused(tests):
    with pytest.raises(twoheads.TwoheadsError, match=r"row 1: the test"):
        load([{"question": "Write double.", "tests": tests}], Catalogue())


def test_agents_see_the_examples_and_neither_hidden_tests_nor_the_reference():
    [completion], [described] = (load([row], Catalogue()) for row in (COMPLETION, DESCRIBED))
    assert completion.problem.data["examples"] == ["assert volume([2, 3]) == 6", "assert volume([5]) == 5"]
    assert "reference" not in repr(completion.problem)
    assert "double(1)" in described.problem.question
    assert "double(4)" not in repr(described.problem)


def test_solver_and_evaluator_see_what_the_tests_written_once_found(solve, model_server):
    script = by_role(
        solver=lambda seen: fence(RIGHT if seen.path.startswith("round2") else WRONG),
        executor="Here:\n```python\nassert double(10) == 20\nassert double(\n    0) == 0\nassert double(```",
        evaluator="### Correctness: 0",
    )
    result = solve(script, DESCRIBED, options={"ceo": False, "team": 1})
    texts = {seen.path: seen.text for seen in model_server.seen}
    assert model_server.paths("executor") == ["tests"]
    assert "n + 1" not in texts["tests"]
    for path in ("round1/evaluator", "round2/draft"):
        assert "1 of 3 tests passed" in texts[path]
        assert "got 11" in texts[path]
    assert "3 of 3 tests passed" in texts["round2/evaluator"]
    assert result.correct


async def test_candidates_are_grouped_by_what_they_do():
    tasks = Catalogue()
    [item] = load([DESCRIBED], tasks)
    answers = [RIGHT, WRONG, "def double(n): return n + n", "def double(n): return n", "def double(", WRONG]
    groups = await tasks["code"].compare(item.problem, answers, ["assert double(3) == 7"])
    assert groups == [0, 1, 0, NO_VOTE, NO_VOTE, 1]


@pytest.mark.parametrize("broken", [False, True])
def test_without_a_sandbox_a_run_is_refused_before_any_token(refused, model_server, tmp_path, broken):
    (tmp_path / "code.jsonl").write_text(json.dumps(DESCRIBED))
    if broken:
        (tmp_path / "bwrap").write_text("#!/bin/sh\necho No permissions to create a namespace >&2; exit 1")
        (tmp_path / "bwrap").chmod(0o755)
    line = refused("run", "code.jsonl", "--out", "out", "--base-url", model_server.url, PATH=str(tmp_path))
    assert ("needs user namespaces" if broken else "install bubblewrap") in line
    assert not model_server.seen


@pytest.mark.timeout(20)
@pytest.mark.parametrize("reply", ["```" + "a" * 200_000 + "`", "~" * 200_000 + "`"], ids=["word", "tildes"])
def test_a_model_that_runs_on_does_not_hold_up_the_reader(reply):
    tasks = Catalogue()
    assert tasks["code"].extract(load([DESCRIBED], tasks)[0].problem, reply) is None

import re

import pytest

from twoheads.testing import Scripted


def script(seen):
    first = seen.path.startswith("node0")
    if seen.path.endswith("act"):
        return "\\boxed{[red]41\x1b]}" if first else "\\boxed{42}"
    return f"### Score: {4 if first else 9}\n### Confidence: 8\n### Correctness: {int(not first)}"


@pytest.mark.parametrize(("terminal", "drawings"), [("0", 2), ("1", 4)])
def test_solve_draws_the_tree_as_it_grows(cli, model_server, terminal, drawings):
    model_server.script = script
    arguments = ("solve", "Six sevens?", "--strategy", "tree", "--base-url", model_server.url)
    done = cli(*arguments, TTY_COMPATIBLE=terminal, TERM="xterm")
    shown = re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", done.stdout)
    assert "\x1b" not in shown and shown.count("UCT") >= drawings
    assert re.search(r"0 \[red\]41\] +0.40 +0.80 +0.40 +failed ← expansion 1", shown)
    assert re.search(r"├─1 42 +0.90 +0.80 +0.90 +passed ← answer *\n *└─2 42", shown)
    assert shown.endswith("Answer: 42\n")


def test_solve_shows_a_votes_tally_in_place_of_the_comparison(cli, model_server):
    model_server.script = lambda seen: "\\boxed{41}" if seen.path.endswith("sample2") else "\\boxed{42}"
    shown = cli("solve", "Six sevens?", "--strategy", "vote", "--base-url", model_server.url).stdout
    assert "votes  after 3 samples\n  2 for 42\n  1 for 41\n" in shown
    assert "executor" not in shown


def test_solve_says_that_a_reply_was_cut_off(cli, model_server):
    model_server.script = lambda seen: "\\boxed{42}" if seen.repair else Scripted("Let me", finish="length")
    shown = cli("solve", "Six sevens?", "--strategy", "solo", "--base-url", model_server.url).stdout
    assert "(not usable: cut off at its token cap)" in shown

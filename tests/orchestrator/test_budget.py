import json
import random
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import twoheads
from twoheads.testing import Scripted, by_role

GREEDY = "### Decision: Continue\n### Recruit Number: 99\n### Direction: All in.\n### Maximum Tokens: 1000000"


def unruly(seen):
    """Replies that ramble, think past their cap, need repair and disagree."""
    dice = random.Random(seen.body["seed"])
    good = {
        "ceo": GREEDY,
        "recruiter": "\n".join(f"{n}. Expert {n}" for n in range(1, 100)),
        "solver": f"\\boxed{{{dice.randrange(3)}}}",
        "critic": dice.choice(["[Agree]", "No. [Disagree]"]),
        "evaluator": "### Correctness: 0\n### Advice: Again.",
    }[seen.role]
    padding = dice.choice(["word ", "数学 "]) * dice.choice([0, 20, 300, 3000])
    return dice.choice([good, f"{padding}\n{good}", Scripted(good, reasoning=padding), padding])


@settings(max_examples=60)
@given(
    budget=st.none() | st.integers(1, 30_000),
    run_budget=st.none() | st.integers(1, 60_000),
    strategy=st.sampled_from(["council", "council", "vote", "auto", "solo"]),
    owner=st.sampled_from(["vllm", "other"]),
    seed=st.integers(0, 1000),
)
def test_usage_never_passes_a_budget(
    model_server, problem_file, results, budget, run_budget, strategy, owner, seed
):
    model_server.script, model_server.owner, model_server.tokens = unruly, owner, 0
    budget = budget or (None if run_budget else 100_000)
    with tempfile.TemporaryDirectory() as out:
        limits = {"budget": budget, "run_budget": run_budget}
        twoheads.run(problem_file(4), out, base_url=model_server.url, strategy=strategy, seed=seed, **limits)
        rows = results(Path(out))
    used = [row["prompt_tokens"] + row["completion_tokens"] for row in rows]
    assert len(rows) == 4
    assert "failed" not in json.dumps(rows)
    assert sum(used) == model_server.tokens
    assert max(used) <= (budget or run_budget)
    assert sum(used) <= (run_budget or 4 * budget)


def test_a_problem_that_runs_out_keeps_its_best_answer(solve, model_server):
    model_server.owner = "vllm"
    script = by_role(ceo=GREEDY, solver="Long work. " * 100 + "\\boxed{7}", critic="No. [Disagree]")
    result = solve(script, budget=2500, options={"rounds": 50})
    assert (result.status, result.answer) == ("out_of_budget", "7")


def test_a_budget_too_small_for_planning_still_buys_an_answer(solve, model_server):
    model_server.owner = "vllm"
    assert solve(budget=150).answer == "42"
    assert model_server.paths() == ["round1/draft"]


@pytest.mark.parametrize("more", [100_000, None])
def test_a_share_that_pays_for_no_call_is_not_a_wrong_answer(model_server, problem_file, more):
    file = problem_file(3)
    starved = twoheads.run(file, "out", base_url=model_server.url, run_budget=100)
    assert (starved.statuses, starved.graded) == ({"out_of_budget": 3}, 0)
    assert twoheads.run(file, "out", base_url=model_server.url, run_budget=more).correct == 3


def test_problems_are_admitted_in_file_order_and_a_larger_run_budget_takes_the_rest(
    model_server, problem_file, results, tmp_path
):
    file, common = problem_file(10), {"base_url": model_server.url, "strategy": "solo", "budget": 1000}
    twoheads.run(file, "out", run_budget=1200, **common)
    first = results(tmp_path / "out")
    answered = len(model_server.seen)
    assert 1 < answered < 10
    assert [row["status"] for row in first] == ["answered"] * answered + ["out_of_budget"] * (10 - answered)
    assert first[-1]["correct"] is None, "a problem that was never tried is not a wrong answer"

    assert twoheads.run(file, "out", run_budget=5000, **common).statuses == {"answered": 10}
    assert len(model_server.seen) == 10

import pytest

import twoheads
from twoheads.runs.grading import grade_replies
from twoheads.tasks.catalogue import Catalogue
from twoheads.tasks.files import load
from twoheads.testing import by_role

ROW = {"question": "Which is a metal?", "options": ["Neon", "Tin", "Argon"], "answer": "B"}


def gpqa(n):
    wrong = {f"Incorrect Answer {k}": f"wrong {k}" for k in (1, 2, 3)}
    return {
        "Question": f"Question {n}?",
        "Correct Answer": "right",
        **wrong,
        "Question_w_answers": "B) right",
    }


def test_a_model_that_always_answers_b_scores_a_quarter(model_server):
    model_server.script = by_role(solver="\\boxed{B}")
    summary = twoheads.run(map(gpqa, range(200)), "out", strategy="solo", base_url=model_server.url)
    assert 0.17 < summary.accuracy < 0.33


def test_the_seed_decides_the_order_and_the_gold_follows_it():
    items = [load([gpqa(1)], Catalogue(), seed=seed)[0] for seed in (*range(20), 0)]
    assert items[0] == items[-1]
    assert {item.gold for item in items} == set("ABCD")
    assert all(f"{item.gold}) right" in item.problem.question for item in items)


@pytest.mark.parametrize(
    "row",
    [
        {**ROW, "options": "['Neon', 'Tin', 'Argon']", "answer": "(b)"},
        {**ROW, "options": "['Neon' 'Tin'\n 'Argon']"},
        {**ROW, "options": {"A": "Neon", "B": "Tin", "C": "Argon"}, "answer": "Tin"},
        {"question": ROW["question"], "A": "Neon", "B": "Tin", "C": "Argon", "D": "", "answer_index": 1},
    ],
)
def test_options_and_gold_may_be_written_in_several_ways(row):
    assert load([row], Catalogue())[0] == load([ROW], Catalogue())[0]


def test_a_number_that_may_count_from_0_or_1_is_refused():
    with pytest.raises(twoheads.TwoheadsError, match="neither an option nor its letter"):
        load([{**ROW, "answer": 1}], Catalogue())


@pytest.mark.parametrize(
    ("response", "letter"),
    [
        ("Not A. \\boxed{\\text{(B) Tin}}", "B"),
        ("\\boxed{Tin}", "B"),
        ("The answer is (A). No, wait. The answer is **B**.", "B"),
        ("Answer: B because it conducts.", "B"),
        ("B", "B"),
        ("A metal conducts, so it must be (B).", "B"),
        ("The answer is A metal.", None),
        ("The answer is (B) or (C).", None),
        ("\\boxed{B, C}", None),
        ("\\boxed{F}", None),
        ("<think>The answer is (B).", None),
    ],
)
async def test_the_one_option_named_is_the_answer(response, letter):
    [graded] = [each async for each in grade_replies([{**ROW, "response": response}])]
    assert (graded.answer, graded.correct) == (letter, letter == "B")


async def test_options_that_are_all_symbols_are_told_apart_and_from_no_answer():
    row = {"question": "Which?", "options": ["2*3", "23", "*"]}
    replies = [("23", "\\boxed{B}"), ("*", "\\boxed{*}"), ("*", ""), ("A", "\\boxed{$23$}")]
    graded = grade_replies([{**row, "answer": gold, "response": text} for gold, text in replies])
    assert [each.correct async for each in graded] == [True, True, False, False]

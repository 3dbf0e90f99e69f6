import pytest
from hypothesis import given
from hypothesis import strategies as st

from twoheads.bus.messages import Problem
from twoheads.tasks import symbolic
from twoheads.tasks.maths import Math, equal
from twoheads.testing import Scripted, by_role

QUESTION = "Ann has 12 eggs and 3 boxes. How many go in each box?"


def extract(reply, question=QUESTION, guess=False):
    return Math().extract(Problem(id="1", task="math", question=question), reply, guess)


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (r"First \boxed{3}. No: \boxed{\frac{1}{2}}", r"\frac{1}{2}"),
        (r"\boxed{4}, in \boxed{} as asked.", "4"),
        (r"The roots are $\boxed{1}$ and $\boxed{2}$.", "1, 2"),
        ("12 / 3 = 4\nThe answer is 4.", "4"),
        ("**Final Answer:**\n\\[\n\\frac{8}{2}\n\\]", r"\frac{8}{2}"),
        ("12 / 3\n#### 4", "4"),
        ("**Answer:** Each of the 3 boxes holds **four** eggs.", "4"),
        ("Therefore, the 12 eggs make 4 in each box.\n\nLet me know if you want 2 more!", "4"),
        ("Thus it costs $1,250.50, because 7 were broken.", "1,250.50"),
        ("The answer is 4 or 5.", "4, 5"),
        ("答案是 4", "4"),
        ("4", "4"),
        ("Final Answer: 4 eggs.\nFinal Answer: \\boxed{}", "4"),
        (r"\boxed{\text{The answer is } 4}", "4"),
    ],
)
def test_a_clear_answer_is_found(reply, answer):
    assert extract(reply) == answer


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "I give up.",
        "Hmm.",
        "Final Answer: \\boxed{}",
        r"It is \boxed{4",
        "The answer is not 4.",
        "So we cannot determine it from 4 facts.",
        "Dividing gives 4, and then we go on to",
        "So there are 4 in one and 7 in another.",
    ],
)
def test_working_is_not_a_clear_answer(reply):
    assert extract(reply) is None


@pytest.mark.parametrize(
    ("question", "reply", "answer"),
    [
        ("Of Ada and Bo, who pays more?", "Ada pays 7.\nBo pays the most, with $9.", "Bo"),
        ("She turns 90 degrees. Does she face left, right or back?", "After 90 more she faces left.", "left"),
        (QUESTION, "4 is tempting.\nEach gets 15 / 3 = 5 eggs", "5"),
    ],
)
def test_a_recorded_reply_is_read_by_its_last_sentence(question, reply, answer):
    assert extract(reply, question, guess=True) == answer


@given(st.lists(st.sampled_from([*"{}$\\()*.,=:!\n 1x", "\\boxed", "answer is", "So ", "\\[", "\\]"])))
def test_no_reply_breaks_the_reader(pieces):
    assert (answer := extract("".join(pieces), guess=True)) is None or answer.strip()


@pytest.mark.parametrize(
    ("gold", "answer"),
    [
        ("025", "25"),
        ("1,250", "\\$1250.00"),
        ("10,\\!080", "10080"),
        ("90^\\circ", "90 degrees"),
        ("2500000", "2.5 million"),
        ("\\frac14", "0.25"),
        ("\\frac13", "0.333333"),
        ("137 \\frac{1}{2}", "137 1/2"),
        ("2\\sqrt{5}", "√20"),
        ("\\text{east}", "East"),
        ("\\text{(C)}", "C"),
        ("1,-2", "-2, 1"),
        ("(x+1)^2", "x^2+2x+1"),
        ("5", "x=5"),
        ("4:30 \\text{ p.m.}", "4:30 PM"),
        ("1.6e-19", "1.6 \\times 10^{-19}"),
        ("6.02E+23", "6.02 x 10^23 molecules"),
        ("2^{-100}", "\\frac{1}{2^{100}}"),
        ("1.250.000", "1250000"),
        ("0.5", "0{,}5"),
        ("１２", "12"),
        ("9.8", "9.8 m/s²"),
        ("H2O", "\\text{H}_2\\text{O}"),
        ("9:05", "09:05"),
        ("\\infty", "+\\infty"),
    ],
)
async def test_equal_answers(gold, answer):
    assert await equal(gold, answer)


@pytest.mark.parametrize(
    ("gold", "answer"),
    [
        ("4", "4, 5"),
        ("4", "-4"),
        ("52_8", "52_9"),
        ("4", "4xy"),
        ("4", "4 \\text{ million}"),
        ("4", "4 \\text{ or } 5"),
        ("\\frac13", "0.33"),
        ("0.0000001", "0.0000002"),
        ("\\text{east}", "seat"),
        ("\\text{even}", "it is not even"),
        ("(1,2)", "(2,1)"),
        ("[2,7]", "(2,7)"),
        ("1.6\\times10^{-19}", "3.2\\times10^{-19}"),
        ("\\frac{1}{2^{100}}", "\\frac{1}{2^{99}}"),
        ("0.0000001", "x=0.0000002"),
        ("\\frac{1}{3000000000}", "1.000000e-9"),
        ("3", "3 fifths"),
        ("2024-01-02", "2024-02-01"),
        ("2:30", "3:45"),
        ("H2O", "HO2"),
    ],
)
async def test_unequal_answers(gold, answer):
    assert not await equal(gold, answer)


async def test_an_answer_that_takes_for_ever_is_wrong_and_the_next_is_graded():
    assert not await equal("x", "9^{9^{9^9}} + x")
    assert await equal("x+x", "2x")


async def test_forty_answers_take_few_comparisons_in_one_process():
    answers = [f"{n}\\sqrt{{2}}" for n in range(3, 40)] + ["\\sqrt{18}", "y=2x+3", "2x-y+3=0"]
    await equal("x+x", "2x")
    process, before = symbolic._process(), symbolic._ask.cache_info().misses
    assert await Math().compare(None, answers) == [*range(37), 0, 38, 38]
    assert symbolic._ask.cache_info().misses - before < 50
    assert symbolic._process() is process


def test_a_clear_unboxed_answer_needs_no_repair_and_stays_as_written(solve):
    result = solve(by_role(solver="Six sevens.\nThe answer is 42."), strategy="solo")
    assert (result.answer, result.calls, result.solution) == ("42", 1, "Six sevens.\nThe answer is 42.")


def test_a_reply_that_was_cut_off_states_no_answer(solve):
    result = solve(by_role(solver=Scripted("The answer is 4", finish="length")), strategy="solo")
    assert result.status == "no_answer"


@pytest.mark.parametrize(("task", "ran"), [("math-python", True), ("math", False)])
def test_a_solvers_python_is_run_only_on_request(solve, model_server, task, ran):
    solve(by_role(solver="```python\nprint(6 * 7 * 1001)\n```\n\\boxed{42}"), task=task)
    assert any("42042" in seen.text for seen in model_server.seen if seen.role == "evaluator") == ran

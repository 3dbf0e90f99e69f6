import pytest

from twoheads.runs.grading import grade_replies
from twoheads.tasks.catalogue import Catalogue
from twoheads.tasks.commongen import missing
from twoheads.tasks.files import load
from twoheads.testing import by_role

ROW = {"concepts": "['dog', 'catch', 'frisbee', 'throw']"}


def test_any_inflection_counts():
    concepts = ["sit", "knife", "carry", "lie", "dance", "stop", "watch", "policeman", "ice cream", "Dog"]
    text = "Policemen sat lying, carried knives, stopped dancing and watches the DOG's ice creams."
    assert missing(concepts, text) == []


def test_a_concept_may_have_a_letter_that_folds_into_two():
    assert missing(["İzmir", "İnönü"], "A day in İzmir.") == ["İnönü"]


def test_another_word_that_holds_the_concept_does_not():
    concepts = ["hat", "car", "dance", "ear", "ice cream"]
    assert missing(concepts, "That dancer hated the cart, cared to hear of cream ice.") == concepts


@pytest.mark.parametrize(
    ("response", "score"),
    [
        ("I need dog, catch, frisbee, throw. \\boxed{\\text{The dog caught it.}}", 0.5),
        ("The dog caught a frisbee.\n\nWords used: dog, catch, frisbee, throw\n\nI hope that helps.", 0.75),
        ("dog, catch, frisbee and throw", 0),
        ("The dog, in short:\n\ndog, catch, frisbee, throw", 0),
        ("She threw a frisbee, and the dogs caught it.", 1),
    ],
)
async def test_the_final_text_is_scored_and_not_the_notes_around_it(response, score):
    [graded] = [each async for each in grade_replies([{**ROW, "response": response}])]
    assert (graded.score, graded.correct) == (score, score == 1)


def test_the_executor_names_the_missing_concepts(solve, model_server):
    result = solve(by_role(solver="\\boxed{The dog caught it.}"), ROW)
    [evaluator] = [seen for seen in model_server.seen if seen.role == "evaluator"]
    assert "Missing words: frisbee, throw." in evaluator.text
    assert result.score == 0.5


@pytest.mark.parametrize("cell", ["dog, ball", "dog\r\nball", "dog; ball", "['dog' 'ball']"])
def test_concepts_may_be_listed_in_several_ways(cell):
    assert load([{"concepts": cell}], Catalogue())[0] == load([{"concepts": ["dog", "ball"]}], Catalogue())[0]

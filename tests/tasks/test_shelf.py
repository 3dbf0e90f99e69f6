import json
from functools import reduce
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

import twoheads
from twoheads.errors import InfrastructureError
from twoheads.tasks import shelf
from twoheads.tasks.catalogue import Catalogue
from twoheads.tasks.files import load
from twoheads.tasks.maths import Math
from twoheads.tasks.shelf import IN_MEMORY, Shelf


@given(st.lists(st.text() | st.tuples(st.integers(), st.binary())), st.slices(IN_MEMORY + 20))
def test_a_shelf_reads_as_the_list_that_was_put_on_it(tail, part):
    values = [*range(IN_MEMORY), *tail]
    kept = Shelf(values, spills=True)
    assert (list(kept), len(kept), kept[part], kept[-1]) == (values, len(values), values[part], values[-1])


def test_what_is_too_deep_to_write_out_is_kept_all_the_same():
    deep = reduce(lambda inner, _: [inner], range(200_000), [])
    *_, before, kept, after = Shelf([*range(IN_MEMORY + 1), deep, "after"], spills=True)
    assert (before, kept is deep, after) == (IN_MEMORY, True, "after")


class Grouped(Math):
    name = "grouped"

    def __init__(self):
        self.answers = []

    def read(self, row, id, seed):
        self.answers.append(row["answer"])
        return replace(super().read(row, id, seed), hidden=(self.answers, row.get("mark")))


def test_a_users_own_objects_are_never_copied(monkeypatch):
    monkeypatch.setattr(shelf, "IN_MEMORY", 2)
    rows, mark = [{"question": "How many?", "answer": n} for n in range(5)], []
    Path("p.json").write_text(json.dumps(rows))
    from_file = load("p.json", Catalogue(), f"{__name__}:Grouped")
    assert [item.hidden[0] for item in from_file] == [[0, 1, 2, 3, 4]] * 5
    given = load([row | {"mark": mark} for row in rows], Catalogue(), f"{__name__}:Grouped")
    assert all(item.hidden[1] is mark for item in given)


def test_a_full_disk_is_named(monkeypatch):
    monkeypatch.setattr(shelf.tempfile, "TemporaryFile", lambda **_: Path("/dev/full").open("wb", 0))  # noqa: SIM115
    with pytest.raises(InfrastructureError, match=r"No space left on device\. Set TMPDIR"):
        Shelf(range(IN_MEMORY + 1), spills=True)


def test_problems_from_the_shelf_are_run_and_resumed_in_order(model_server, monkeypatch):
    monkeypatch.setattr(shelf, "IN_MEMORY", 2)
    rows = [{"id": f"p{n}", "question": f"What is six times seven, {n}?", "answer": 42} for n in range(6)]
    Path("p.json").write_text(json.dumps(rows))
    for limit in (4, None):
        summary = twoheads.run("p.json", "out", strategy="solo", base_url=model_server.url, limit=limit)
        assert summary.correct == len(model_server.seen) == (limit or 6)
    results = Path("out/results.jsonl").read_text().splitlines()
    assert [json.loads(line)["id"] for line in results] == [row["id"] for row in rows]

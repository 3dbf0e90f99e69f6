import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import twoheads
from twoheads.errors import InfrastructureError
from twoheads.tasks import shelf
from twoheads.tasks.shelf import IN_MEMORY, Shelf


@given(st.lists(st.text() | st.tuples(st.integers(), st.binary())), st.slices(IN_MEMORY + 20))
def test_a_shelf_reads_as_the_list_that_was_put_on_it(tail, part):
    values = [*range(IN_MEMORY), *tail]
    kept = Shelf(values)
    assert (list(kept), len(kept), kept[part], kept[-1]) == (values, len(values), values[part], values[-1])


def test_what_cannot_be_written_out_is_kept_all_the_same():
    values = [*range(IN_MEMORY + 1), lambda: None, "after"]
    assert list(Shelf(values)) == values


def test_a_full_disk_is_named(monkeypatch):
    monkeypatch.setattr(shelf.tempfile, "TemporaryFile", lambda **_: Path("/dev/full").open("wb", 0))  # noqa: SIM115
    with pytest.raises(InfrastructureError, match=r"No space left on device\. Set TMPDIR"):
        Shelf(range(IN_MEMORY + 1))


def test_problems_from_the_shelf_are_run_and_resumed_in_order(model_server, monkeypatch):
    monkeypatch.setattr(shelf, "IN_MEMORY", 2)
    rows = [{"id": f"p{n}", "question": f"What is six times seven, {n}?", "answer": 42} for n in range(6)]
    for limit in (4, None):
        summary = twoheads.run(rows, "out", strategy="solo", base_url=model_server.url, limit=limit)
        assert summary.correct == len(model_server.seen) == (limit or 6)
    results = Path("out/results.jsonl").read_text().splitlines()
    assert [json.loads(line)["id"] for line in results] == [row["id"] for row in rows]

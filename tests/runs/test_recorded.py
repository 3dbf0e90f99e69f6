"""A log that release 0.1.0 wrote. Problem 1 is done, 2 failed at its evaluator, and 3 has not begun."""

import gzip
import json
from pathlib import Path

import pytest

import twoheads

RECORDED = Path(__file__).parent / "recorded/format-1.sqlite.gz"


@pytest.fixture(autouse=True)
def folder(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/log.sqlite").write_bytes(gzip.decompress(RECORDED.read_bytes()))


def test_it_resumes_and_pays_for_no_logged_reply_again(model_server, problem_file):
    summary = twoheads.run(problem_file(3), "out", base_url=model_server.url)
    assert (summary.correct, summary.calls) == (3, 24)
    again = [(seen.problem, seen.path) for seen in model_server.seen if seen.problem != "3"]
    assert again == [("2", "round1/evaluator"), ("2", "round2/ceo")]


def test_its_finished_problem_is_exported(cli):
    assert cli("dataset", "export", "out", "--out", "rows.jsonl", "--min-think", 0).returncode == 0
    rows = [json.loads(line) for line in Path("rows.jsonl").read_text().splitlines()]
    assert len(rows) == 8
    assert all("What is 1 + 41?" in json.dumps(row) for row in rows)

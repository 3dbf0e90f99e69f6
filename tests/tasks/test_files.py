import csv
import datetime
import json
import subprocess
import sys
import threading
import tracemalloc
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import openpyxl
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from twoheads import TwoheadsError
from twoheads.tasks.catalogue import Catalogue
from twoheads.tasks.files import load
from twoheads.tasks.maths import Math
from twoheads.tasks.tables import read_rows

ROWS = [
    {"id": 1, "question": 'Six "sevens", added;\nhow many?', "answer": 42},
    {"id": 2, "question": "一半是多少？", "answer": 0.5},
]
CLEAN = list(load(ROWS, Catalogue()))
FIRST = '"Six ""sevens"", added;\nhow many?"'


def read(name, content=None):
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(load(name, Catalogue()))


def workbook(*sheets):
    book = openpyxl.Workbook(write_only=True)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save("p.xlsx")
    return "p.xlsx"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS))),
        ("p.json", json.dumps(ROWS, indent=2)),
        ("p.json", json.dumps({"name": "Quiz", "problems": ROWS})),
        ("p.csv", f"question,answer\n{FIRST},42\n一半是多少？,0.5\n"),
        (
            "P.CSV",
            f"\ufeffQuiz, week 1;;\n\n ID ;QUESTION;Answer\n1;{FIRST};42\n;;\n;一半是多少？;0,5".replace(
                "\n", "\r\n"
            ),
        ),
        ("p.csv", f"Questions,\nQuestion,Solution\n{FIRST},42\n一半是多少？,0.5\n"),
        ("p.tsv", f"Problem\tCorrect Answer\tNotes\n{FIRST}\t42\t\n一半是多少？\t0.5\tEasy, this\n"),
    ],
)
def test_text_files_as_people_save_them_give_the_same_problems(name, content):
    assert read(name, content) == CLEAN


def test_a_workbook_with_a_title_and_a_sheet_of_notes_does_too():
    rows = [["Quiz"], [], [None, "ID", "Question", "Answer"], *([None, *row.values()] for row in ROWS), []]
    assert read(workbook([["Read me first"]], rows)) == CLEAN


def test_parquet_does_too():
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), "p.parquet")
    assert read("p.parquet") == CLEAN


@given(
    st.lists(st.text('ab ,;"\t\né', min_size=1).filter(str.strip), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
)
def test_any_question_survives_a_csv_file(questions, delimiter):
    with Path("p.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows(
            [("question", "answer"), *((q, 1) for q in questions)]
        )
    assert [item.problem.question for item in read("p.csv")] == [question.strip() for question in questions]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("p.csv", "id,question\n7,a\n\n7,b", "row 4: the id '7' is used twice, first in row 2"),
        ("p.csv", "id,riddle\n1,a", "row 2: there is no `question` column"),
        ("p.csv", "question,answer\n,4", "row 2: the question is empty"),
        ("p.csv", "question,answer\nAdd 1, 2,3", "row 2: it has 3 cells"),
        ("p.csv", "question,answer\nAdd\nthem,3", "row 2: it has 1 cells"),
        ("p.csv", 'question,answer\n"Add,3\nb,4', "row 2: its quotes do not pair up"),
        ("p.csv", "question,Question\na,b", "row 1: two columns"),
        ("p.csv", "question;answer\na;1,250", "row 2: 1,250 may be thousands or a decimal"),
        ("p.csv", "question\né".encode("utf-16"), "not UTF-8"),
        ("p.csv", "question,answer\n", "holds no problems"),
        ("p.jsonl", '{"question": "a"}\n{"question": ', "row 2: .*truncated"),
        ("p.jsonl", '{"question": "a"}\n"b"', "row 2: this is not an object"),
        ("p.jsonl", '{"question": [{"role": "user"}]}', "row 1: `question` holds a dict"),
        ("p.jsonl", '{"question": "a"}\n{"question": "b", "options": ["c", "d"]}', "row 1: `options` must"),
        ("p.json", '[\n{"question": "a"},\n{question}\n]', "line 3"),
        pytest.param("p.json", "[" * 100_000, "line 1", id="deep"),
        pytest.param("p.csv", "question\n" + "a" * 1_000_001, "row 2: .*limit is 1,000,000", id="large"),
        ("p.xlsx", "question", "as a workbook"),
        ("p.parquet", "question", "as Parquet"),
        pytest.param("What is " * 40, None, "no such file", id="a question"),
        ("p.txt", "Why?\nHow?", "one of these endings: .jsonl"),
        (".", None, "it is a folder"),
        ("absent.csv", None, "no such file. The known sets are aime2024"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_row_and_cause(name, content, cause):
    with pytest.raises(TwoheadsError, match=cause):
        read(name, content)


@pytest.mark.parametrize("answer", [datetime.date(2025, 1, 2), "=6*7", "#DIV/0!"])
def test_a_cell_that_a_spreadsheet_has_spoilt_is_refused(answer):
    with pytest.raises(TwoheadsError, match="row 2: the spreadsheet made"):
        read(workbook([["question", "answer"], ["Half?", answer]]))


@pytest.mark.parametrize("name", ["p.jsonl", "p.csv", "p.parquet"])
def test_a_large_file_is_read_whole_and_is_never_all_in_memory(name):
    rows = [{"question": f"{n}:\n{'many words ' * 200}?", "answer": str(n)} for n in range(10_000)]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), "p.parquet")
    Path("p.jsonl").write_text("\n".join(map(json.dumps, rows)))
    Path("p.csv").write_text(
        "question,answer\n" + "".join('"{question}",{answer}\n'.format(**r) for r in rows)
    )
    tracemalloc.start()
    items = load(name, Catalogue())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [{"question": item.problem.question, "answer": item.gold} for item in items] == rows
    assert peak < Path("p.jsonl").stat().st_size / 2


def test_a_fault_far_into_a_file_is_refused_with_its_row():
    with pytest.raises(TwoheadsError, match="row 9001: JSON is malformed"):
        read("p.jsonl", '{"question": "How many?"}\n' * 9000 + "{oops}")
    with pytest.raises(TwoheadsError, match="row 9002: its quotes do not pair up"):
        read("p.csv", "question,answer\n" + "How many is it?,1\n" * 9000 + '"How" many?,1')


class WarmedUp(Math):
    name = "warmed-up"

    def expand(self, rows, source, seed):
        rows.insert(0, {"question": "Ready?"})
        return rows


def test_a_task_may_add_to_the_rows_that_it_is_given():
    items = load([{"question": "One?"}, {"question": "Two?"}], Catalogue(), f"{__name__}:WarmedUp")
    assert [item.problem.question for item in items] == ["Ready?", "One?", "Two?"]


def test_two_sheets_of_problems_are_refused():
    with pytest.raises(TwoheadsError, match="several sheets"):
        read(workbook(*[[["question", "answer"], ["Half?", 1]]] * 2))


@pytest.mark.parametrize(
    ("row", "gold"),
    [
        ({"question": "a", "answer": "3 + 4 = 7\n#### 7"}, "7"),
        ({"problem": "a", "solution": "So \\boxed{7}."}, "7"),
        ({"question": "a", "answer": 0}, "0"),
        ({"question": "a", "answer": 1e-7}, "0.0000001"),
        ({"question": "a", "answer": float("nan")}, None),
    ],
)
def test_the_gold_answer_is_found(row, gold):
    assert load([row], Catalogue())[0].gold == gold


def test_a_jsonl_run_imports_no_heavy_library(problem_file, model_server):
    script = (
        f"import sys, twoheads, twoheads.cli; twoheads.run({str(problem_file(1))!r}, 'out', base_url="
        f"{model_server.url!r})\n"
        "print({'numpy', 'pyarrow', 'openpyxl', 'matplotlib', 'sympy'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A stand-in for the hub that has one gated set. Yields the paths asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200 if self.headers["Authorization"] == "Bearer made-up" else 401)
            self.end_headers()
            self.wfile.write(b"Question,Correct Answer,Incorrect Answer 1\nWhich?,this,that\n")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        yield asked
        server.shutdown()


def test_a_known_set_is_fetched_once_and_a_gated_one_says_what_it_needs(hub, monkeypatch):
    monkeypatch.delenv("HF_TOKEN", raising=False)
    with pytest.raises(TwoheadsError, match="set HF_TOKEN"):
        read("gpqa_diamond")
    monkeypatch.setenv("HF_TOKEN", "made-up")
    assert read("GPQA-Diamond") == read("gpqa_diamond")
    assert read("gpqa_diamond")[0].problem.task == "choice"
    assert hub == ["/datasets/Idavidrein/gpqa/resolve/main/gpqa_diamond.csv"] * 2


def test_a_file_of_one_training_row_is_one_row(tmp_path):
    row = {"messages": [{"role": "user", "content": "Why?"}, {"role": "assistant", "content": "Because."}]}
    (tmp_path / "rows.jsonl").write_text(json.dumps(row) + "\n")
    assert list(read_rows(tmp_path / "rows.jsonl")) == [(1, row)]

import json
import subprocess
import sys
from pathlib import Path

import pytest


def test_grade_prints_a_line_for_each_reply(cli):
    responses = [
        "So \\boxed{42}",
        "<think>It is 42.</think>The answer is 41.",
        "<think>The answer is 42.",
        None,
    ]
    Path("r.jsonl").write_text(
        "\n".join(json.dumps({"id": 1, "answer": 42, "response": r}) for r in responses)
    )
    rows = [json.loads(line) for line in cli("grade", "r.jsonl").stdout.splitlines()]
    assert [(row["answer"], row["correct"]) for row in rows] == [
        ("42", True),
        ("41", False),
        *[(None, False)] * 2,
    ]


def test_a_sweep_runs_every_combination_reports_and_resumes(cli, model_server, problem_file):
    sweep = (
        "sweep",
        problem_file(3),
        "--out",
        "[out]",
        "--seeds",
        2,
        "--base-url",
        model_server.url,
        "--limit",
        2,
    )
    sweep += ("--set", "ceo=false", "--vary", "team=1,3")
    done = cli(*sweep)
    assert done.returncode == 0, done.stderr
    assert "team=3" in done.stdout
    assert "100.0 [34.2, 100.0]" in done.stdout
    assert "covers only 4 of 6" in done.stdout
    assert Path("[out]/report.png").read_bytes().startswith(b"\x89PNG")
    assert len(model_server.paths("critic")) == 2 * 2 * 2

    calls = len(model_server.seen)
    assert cli(*sweep).stdout == done.stdout
    assert len(model_server.seen) == calls

    report = json.loads(cli("report", "[out]", "--json").stdout)
    assert [(s["name"], len(s["folders"])) for s in report["settings"]] == [("team=1", 2), ("team=3", 2)]
    assert report["settings"][0]["tokens"] < report["settings"][1]["tokens"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("sweep", "problems.jsonl", "--vary", "rounds=1,0"), "rounds"),
        (("sweep", "problems.jsonl", "absent.csv"), "absent.csv"),
        (("sweep", "problems.jsonl", "--vary", "rounds"), "KEY=A,B,C"),
        (("sweep", "problems.jsonl", "--vary", "model=a,b", "--bus", "nats://127.0.0.1:0"), "workers set"),
    ],
)
def test_a_mistake_anywhere_in_a_sweep_costs_no_token(refused, model_server, problem_file, arguments, said):
    problem_file(1)
    assert said in refused(*arguments, "--out", "out", "--base-url", model_server.url)
    assert not model_server.seen


def test_grade_and_report_say_what_they_lack(refused, problem_file):
    assert "row 1: there is no `response`" in refused("grade", problem_file(1))
    assert "not a run's folder" in refused("report", ".")


def test_a_folder_that_cannot_be_written_can_be_read(cli, model_server, problem_file):
    cli("run", problem_file(2), "--out", "out", "--base-url", model_server.url)
    sealed = "bwrap", "--dev-bind", "/", "/", "--ro-bind", *[Path("out").resolve()] * 2
    done = subprocess.run(
        [*sealed, sys.executable, "-m", "twoheads", "report", "out", "--plot", "plot.png"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "100.0 [34.2, 100.0]" in done.stdout

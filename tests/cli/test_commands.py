import json
import re
import signal
import socket

import pytest
from click.testing import CliRunner

import twoheads
from twoheads.cli import twoheads as group
from twoheads.testing import by_role, wait_until


def test_solve_shows_each_turn_with_its_tokens_and_then_the_answer(cli, model_server):
    model_server.script = by_role(critic="[bold]Same\x1b[2J here. [Agree]")
    shown = cli("solve", "What is six times seven?", "--base-url", model_server.url).stdout
    assert len(re.findall(r"^\w+  round\S+  \d+ tokens", shown, re.M)) == 8
    assert "[bold]Same[2J here. [Agree]" in shown
    assert shown.endswith("Answer: 42\n")


@pytest.mark.timeout(600)
def test_the_council_answers_with_a_real_model(cli, small_model):
    options = "--model", small_model, "--max-reply", 48, "--set", "rounds=1", "--set", "critiques=1"
    row = json.loads(cli("solve", "What is 2 + 3?", "--json", *options).stdout)
    assert row["status"] == "answered"
    assert row["answer"] in row["solution"]
    assert row["calls"] >= 4


def test_an_open_question_is_answered_in_full(solve):
    result = solve(by_role(solver="Light scatters.\nBlue most."), task="open")
    assert (result.answer, result.correct) == ("Light scatters.\nBlue most.", None)


async def test_a_notebook_awaits(model_server):
    with pytest.raises(twoheads.TwoheadsError, match=r"await twoheads\.asolve"):
        twoheads.solve("Why?")
    assert (await twoheads.asolve("Why?", base_url=model_server.url)).answer == "42"


def test_a_flag_beats_a_variable_which_beats_the_file(cli, model_server, tmp_path):
    text = f'base-url = "{model_server.url}"\nstrategy = "solo"\nmax_reply = 100\n[set]\nmax_tokens = 400\n'
    (tmp_path / "twoheads.toml").write_text(text)
    cli("solve", "Why?")
    cli("solve", "Why?", TWOHEADS_MAX_REPLY="200")
    cli("solve", "Why?", "--max-reply", 900, TWOHEADS_MAX_REPLY="200")
    assert [seen.body["max_tokens"] for seen in model_server.seen] == [100, 200, 400]


def test_up_runs_each_role_in_a_process_and_stops_them_all(
    services, cli, model_server, problem_file, results, tmp_path
):
    up = services.start("up", "--port", 0, "--store", "store", "--base-url", model_server.url)
    wait_until(lambda: up.expect_alive() or "nats://" in up.log.read_text())
    url = re.search(r"nats://\S+", up.log.read_text())[0]
    assert cli("run", problem_file(5), "--out", "out", "--bus", url).returncode == 0
    assert [row["correct"] for row in results(tmp_path / "out")] == [True] * 5
    for role in ("ceo", "recruiter", "solver", "critic", "executor", "evaluator"):
        assert f"Serving {role}." in (tmp_path / f"store/logs/{role}-worker.log").read_text()
    up.process.send_signal(signal.SIGINT)
    assert up.process.wait() == 0
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])))


def test_ctrl_c_outside_the_event_loop_ends_with_130_too(monkeypatch):
    monkeypatch.setattr(group.commands["report"], "callback", lambda **_: signal.default_int_handler(2, None))
    done = CliRunner().invoke(group, ["report", "out"])
    assert (done.exit_code, done.stderr) == (130, "Stopped.\n")


def test_no_accuracy_or_grade_is_spoken_of_where_none_is_meant(cli, model_server, problem_file):
    arguments = problem_file(3), "--base-url", model_server.url
    progress = cli("dataset", "build", *arguments, "--out", "built").stderr
    assert "1/3" in progress and "accuracy" not in progress
    done = cli("run", *arguments, "--out", "open", "--task", "open")
    assert done.returncode == 0 and "graded" not in done.stderr

"""Each mistake gives one clear line."""

import socket
import subprocess
import sys

import pytest

from twoheads.testing import wait_until


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_a_wrong_url(refused, closed_port, model_server):
    assert "No model server at" in refused(
        "solve", "Why?", "--base-url", f"http://127.0.0.1:{closed_port}/v1"
    )
    assert "answered 404" in refused("solve", "Why?", "--base-url", model_server.url + "/nope")
    assert "Check --base-url" in refused("solve", "Why?", "--base-url", "http://[nope")


def test_a_wrong_bus(refused, closed_port):
    line = refused("solve", "Why?", "--bus", f"nats://me:secret@127.0.0.1:{closed_port}")
    assert f"Cannot connect to NATS at nats://127.0.0.1:{closed_port}" in line
    assert "secret" not in line


def test_a_wrong_model_name(refused, model_server):
    line = refused("solve", "Why?", "--base-url", model_server.url, "--model", "nope")
    assert "does not serve `nope`. Set --model to one of: scripted" in line
    assert "Cannot load the model `./nope`" in refused("solve", "Why?", "--model", "./nope")


def test_a_wrong_key(refused, model_server):
    model_server.key = "right"
    line = refused("solve", "Why?", "--base-url", model_server.url, OPENAI_API_KEY="sk-wrong")
    assert "refused the API key" in line
    assert "sk-wrong" not in line


def test_a_missing_nats_server():
    program = "import shutil; shutil.which = lambda *_, **__: None; from twoheads.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", program, "up", "--port", "0"], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert done.stderr.startswith("nats-server is not installed.")


def test_a_role_with_no_worker_is_named_and_waited_for(broker, services, model_server, problem_file):
    on = "--bus", broker.url
    services.start("orchestrator", *on)
    services.start("worker", "ceo", "recruiter", "solver", "evaluator", *on, "--base-url", model_server.url)
    run = services.start("run", problem_file(1), "--out", "out", *on)
    line = (
        f"No `critic` worker is running, so this waits. Start one: twoheads worker critic --bus {broker.url}"
    )
    wait_until(lambda: line in run.log.read_text())
    services.start("worker", "critic", *on, "--base-url", model_server.url)
    assert run.process.wait() == 0


def test_waiting_has_an_end(refused, broker):
    assert "with no orchestrator" in refused(
        "solve", "Why?", "--bus", broker.url, "--patience", 0.5, status=1
    )


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("solve", " "), "the question is empty"),
        (("solve", "Why?", "--set", "round=1"), "Unknown council option `round`. There are: rounds"),
        (("solve", "Why?", "--set", "rounds=0"), "rounds"),
        (("solve", "Why?", "--set", "rounds"), "KEY=VALUE"),
        (("solve", "Why?", "--budget", "lots"), "budget"),
        (("solve", "Why?", "--strategy", "guess"), "No strategy `guess`"),
        (("solve", "Why?", "--strategy", "nowhere:guess"), "Cannot load nowhere:guess"),
        (("solve", "Why?", "--task", "poetry"), "No task `poetry`"),
        (("run", "absent.jsonl", "--out", "out"), "absent.jsonl"),
        (("worker", "critic"), "needs --bus"),
    ],
)
def test_bad_usage(refused, arguments, said):
    assert said in refused(*arguments)


def test_a_question_without_quotes_or_a_file_in_its_place_costs_no_token(refused, problem_file):
    assert "in quotes" in refused("solve", "What", "is", "it?")
    assert "Use: twoheads run problems.jsonl" in refused("solve", problem_file(1).name)


def test_a_misspelt_key_in_the_file_gets_a_suggestion(refused, tmp_path):
    (tmp_path / "twoheads.toml").write_text('baseurl = "http://127.0.0.1:1"')
    assert "Did you mean `base_url`?" in refused("solve", "Why?")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (("--budget", 10), "2 had too few tokens for any model call."),
        (("--budget", 4000, "--run-budget", 4000), "1 did not fit in --run-budget."),
    ],
)
def test_a_run_says_which_budget_was_too_small(cli, model_server, problem_file, options, said):
    done = cli("run", problem_file(2), "--out", "out", "--base-url", model_server.url, *options)
    assert done.stderr.splitlines()[-1].startswith(said)

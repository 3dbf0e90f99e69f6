import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import twoheads
from twoheads.bus.history import open_history
from twoheads.bus.messages import Note

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def clean_slate(monkeypatch, tmp_path):
    """No test sees the developer's own settings, keys or working directory."""
    for name in [name for name in os.environ if name.startswith(("TWOHEADS_", "OPENAI_", "OTEL_"))]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def small_model():
    return "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def solve(model_server):
    """Solve one question against a script."""

    def solve(script=None, question="What is six times seven?", **settings):
        model_server.script = script or model_server.script
        return twoheads.solve(question, base_url=model_server.url, **settings)

    return solve


@pytest.fixture
def problem_file(tmp_path):
    """A file of problems whose answer is 42, with the ids 1, 2, ..."""

    def write(count, name="problems.jsonl"):
        rows = [{"id": n, "question": f"What is {n} + {42 - n}?", "answer": 42} for n in range(1, count + 1)]
        (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return tmp_path / name

    return write


@pytest.fixture
def results():
    return lambda folder: [json.loads(line) for line in (folder / "results.jsonl").read_bytes().splitlines()]


@pytest.fixture
def cli():
    def run(*arguments, **environment):
        command = [sys.executable, "-m", "twoheads", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)

    return run


@pytest.fixture
def refused(cli):
    """The one line with which a command is refused."""

    def run(*arguments, status=2, **environment):
        done = cli(*arguments, **environment)
        assert done.returncode == status, done.stderr
        [line] = done.stderr.splitlines()
        return line

    return run


@pytest.fixture
def notes():
    """What a run's strategy noted, by path."""

    def read(folder):
        with open_history(Path(folder)) as (_, history):
            return {note.path: json.loads(bytes(note.body)) for _, note in history.read(Note)}

    return read

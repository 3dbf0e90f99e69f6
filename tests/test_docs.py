"""Every example in the docs runs, and every link and command line in them is real.

A page's blocks run in order in one folder, against a scripted model. A `console` block is a session with the
addresses and data of a real site, which are swapped for stand-ins. One that needs what a test cannot have is
only checked against the commands' options.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import closing
from itertools import takewhile
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from twoheads.cli import twoheads
from twoheads.runs.session import Config
from twoheads.runs.stack import claim_port
from twoheads.runs.sweep import plan
from twoheads.settings import Method
from twoheads.tasks.known import HOMES
from twoheads.testing import Broker, wait_until

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

NOT_RUN = (
    r"pip install|scripts/test|docker |nats-server |inspect eval",  # Installs, or another program.
    r"twoheads (vllm|train)",  # GPUs or weights.
    r"benchmarks/|--seeds 3|# and likewise",  # A measurement.
    r"TWOHEADS_SHOP=http",  # WebShop's server.
)
MODELS = r"http://[\w.]+:800\d/v1|https://api\.\S+"
PRODUCT = {
    "asin": "B000000MUG",
    "Title": "Blue mug",
    "Description": "",
    "BulletPoints": [],
    "pricing": [12.0],
    "options": {},
    "Attributes": ["glazed"],
    "query": "mugs",
    "product_category": "Home",
    "instructions": [
        {"instruction": "a mug", "instruction_attributes": ["glazed"], "instruction_options": []}
    ],
}
PLAIN = {"question": "What is six times seven?", "answer": "42"}
ROWS = {
    "hotpot": PLAIN | {"context": [["Seven", ["Six sevens are 42."]]]},
    "items": PRODUCT,
    "products": PRODUCT,
}


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.S | re.M)
    return [(language, code) for language, code in found if language in languages]


def runnable(page):
    return [
        (language, code)
        for language, code in blocks(page, "python", "sh", "console")
        if language != "console" or not re.search("|".join(NOT_RUN), code)
    ]


def typed(code):
    return re.findall(r"^\$ (.*)", code.replace("\\\n", " "), re.M)


def stand_in(name):
    """A file of one problem. It also keeps a known set of that name from being fetched."""
    if not (path := Path(name)).exists():
        row = next((row for start, row in ROWS.items() if path.name.startswith(start)), PLAIN)
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps([row] if path.suffix == ".json" else row))


class Terminal:
    """Types a page's `$` lines. Services stay up until the page ends."""

    def __init__(self, model_server, services, monkeypatch):
        self.model, self.services, self.monkeypatch = model_server, services, monkeypatch
        self.bus = self.broker = self.endpoint = None

    def type(self, line):
        line = self._swapped(line)
        words = shlex.split(line, comments=True)
        settings = list(takewhile(lambda word: word == "export" or "=" in word, words))
        for name, _, value in (word.partition("=") for word in settings if word != "export"):
            self.monkeypatch.setenv(name, value)
        match words[len(settings) :]:
            case []:
                pass
            case ["twoheads", "up", *rest]:
                self.bus = self._start(r"nats://\S+", "up", *rest, "--port", 0)
            case ["twoheads", "serve", *rest]:
                self.endpoint = self._start(r"http://\S+/v1", "serve", *rest, "--port", 0)
            case ["twoheads", "view", folder]:
                self._start("Showing", "view", folder)
            case ["twoheads", "worker" | "orchestrator" as service, *rest]:
                self._start("Serving|Orchestrating", service, *rest)
            case ["twoheads", *rest] if not re.search(r"--strategy \w+:", line):
                if rest[0] == "run":
                    stand_in(rest[1])
                # In this process, which is ten times as quick, unless it would import the page's code.
                done = CliRunner().invoke(twoheads, rest, catch_exceptions=False)
                assert done.exit_code == 0, f"{line}\n{done.output}"
            case _:
                assert '"error"' not in succeed(["bash", "-euc", line], line)

    def close(self):
        if self.broker:
            self.broker.kill()

    def _swapped(self, line):
        line = re.sub(MODELS, self.model.url, line).replace("--model NAME", "--model scripted")
        line = line.replace("http://127.0.0.1:4318", self.model.url)  # It refuses traces, which ends no run.
        line = line.replace("9464", str(claim_port()))
        line = re.sub(r"http://\S+:8080/v1", lambda _: self.endpoint, line)
        return re.sub(r"nats://\S+", lambda _: self.bus or self._start_broker(), line)

    def _start_broker(self):
        self.broker = Broker(Path("broker"))
        self.broker.start()
        self.bus = self.broker.url
        return self.bus

    def _start(self, ready, *arguments):
        service = self.services.start(*arguments)
        wait_until(lambda: service.expect_alive() or re.search(ready, service.log.read_text()))
        return re.search(ready, service.log.read_text())[0]


def succeed(command, code):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, f"{code}\n{done.stdout}\n{done.stderr}"
    return done.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page)], ids=lambda page: page.name)
def test_the_examples_run(page, model_server, services, monkeypatch):
    usage = (ROOT / "docs/usage.md").read_text()
    Path("problems.jsonl").write_text(re.search(r"problems.jsonl <<'END'\n(.*?)^END", usage, re.S | re.M)[1])
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("TWOHEADS_BASE_URL", model_server.url)
    with closing(Terminal(model_server, services, monkeypatch)) as terminal:
        for language, code in runnable(page):
            if language == "console":
                for line in typed(code):
                    terminal.type(line)
            elif language == "sh":
                succeed(["bash", "-euc", code], code)
            else:
                named = re.match(r"# (\w+\.py)\n", code)
                (script := Path(named[1] if named else "example.py")).write_text(code)
                pytest_if_a_test = ["-m", "pytest"] if script.name.startswith("test_") else []
                succeed([sys.executable, *pytest_if_a_test, script], code)


@each_page
def test_commands_that_cannot_run_here_have_real_options_and_values(page):
    for name in HOMES:
        stand_in(name)
    for _, code in set(blocks(page, "console")) - set(runnable(page)):
        for line in re.findall(r"^(?:.*?[ /])??twoheads ([a-z][^|&>\n]*)", "\n".join(typed(code)), re.M):
            command, words = twoheads, shlex.split(line, comments=True)
            while isinstance(command, click.Group):
                command = command.commands[words.pop(0)]
            given = command.make_context(command.name, words).params
            method = {name: given[name] for name in Method.__struct_fields__ if name in given}
            if command.name == "sweep":
                plan(given["files"], given["out"], given["vary"], given["seeds"], method)
            elif command.name in ("solve", "run", "build"):
                Config.of(method | ({"strategy": "m500"} if command.name == "build" else {}))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists()
        assert not anchor or anchor in anchors(target)

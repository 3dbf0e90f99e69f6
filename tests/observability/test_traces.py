import asyncio
import json
import subprocess
import sys
import threading
from collections import Counter, defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

import twoheads
from twoheads import TwoheadsError
from twoheads.testing import Scripted, agreeable, by_role, wait_until

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


class Span(NamedTuple):
    trace: bytes
    id: bytes
    parent: bytes
    name: str
    service: str
    start: int
    end: int
    failed: bool
    attributes: dict


def plain(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


class Receiver(ThreadingHTTPServer):
    """An OTLP/HTTP receiver. While `open` is clear it holds requests, and then loses them."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Export)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.spans, self.raw, self.held, self.status = [], b"", 0, 200
        self.open = threading.Event()
        self.open.set()

    def take(self, body):
        spans = []
        for group in ExportTraceServiceRequest.FromString(body).resource_spans:
            service = plain(group.resource.attributes)["service.name"]
            for s in (span for scope in group.scope_spans for span in scope.spans):
                names = s.trace_id, s.span_id, s.parent_span_id, s.name, service
                times = s.start_time_unix_nano, s.end_time_unix_nano
                spans.append(Span(*names, *times, s.status.code == 2, plain(s.attributes)))
        self.raw += body
        self.spans += spans  # All at once, or a test that waits for a root could see half of its trace.

    def named(self, start):
        return [span for span in self.spans if span.name.startswith(start)]

    def expect_whole_traces(self, rows):
        def tokens():
            found = defaultdict(Counter)
            for span in {span.id: span for span in self.spans}.values():
                found[span.trace].update({k: v for k, v in span.attributes.items() if ".usage." in k})
            return found

        wait_until(lambda: len({root.trace for root in self.named("invoke_workflow")}) >= len(rows))
        traces = {root.attributes["twoheads.problem"]: root.trace for root in self.named("invoke_workflow")}
        assert len(traces) == len({span.trace for span in self.spans}) == len(rows)
        usage = tokens()
        for row in rows:
            used = usage[traces[row["id"]]]
            assert used["gen_ai.usage.input_tokens"] == row["prompt_tokens"] > 0
            assert used["gen_ai.usage.output_tokens"] == row["completion_tokens"] > 0
        by_id = {(span.trace, span.id): span for span in self.spans}
        for span in self.spans:
            assert span == by_id[span.trace, span.id], "a span that is sent again is the same span"
            if not span.name.startswith("invoke_workflow"):
                parent = by_id[span.trace, span.parent]
                assert parent.start <= span.start <= span.end <= parent.end


class Export(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if not self.server.open.is_set():
            self.server.held += 1
            self.server.open.wait()
            return
        if self.path == "/v1/traces" and self.server.status == 200:
            self.server.take(body)
        self.send_response(self.server.status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver(monkeypatch):
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.url)
        yield server
        server.open.set()
        server.shutdown()


def test_separate_services_give_each_problem_one_whole_trace(
    receiver, broker, services, model_server, problem_file, results, tmp_path
):
    def critic(seen):
        return "Hmm." if seen.path.endswith("critic1") and not seen.repair else agreeable(seen)

    model_server.script = by_role(critic=critic)
    services.start("orchestrator", "--bus", broker.url)
    for roles in (["solver", "critic"], ["ceo", "recruiter", "evaluator", "executor"]):
        services.start("worker", *roles, "--bus", broker.url, "--base-url", model_server.url)
    twoheads.run(problem_file(5), "out", bus=broker.url)

    receiver.expect_whole_traces(results(tmp_path / "out"))
    assert len({span.id for span in receiver.spans}) == len(receiver.spans)
    by_id = {span.id: span for span in receiver.spans}
    span = next(s for s in receiver.named("chat") if s.attributes["twoheads.rejected"])
    lineage = [(span.service, span.name)]
    while span := by_id.get(span.parent):
        lineage.append((span.service, span.name))
    assert lineage == [
        ("twoheads-critic", "chat scripted"),
        ("twoheads-critic", "invoke_agent critic"),
        ("twoheads-orchestrator", "review1"),
        ("twoheads-orchestrator", "round1"),
        ("twoheads-orchestrator", "invoke_workflow council"),
    ]
    first = receiver.named("round1")[0].attributes
    assert (first["twoheads.plan.team"], first["twoheads.discussion.consensus"]) == (4, True)


def test_traces_stay_whole_when_services_are_killed_in_mid_problem_and_in_mid_export(
    receiver, broker, services, model_server, problem_file, results, tmp_path
):
    go_on = threading.Event()

    async def evaluator(seen):
        while int(seen.problem) > 2 and not go_on.is_set():
            await asyncio.sleep(0.02)
        return agreeable(seen)

    model_server.script = by_role(evaluator=evaluator)
    bus = ("--bus", broker.url, "--ack-wait", 1)
    commands = [("orchestrator", *bus), ("worker", "all", *bus, "--base-url", model_server.url)]
    receiver.open.clear()
    first = [services.start(*command, OTEL_EXPORTER_OTLP_TIMEOUT="100") for command in commands]
    run = services.start("run", problem_file(4), "--out", "out", "--bus", broker.url)
    wait_until(lambda: receiver.held and len(model_server.paths("evaluator")) >= 4)
    for child in first:
        child.process.kill()
        child.process.wait()
    receiver.open.set()
    go_on.set()
    assert not receiver.spans

    for command in commands:
        services.start(*command)
    assert run.process.wait() == 0
    receiver.expect_whole_traces(results(tmp_path / "out"))
    assert any(span.attributes["twoheads.deliveries"] > 1 for span in receiver.named("invoke_agent"))


def test_a_retried_problem_adds_to_its_trace_and_a_finished_one_does_not(
    receiver, model_server, problem_file, results, tmp_path
):
    model_server.script = by_role(evaluator=lambda _: web.json_response({"error": "no"}, status=400))
    twoheads.run(problem_file(2), "out", base_url=model_server.url)
    assert {root.failed for root in receiver.named("invoke_workflow")} == {True}

    model_server.script = agreeable
    for _ in range(2):
        twoheads.run(problem_file(2), "out", base_url=model_server.url)
    receiver.expect_whole_traces(results(tmp_path / "out"))
    assert len({span.id for span in receiver.spans}) == len(receiver.spans)
    statuses = [root.attributes["twoheads.status"] for root in receiver.named("invoke_workflow")]
    assert statuses == ["failed", "failed", "answered", "answered"]


@pytest.mark.parametrize("resume_on_a_bus", [False, True])
def test_a_run_that_is_killed_and_resumed_has_whole_traces(
    request, resume_on_a_bus, receiver, services, model_server, problem_file, results, tmp_path
):
    model_server.script = by_role(evaluator=lambda _: asyncio.Event().wait())
    first = services.start("run", problem_file(3), "--out", "out", "--base-url", model_server.url)
    wait_until(lambda: len(model_server.paths("evaluator")) == 3)
    first.process.kill()
    first.process.wait()

    model_server.script, where = agreeable, {"base_url": model_server.url}
    if resume_on_a_bus:
        where = {"bus": request.getfixturevalue("broker").url}
        services.start("orchestrator", "--bus", where["bus"])
        services.start("worker", "all", "--bus", where["bus"], "--base-url", model_server.url)
    twoheads.run(problem_file(3), "out", **where)
    receiver.expect_whole_traces(results(tmp_path / "out"))


def test_the_executor_shows_as_a_tool(receiver, solve):
    solve(by_role(solver=lambda seen: f"\\boxed{{{seen.path[-1]}}}"), strategy="vote", options={"samples": 3})
    tool = receiver.named("execute_tool")[0]
    assert (tool.name, tool.service) == ("execute_tool Compare", "twoheads-executor")


@pytest.mark.parametrize("capture", ["", "false", "true"])
def test_text_is_sent_only_when_asked_for(receiver, solve, monkeypatch, capture):
    monkeypatch.setenv(CAPTURE, capture)
    solve(by_role(solver=Scripted("So \\boxed{plum}", "pear")), question="Name a quince.")
    assert {word.encode() in receiver.raw for word in ("quince", "pear", "plum")} == {capture == "true"}
    if capture == "true":
        [draft] = [s.attributes for s in receiver.named("chat") if s.service == "twoheads-solver"]
        assert json.loads(draft["gen_ai.output.messages"])[0]["parts"] == [
            {"type": "reasoning", "content": "pear"},
            {"type": "text", "content": "So \\boxed{plum}"},
        ]


def test_a_sampled_trace_is_whole_or_absent(receiver, model_server, problem_file, monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "traceidratio")
    monkeypatch.setenv("OTEL_TRACES_SAMPLER_ARG", "0.5")
    monkeypatch.setenv("OTEL_SERVICE_NAME", "lab")
    twoheads.run(problem_file(40), "out", base_url=model_server.url, strategy="solo")
    sizes = Counter(span.trace for span in receiver.spans)
    assert 0 < len(sizes) < 40
    assert set(sizes.values()) == {3}
    assert {span.service for span in receiver.spans} == {"lab-orchestrator", "lab-solver"}


def test_a_collector_that_refuses_costs_one_warning(receiver, cli, model_server, problem_file):
    receiver.status = 404
    done = cli("run", problem_file(6), "--out", "out", "--base-url", model_server.url, "--concurrency", 1)
    assert done.returncode == 0
    [warning] = [line for line in done.stderr.splitlines() if "trace" in line.lower() or "404" in line]
    assert "OTEL_EXPORTER_OTLP_ENDPOINT" in warning


@pytest.mark.parametrize("setting", ["OTEL_SDK_DISABLED=true", "OTEL_TRACES_EXPORTER=none"])
def test_traces_can_be_turned_off(receiver, solve, monkeypatch, setting):
    monkeypatch.setenv(*setting.split("="))
    solve()
    assert not receiver.spans


@pytest.mark.parametrize("setting", ["OTEL_EXPORTER_OTLP_PROTOCOL=grpc", "OTEL_TRACES_EXPORTER=zipkin"])
def test_an_export_that_cannot_work_is_refused(receiver, solve, monkeypatch, setting):
    name, value = setting.split("=")
    monkeypatch.setenv(name, value)
    with pytest.raises(TwoheadsError, match=name):
        solve()


def test_telemetry_that_is_not_asked_for_is_not_imported(model_server):
    code = (
        f"import sys, twoheads; twoheads.solve('6 * 7?', base_url='{model_server.url}'); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "twoheads.observability.telemetry" in modules
    assert not {"opentelemetry", "prometheus_client", "twoheads.observability.tap"} & set(modules)

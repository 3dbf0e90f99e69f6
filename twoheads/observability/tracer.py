"""Send each problem's trace over OTLP when the problem ends.

The SDK's batch processor cannot say when a span has left the process, and a job must not be acknowledged
before that. So traces queue here, and each export takes all that are waiting.
"""

import asyncio
import logging
import os
from contextlib import aclosing, suppress
from functools import lru_cache
from importlib.metadata import version

import anyio.to_thread
import msgspec
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import SpanExportResult
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags

from twoheads.bus.log import Log
from twoheads.bus.messages import Job
from twoheads.bus.subjects import Address, select
from twoheads.bus.typed import UNREADABLE, Bus
from twoheads.errors import TwoheadsError
from twoheads.observability.spans import Span, Trace, trace_id

logger = logging.getLogger(__name__)

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
MAX_TEXT = 1 << 17
MAX_WAITING = 2048  # Traces. Well under an orchestrator's slots, so a slow collector never holds up work.
READ_TIMEOUT = 30.0  # The run may be deleted while its problem is read back.
SCOPE = InstrumentationScope("twoheads", version("twoheads"))
SAMPLED = TraceFlags(TraceFlags.SAMPLED)


class Tracer:
    def __init__(self, log: Log) -> None:
        self._bus = Bus(log)
        self._exporter = _exporter()
        self._sampler = TracerProvider(shutdown_on_exit=False).sampler
        self._resource = lru_cache(maxsize=256)(_resource)
        capture = os.environ.get(CAPTURE, "").strip().lower() in ("true", "span_only", "span_and_event")
        self._text = (SpanLimits().max_span_attribute_length or MAX_TEXT) if capture else 0
        self._waiting: list[tuple[Trace, asyncio.Event]] = []
        self._sender: asyncio.Task[None] | None = None
        self._failing = False
        self.dropped = 0

    def begin(self, at: Address, job: bytes) -> Trace | None:
        sampling = self._sampler.should_sample(None, trace_id(at.run, at.problem), "")
        if sampling.decision is Decision.RECORD_AND_SAMPLE:
            with suppress(*UNREADABLE):
                return Trace(at, msgspec.json.decode(job, type=Job), self._text)
        return None

    async def end(self, trace: Trace, deliveries: int) -> None:
        """Returns once the trace has been sent or given up."""
        if await self._partial(trace, deliveries):
            await self._read_back(trace)
        if trace.outcome is None:
            return
        if len(self._waiting) >= MAX_WAITING:
            self._drop(1)
            return
        self._waiting.append((trace, sent := asyncio.Event()))
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send())
        try:
            await sent.wait()
        except asyncio.CancelledError:
            # A run ends with its last outcome. One more moment lets the job be acknowledged, or else
            # a resume would send the trace again. The consumer cancels again if this takes long.
            await sent.wait()

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            if self._sender and not self._failing:
                await self._sender
        if self._sender:
            self._sender.cancel()
        self._exporter.shutdown()  # type: ignore[no-untyped-call]

    async def _partial(self, trace: Trace, deliveries: int) -> bool:
        """Whether the log may hold more than passed through this process. A replay normally reads it all."""
        if not trace.calls or (deliveries > 1 and trace.outcome and trace.outcome.failure):
            return True
        # An attempt that was moved here from another bus brings its replies, and never ends.
        before = trace.at._replace(attempt=trace.at.attempt - 1).to("outcome")
        return before.attempt >= 0 and not await self._bus.has(before)

    async def _read_back(self, trace: Trace) -> None:
        if not await self._bus.has(end := trace.at.to("outcome")):
            return
        with anyio.move_on_after(READ_TIMEOUT):
            async with aclosing(self._bus.follow(select(end.run, end.problem), 0)) as entries:  # type: ignore[type-var]
                async for _, at, data in entries:
                    if at.attempt <= end.attempt:
                        trace.add(at, data)
                    if at == end:
                        return

    async def _send(self) -> None:
        while batch := self._waiting:
            self._waiting = []
            try:
                traces = [trace for trace, _ in batch]
                sent = await anyio.to_thread.run_sync(self._export, traces, abandon_on_cancel=True)
            except Exception as error:  # Telemetry is never the reason that a run stops.
                logger.debug("OTLP: %r", error)
                sent = False
            if sent:
                self._failing = False
            else:
                self._drop(len(batch))
            for _, done in batch:
                done.set()

    def _drop(self, traces: int) -> None:
        self.dropped += traces
        if not self._failing:
            logger.warning(
                "The trace collector is not taking traces, so they are dropped. The work goes on. "
                "Check OTEL_EXPORTER_OTLP_ENDPOINT: it needs OTLP over HTTP, usually on port 4318."
            )
        self._failing = True

    def _export(self, traces: list[Trace]) -> bool:
        # Parents go first, so an export that breaks off leaves no orphan.
        spans = [self._readable(trace.id, span) for trace in traces for span in trace.spans()]
        size = 32 if self._text else 1024
        chunks = (spans[start : start + size] for start in range(0, len(spans), size))
        return all(self._exporter.export(chunk) is SpanExportResult.SUCCESS for chunk in chunks)

    def _readable(self, trace: int, span: Span) -> ReadableSpan:
        return ReadableSpan(
            span.name,
            SpanContext(trace, span.id, False, SAMPLED),
            SpanContext(trace, span.parent, False, SAMPLED) if span.parent else None,
            self._resource(span.service),
            {key: value for key, value in span.attributes.items() if value is not None},
            kind=SpanKind.CLIENT if span.name.startswith("chat ") else SpanKind.INTERNAL,
            status=Status(StatusCode.ERROR, span.error) if span.error else Status(),
            start_time=int(span.start * 1e9),
            end_time=int(max(span.start, span.end) * 1e9),
            instrumentation_scope=SCOPE,
        )


def _exporter() -> OTLPSpanExporter:
    for name in ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"):
        if protocol := os.environ.get(name, "").strip():
            if protocol != "http/protobuf":
                raise TwoheadsError(
                    f"{name} is `{protocol}`, and twoheads speaks http/protobuf. "
                    "Unset it, and use the collector's HTTP port, usually 4318."
                )
            break
    # It reports every retry of every export. We say it once.
    logging.getLogger(OTLPSpanExporter.__module__).addHandler(logging.NullHandler())
    try:
        return OTLPSpanExporter()
    except ValueError as error:
        raise TwoheadsError(f"Bad OTEL_EXPORTER_OTLP_* setting: {error}.") from error


def _resource(service: str) -> Resource:
    """Each role shows as a service of its own. The user's service name goes in front of it."""
    name = OTELResourceDetector().detect().attributes.get("service.name", "twoheads")
    return Resource.create({"service.name": f"{name}-{service}", "service.version": SCOPE.version or ""})

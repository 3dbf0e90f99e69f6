"""The real council through the Python API, with its log, grading, results and metrics."""

from tempfile import mkdtemp

from workload import launch, obey

from twoheads import arun
from twoheads.runs.stack import claim_port


async def main(url: str, folder: str) -> None:
    async def run(questions: list[str], at_once: int) -> None:
        rows = [{"question": question, "answer": 42} for question in questions]
        where = {"bus" if url.startswith("nats:") else "base_url": url}
        summary = await arun(
            rows, mkdtemp(dir=folder), concurrency=at_once, metrics_port=claim_port(), **where
        )
        assert summary.correct == len(rows), summary

    await obey(run)


launch(main)

"""`twoheads serve` against optillm's majority voting: eight samples a request, on the same mock."""

import asyncio
import os
import subprocess
import time
from statistics import median
from tempfile import TemporaryDirectory

import aiohttp
import click
import uvloop
from peers.workload import questions
from rig import HERE, TWOHEADS, cpu_seconds, fetch, mock, peer_python, running, samples, table

from twoheads.runs.stack import claim_port
from twoheads.testing import wait_until

SAMPLES = 8  # optillm's default. It asks for them in one request with `n`, and twoheads in eight.


async def load(url: str, model: str, requests: int, clients: int) -> float:
    """Seconds for that many requests."""
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=clients)) as session:

        async def ask(question: str) -> None:
            body = {"model": model, "messages": [{"role": "user", "content": question}]}
            async with session.post(f"{url}/chat/completions", json=body) as response:
                assert "42" in (await response.json())["choices"][0]["message"]["content"]

        start = time.perf_counter()
        await asyncio.gather(*map(ask, questions(requests)))
        return time.perf_counter() - start


def command(name: str, port: int, upstream: str) -> tuple[object, ...]:
    if name == "optillm":
        options = "--base-url", upstream, "--port", port, "--log", "error"
        return peer_python(), HERE / "peers/with_optillm.py", *options
    options = "--base-url", upstream, "--port", port, "--set", f"samples={SAMPLES}", "--set", "adaptive=false"
    return *TWOHEADS, "serve", *options


@click.command(help=__doc__)
@click.option("--requests", default=1000)
@click.option("--clients", default=200)
@click.option("--latency", default=0.2)
def main(requests: int, clients: int, latency: float) -> None:
    rows = []
    for name, model in (("optillm", "majority_voting-mock"), ("twoheads", "vote")):
        url = f"http://127.0.0.1:{(port := claim_port())}/v1"
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        environment = os.environ | {"OPENAI_API_KEY": "none"}
        with (
            mock(latency) as upstream,
            TemporaryDirectory() as folder,
            running(*command(name, port, upstream), cwd=folder, env=environment, **quiet) as server,
        ):
            wait_until(lambda url=url: fetch(f"{url}/models"), 180)
            alone = median(uvloop.run(load(url, model, 1, 1)) for _ in range(11)) - latency
            made, cpu = samples(upstream), cpu_seconds(server)
            seconds = median(uvloop.run(load(url, model, requests, clients)) for _ in range(3))
            cpu = (cpu_seconds(server) - cpu) / (3 * requests)
            assert samples(upstream) - made == 3 * requests * SAMPLES
        rows.append((name, f"{requests / seconds:.0f}", f"{1000 * cpu:.1f}", f"{1000 * alone:.1f}"))
    table(("Server", "Requests/s", "CPU ms per request", "Added ms, one request alone"), *rows)


if __name__ == "__main__":
    main()

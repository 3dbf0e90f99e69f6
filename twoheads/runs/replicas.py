"""vLLM replicas over one host's GPUs."""

import asyncio
import logging
import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import aiohttp
from yarl import URL

from twoheads.errors import TwoheadsError
from twoheads.observability.listener import loopback
from twoheads.runs.stack import Child, claim_port

logger = logging.getLogger(__name__)

FLAGS = ("--enable-prefix-caching", "--enable-prompt-tokens-details", "--disable-uvicorn-access-log")


class Preset(NamedTuple):
    tensor_parallel: int = 1
    flags: tuple[str, ...] = ()


# A 32B model has 65 GB of weights, and its cache takes 8.6 GB for each full window. On 160 GB a replica
# holds about eight windows; on one 80 GB card it would barely hold one.
_32B = ("--dtype", "bfloat16", "--max-model-len", "32768", "--gpu-memory-utilization", "0.92")
PRESETS = {"32b-a100-80gb": Preset(2, _32B), "32b-a100-40gb": Preset(4, _32B)}


class Launch(NamedTuple):
    """How one replica is started."""

    gpus: str
    host: str
    port: int
    arguments: tuple[str, ...]

    def __str__(self) -> str:
        return f"CUDA_VISIBLE_DEVICES={shlex.quote(self.gpus)} vllm {shlex.join(self.arguments)}"

    @property
    def root(self) -> str:
        host = "localhost" if self.host in ("0.0.0.0", "::") else self.host
        return str(URL.build(scheme="http", host=host, port=self.port))


def plan(
    model: str,
    preset: str | None,
    gpus: str | None,
    tensor_parallel: int | None,
    host: str,
    port: int,
    flags: Sequence[str],
) -> list[Launch]:
    """One replica for each group of GPUs. The user's flags come last, where they win."""
    if preset and preset not in PRESETS:
        raise TwoheadsError(f"No preset `{preset}`. There are: {', '.join(PRESETS)}.")
    ready = PRESETS.get(preset or "", Preset())
    size = tensor_parallel or ready.tensor_parallel
    cards = (gpus or os.environ.get("CUDA_VISIBLE_DEVICES") or _installed_gpus()).replace(",", " ").split()
    if not cards:
        raise TwoheadsError("No NVIDIA GPU was found. Name the ones to use, as in --gpus 0,1.")
    if len(cards) % size or len(set(cards)) < len(cards):
        raise TwoheadsError(
            f"GPUs {','.join(cards)} do not make replicas of {size}. Change --gpus or --tensor-parallel."
        )
    if not (loopback(host) or os.environ.get("VLLM_API_KEY")):
        raise TwoheadsError(f"Listening on {host} needs a key. Set VLLM_API_KEY to one of your making.")
    launches = []
    for n in range(len(cards) // size):
        where = ("--host", host, "--port", str(port + n), "--tensor-parallel-size", str(size))
        arguments = ("serve", model, *where, *FLAGS, *ready.flags, *flags)
        launches.append(Launch(",".join(cards[n * size : (n + 1) * size]), host, port + n, arguments))
    return launches


async def run_replicas(launches: Sequence[Launch], logs: Path, announce: Callable[[str], None]) -> None:
    """Start the replicas, announce their URLs once all answer, and start again any that ends."""
    program = shutil.which(
        "vllm", path=os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])
    )
    if program is None:
        raise TwoheadsError("vLLM is not installed. In a checkout, on Python 3.14: pip install '.[vllm]'.")
    for launch in launches:
        claim_port(launch.port)
    try:
        logs.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise TwoheadsError(f"Cannot write to {logs}: {error.strerror}. Choose another --logs.") from error
    with ExitStack() as stack:
        children = []
        for launch in launches:
            name, log = f"replica on port {launch.port}", logs / f"vllm-{launch.port}.log"
            child = Child(name, (program, *launch.arguments), {"CUDA_VISIBLE_DEVICES": launch.gpus}, log)
            stack.callback(_release_gpus, child)
            stack.callback(child.stop)
            children.append(child)
        logger.info("Loading the model. The replicas log to %s.", logs)
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=5)) as session:
            for launch in launches:
                while not await _answers(session, launch):
                    for child in children:
                        child.expect_alive()
                    await asyncio.sleep(0.5)
        announce(" ".join(f"{launch.root}/v1" for launch in launches))
        logger.info("All replicas are up. Give that line as TWOHEADS_BASE_URL. Ctrl-C stops them.")
        while True:
            await asyncio.sleep(1)
            for child in children:
                if child.process.poll() is not None:
                    _release_gpus(child)
                child.keep_alive()


def _installed_gpus() -> str:
    if not shutil.which("nvidia-smi"):
        return ""
    query = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
    listed = subprocess.run(query, capture_output=True, text=True)
    return "" if listed.returncode else listed.stdout


async def _answers(session: aiohttp.ClientSession, launch: Launch) -> bool:
    with suppress(aiohttp.ClientError, TimeoutError):
        async with session.get(f"{launch.root}/health") as response:
            return response.ok
    return False


def _release_gpus(child: Child) -> None:
    """vLLM's engine processes hold the GPU memory, and can outlive a server that crashed."""
    with suppress(ProcessLookupError):
        os.killpg(child.process.pid, signal.SIGKILL)

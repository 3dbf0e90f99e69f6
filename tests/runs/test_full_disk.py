import asyncio
import resource
import subprocess
import sys
from collections import Counter

import pytest

import twoheads
from twoheads.bus.history import open_history
from twoheads.bus.messages import Reply
from twoheads.errors import InfrastructureError
from twoheads.testing import Broker, by_role

WORDY = by_role(solver="Hmm. " * 4000 + "\\boxed{42}")


@pytest.mark.parametrize("where", ["embedded", "bus"])
def test_a_run_whose_folder_has_no_room_stops_and_resumes(
    request, model_server, problem_file, tmp_path, where
):
    model_server.script = WORDY
    place = {"bus": request.getfixturevalue("bus")} if where == "bus" else {"base_url": model_server.url}
    settings = {"strategy": "solo", "concurrency": 2, **place}
    options = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    stopped = subprocess.run(
        [sys.executable, "-m", "twoheads", "run", problem_file(30), "--out", "out", *options],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000, 1_500_000)),
    )
    assert stopped.returncode == 1
    assert stopped.stderr.splitlines()[-1].startswith("Cannot write out/log.sqlite: ")
    assert "Traceback" not in stopped.stderr
    with open_history(tmp_path / "out") as (_, history):
        logged = {at.problem for at, _ in history.read(Reply)}
    assert 0 < len(logged) < 30

    assert twoheads.run(problem_file(30), "out", **settings).correct == 30
    made = Counter(seen.problem for seen in model_server.seen)
    assert {made[problem] for problem in (made if where == "bus" else logged)} == {1}


async def test_a_full_broker_stops_the_run_and_workers_keep_what_they_paid_for(
    in_process, model_server, problem_file, tmp_path
):
    model_server.script = WORDY
    with Broker(tmp_path / "nats", jetstream={"max_file_store": 300_000}) as broker:
        settings = {"bus": broker.url, "strategy": "solo", "concurrency": 4}
        async with in_process(broker.url, ack_wait=2):
            with pytest.raises(InfrastructureError, match=r"is out of storage.*twoheads runs delete"):
                await twoheads.arun(problem_file(30), "out", **settings)
            broker.config.clear()
            broker.freeze()
            await asyncio.sleep(0.5)  # So each waiting write has a try under way, which the restart loses.
            await asyncio.to_thread(broker.restart)
            assert (await twoheads.arun(problem_file(30), "out", **settings)).correct == 30
    assert len(model_server.seen) == 30

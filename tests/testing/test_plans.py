import socket
import time
from contextlib import ExitStack, suppress

import aiohttp
import pytest
from hypothesis import given
from hypothesis import strategies as st

from twoheads.runs.stack import claim_port
from twoheads.testing import FaultPlan, Link


async def complete(server, call="run.1.solver.0.0"):
    body = {"messages": [{"role": "user", "content": "Why?"}]}
    async with (
        aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=None, sock_read=20)) as session,
        session.post(f"{server.url}/chat/completions", json=body, headers={"X-Request-Id": call}) as response,
    ):
        if response.status != 200:
            return response.status, response.headers.get("Retry-After")
        choice = (await response.json())["choices"][0]
        return choice["message"]["content"], choice["finish_reason"]


@pytest.mark.parametrize(
    ("fault", "seen"),
    [
        ("rate_limit", (429, "1")),
        ("server_error", (500, None)),
        ("truncate", ("abc", "length")),
        ("stall", ("abcdef", "stop")),
        ("cut_off", aiohttp.ClientPayloadError),
        ("garble", ValueError),
    ],
)
async def test_a_client_sees_each_fault_of_the_model(model_server, fault, seen):
    plan = FaultPlan(seconds=0.01, **{fault: 1})
    model_server.script = plan.script(lambda _: "abcdef")
    if isinstance(seen, tuple):
        assert await complete(model_server) == seen
    else:
        with pytest.raises(seen):
            await complete(model_server)
    assert plan.injected == {fault: 1}


async def test_faults_follow_the_seed_and_not_the_run_or_the_order(model_server):
    async def statuses(seed, run, order):
        model_server.script = FaultPlan(seed=seed, server_error=0.5).script()
        return {n: await complete(model_server, f"{run}.{n}.solver.0.0") for n in order(range(12))}

    assert await statuses(1, "a", list) == await statuses(1, "b", reversed) != await statuses(2, "a", list)


async def test_a_killed_model_server_refuses_and_comes_back_on_its_port(model_server):
    model_server.kill()
    with pytest.raises(aiohttp.ClientConnectorError):
        await complete(model_server)
    model_server.start()
    assert (await complete(model_server))[1] == "stop"


def test_a_claimed_port_is_given_to_nobody_else():
    ports = [claim_port() for _ in range(500)]
    assert len(set(ports)) == 500
    assert claim_port(ports[0]) == ports[0]


@pytest.mark.parametrize("victim", ["model", "link"])
def test_a_kill_also_breaks_a_connection_that_is_just_being_accepted(model_server, broker, victim):
    with Link(broker.url) as link, ExitStack() as stack:
        server = {"model": model_server, "link": link}[victim]
        # While the loop stands still, the connection and the kill both arrive.
        server._loop.call_soon_threadsafe(time.sleep, 0.2)
        time.sleep(0.05)
        client = stack.enter_context(socket.create_connection(("127.0.0.1", server.port), timeout=10))
        server.kill()
        with suppress(ConnectionResetError):
            assert client.recv(1) == b""


@given(st.integers(), st.integers(0, 2), st.integers(0, 2))
def test_each_victim_gets_its_strikes_in_mid_run(seed, kills, freezes):
    strikes = FaultPlan(seed=seed, kills=kills, freezes=freezes).strikes("ab")
    assert strikes == FaultPlan(seed=seed, kills=kills, freezes=freezes).strikes("ba")
    assert sorted(s.action for s in strikes if s.victim == "a") == ["freeze"] * freezes + ["kill"] * kills
    assert all(0 < strike.progress < 1 for strike in strikes)


def test_a_strike_is_undone_before_its_victim_is_struck_again():
    class Victim(list):
        def __getattr__(self, action):
            return lambda: self.append(action)

    victim = Victim()
    FaultPlan(kills=2, freezes=1, seconds=0.01).strike({"it": victim}, lambda: 1)
    assert (
        sorted(zip(victim[::2], victim[1::2], strict=True)) == [("freeze", "thaw")] + [("kill", "start")] * 2
    )

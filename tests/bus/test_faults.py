"""The log on NATS, while the network or the broker misbehaves."""

import asyncio
import shutil
import socket
from collections import Counter
from contextlib import AsyncExitStack, aclosing

import pytest

from twoheads.bus.jetstream import JetStreamLog
from twoheads.bus.log import OutOfStorage, Queue
from twoheads.bus.pull import Puller, numbers, puller
from twoheads.errors import InfrastructureError, TwoheadsError
from twoheads.lifetime import background
from twoheads.runs.services import connected
from twoheads.settings import Service
from twoheads.testing import Broker, FaultPlan, Link

ASKS = Queue("critic", "twoheads.*.*.ask.critic.>", slots=64)


def ask(n, run="r"):
    return f"twoheads.{run}.p{n}.ask.critic.review.0"


async def until(condition):
    while not condition():
        await asyncio.sleep(0.02)


@pytest.fixture
async def connect():
    async with AsyncExitStack() as stack:

        async def connect(url, **settings):
            log = await JetStreamLog.open(Service(bus=url, **{"ack_wait": 1.0, **settings}))
            return await stack.enter_async_context(aclosing(log))

        yield connect


def answering(log, worked, work=None, slots=64):
    """Consume as a worker does, which looks for a reply unless the delivery is fresh."""

    async def handle(delivery):
        reply = delivery.subject.replace("ask.critic", "reply")
        if delivery.fresh or await log.get(reply) is None:
            worked[delivery.subject] += 1
            if work:
                await work()
            await log.append(reply, b"done")

    return lambda: log.consume(ASKS._replace(slots=slots), handle, asyncio.Event())


async def test_a_pull_that_expires_unannounced_is_empty_and_not_lost(broker, connect, monkeypatch):
    def deaf(self, message):
        if message.reply:
            hearing(self, message)

    hearing, log, arrived = Puller.on_message, await connect(broker.url), []
    monkeypatch.setattr(Puller, "on_message", deaf)
    await log.stream.create_consumer("c", ASKS.pattern, {"ack_policy": "none"})
    await log.append(ask(1), b"x")
    async with puller(log.connection, arrived.append) as source:
        assert [await source.pull("c", 8), await source.pull("c", 8, before=1)] == [1, 0]
    assert len(arrived) == 1


async def test_a_purge_takes_one_run(broker, connect):
    log, other = await connect(broker.url), ask(1).replace(".r.", ".r2.")
    for subject in (ask(1), other):
        await log.append(subject, b"x")
    await log.purge("r")
    assert (await log.get(ask(1)), await log.get(other)) == (None, b"x")


async def test_a_stray_message_in_an_inbox_does_not_end_the_connection(broker, connect):
    log = await connect(broker.url)
    async with puller(log.connection, numbers) as source:
        await log.connection.send(f"{source.inbox}.1", b"", reply="no.numbers")
        async with asyncio.timeout(10):
            assert await log.append(ask(1), b"x") is None


async def test_a_subject_that_is_not_utf8_does_not_stop_a_follower(broker, connect):
    log = await connect(broker.url)
    with socket.create_connection(("127.0.0.1", broker.port)) as raw:
        raw.sendall(b"CONNECT {}\r\nPUB twoheads.r.\xff 1\r\nx\r\n")
        while not await log.last():
            await asyncio.sleep(0.01)
    await log.append(ask(1), b"y")
    async with aclosing(log.follow("twoheads.r.>", 0)) as entries:
        assert [(await anext(entries)).data for _ in range(2)] == [b"x", b"y"]


async def test_nothing_is_lost_or_done_twice_on_a_bad_network(broker, connect):
    plan = FaultPlan(seed=1, drop=0.03, delay=0.03, duplicate=0.05, reorder=0.03, seconds=0.05)
    worked = Counter()
    with Link(broker.url, plan) as link:
        asker, worker, direct = await connect(link.url), await connect(link.url), await connect(broker.url)
        async with background() as tasks:
            tasks.start_soon(answering(worker, worked))
            for n in range(40):
                tasks.start_soon(asker.append, ask(n), b"x")
            async with aclosing(asker.follow("twoheads.r.>", 0)) as entries:
                seen = [await anext(entries) for _ in range(80)]
    async with aclosing(direct.follow("twoheads.r.>", 0)) as entries:
        assert seen == [await anext(entries) for _ in range(80)]
    assert (await direct.last(), worked) == (80, dict.fromkeys(map(ask, range(40)), 1))
    assert set(plan.injected) == {"drop", "delay", "duplicate", "reorder"}


async def test_a_follower_notices_that_the_last_message_was_dropped(broker, connect):
    with Link(broker.url) as link:
        reader, writer = await connect(link.url), await connect(broker.url)
        async with aclosing(reader.follow("twoheads.r.>", 0)) as entries:
            await writer.append(ask(1), b"first")
            await anext(entries)
            link.plan = FaultPlan(drop=1)
            await writer.append(ask(2), b"last")
            await until(lambda: link.plan.injected)
            link.plan = FaultPlan()
            assert (await anext(entries)).data == b"last"


@pytest.mark.parametrize("fault", ["killed", "frozen", "cut off"])
async def test_work_in_hand_is_not_repeated_after_the_broker_was_away(broker, connect, fault):
    worked, release = Counter(), asyncio.Event()
    with Link(broker.url) as link:
        replicas = [await connect(link.url, ack_wait=2) for _ in range(2)]
        async with background() as tasks:
            for replica in replicas:
                tasks.start_soon(answering(replica, worked, release.wait))
            for n in range(20):
                await replicas[0].append(ask(n), b"x")
            await until(lambda: len(worked) == 20)
            await asyncio.sleep(0.3)  # The broker writes down its deliveries a moment late.
            away, back = {
                "killed": (broker.kill, broker.start),
                "frozen": (link.freeze, link.thaw),
                "cut off": (link.kill, link.start),
            }[fault]
            away()
            await asyncio.sleep(2.5)
            back()
            await replicas[0].append(ask(20), b"after the redeliveries")
            await until(lambda: ask(20) in worked)
            await asyncio.sleep(0.6)
            release.set()
            async with aclosing(replicas[0].follow("twoheads.r.*.reply.>", 0)) as replies:
                for _ in range(21):
                    await anext(replies)
    assert set(worked.values()) == {1}


async def test_a_cluster_keeps_the_log_and_its_rules_when_the_leader_dies(cluster, connect):
    logs, worked = [await connect(cluster.url, ack_wait=2) for _ in range(2)], Counter()
    assert (await logs[0].stream.info())["config"]["num_replicas"] == 3

    async def race(numbers):
        for n in numbers:
            earlier = await asyncio.gather(*(log.append(ask(n), b"%d" % k) for k, log in enumerate(logs)))
            assert earlier != [None, None]
            assert set(earlier) - {None} == {await logs[0].get(ask(n))}

    async with background() as tasks, aclosing(logs[1].follow("twoheads.r.*.reply.>", 0)) as replies:
        tasks.start_soon(answering(logs[0], worked))
        await race(range(20))
        seen = [await anext(replies) for _ in range(20)]
        await asyncio.to_thread(cluster.kill)
        await race(range(40))
        seen += [await anext(replies) for _ in range(20)]
    assert len({entry.subject for entry in seen}) == 40
    # A follower can deliver an entry before the leader has applied it.
    while await logs[0].get(seen[-1].subject) is None:
        await asyncio.sleep(0.02)
    assert (await logs[0].last(), worked) == (80, dict.fromkeys(map(ask, range(40)), 1))


async def test_more_replicas_than_servers_are_refused(broker, connect):
    with pytest.raises(TwoheadsError, match="lower --stream-replicas"):
        await connect(broker.url, stream_replicas=3)


@pytest.mark.parametrize("made_anew", [False, True])
async def test_a_broker_that_comes_back_empty_is_not_taken_for_the_same(broker, connect, made_anew):
    log = await connect(broker.url)
    await log.append(ask(1), b"x")
    async with aclosing(log.follow("twoheads.r.>", 0)) as entries:
        await anext(entries)
        broker.kill()
        shutil.rmtree(broker.store / "jetstream")
        broker.start()
        if made_anew:
            await connect(broker.url)
        with pytest.raises(InfrastructureError, match="has lost the log"):
            await anext(entries)


async def test_a_broker_that_stays_away_is_given_up_on(broker, connect):
    log = await connect(broker.url, patience=0.5)
    broker.kill()
    with pytest.raises(InfrastructureError, match="stopped answering"):
        await log.append(ask(1), b"x")


async def test_a_write_that_is_lost_with_the_broker_does_not_wait_out_its_timeout(broker, connect):
    log = await connect(broker.url, ack_wait=3600)
    broker.freeze()
    writing = asyncio.create_task(log.append(ask(1), b"x"))
    await asyncio.to_thread(broker.restart)
    assert await asyncio.wait_for(writing, 30) is None
    assert await log.get(ask(1)) == b"x"


@pytest.mark.parametrize("room", [True, False])
async def test_a_broker_that_was_full_is_judged_anew_after_a_restart(tmp_path, connect, room):
    with Broker(tmp_path / "nats", jetstream={"max_file_store": 300_000}) as broker:
        log = await connect(broker.url, ack_wait=3600)

        async def fill():
            for n in range(10):
                await log.append(ask(n), bytes(100_000))

        filling = asyncio.create_task(fill())
        await until(lambda: log.connection.full)
        broker.kill()
        async with asyncio.timeout(30):
            await until(lambda: not log.connection.full)
            if room:
                broker.config.clear()
            await asyncio.to_thread(broker.start)
            await until(lambda: filling.done() or log.connection.full)
        assert (filling.done(), bool(log.connection.full)) == (room, not room)
        filling.cancel()


@pytest.mark.parametrize(("fault", "grows"), [("freeze", True), ("kill", False)])
async def test_only_silence_makes_the_next_try_wait_longer(broker, connect, monkeypatch, fault, grows):
    log, timeouts = await connect(broker.url, ack_wait=0.2 if grows else 10), []
    attempt = log.connection.attempt

    def noted(subject, payload, timeout, headers):
        timeouts.append(timeout)
        return attempt(subject, payload, timeout, headers)

    monkeypatch.setattr(log.connection, "attempt", noted)
    getattr(broker, fault)()
    async with background() as tasks:
        tasks.start_soon(log.append, ask(1), b"x")
        await until(lambda: len(timeouts) >= 3)
    assert (timeouts[2] > timeouts[0]) == grows


async def test_deleting_one_run_leaves_the_requests_of_another_in_the_queue(broker, connect):
    log, worked = await connect(broker.url), Counter()
    for n in range(30):
        await log.append(ask(n, "gone" if n % 2 else "kept"), b"x")
    async with background() as tasks:  # Some are delivered and not acknowledged, and the rest wait.
        tasks.start_soon(answering(log, begun := Counter(), asyncio.Event().wait, slots=6))
        await until(lambda: len(begun) == 6)
    await log.append(ask(99, "gone"), bytes(2 << 20))
    await log.purge("gone")
    assert (await log.stream.info())["state"]["messages"] == 15
    async with background() as tasks:
        tasks.start_soon(answering(log, worked))
        await log.append(ask(30, "kept"), b"x")
        await until(lambda: len(worked) == 16)
    assert set(worked) == {ask(n, "kept") for n in range(0, 31, 2)}


async def test_a_write_that_gets_no_answer_is_reported_to_whoever_pings(broker, connect):
    with Link(broker.url) as link:
        writer = await connect(link.url, patience=2, ack_wait=0.2)
        link.plan = FaultPlan(drop=1)
        with pytest.raises(InfrastructureError, match="with room on its disk"):
            await writer.append(ask(1), b"x")
        link.plan = FaultPlan()
        async with background() as tasks:
            tasks.start_soon(answering(writer, Counter()))
            observer = await connect(broker.url)
            with pytest.raises(OutOfStorage, match="its disk may be full"):
                while await observer.ping("critic") is None:
                    await asyncio.sleep(0.05)


async def test_closing_just_as_the_connection_is_lost_does_not_cancel_the_caller(broker, connect):
    log = await connect(broker.url)
    await log.connection.client.force_reconnect()
    await asyncio.wait([closing := asyncio.create_task(log.aclose())])
    assert not closing.cancelled()
    assert log.connection.client.is_closed


async def test_a_service_that_is_cancelled_leaves_no_task_or_socket(broker):
    before, opened = asyncio.all_tasks(), []

    async def service():
        async with connected(Service(bus=broker.url)) as log:
            opened.append(log.connection.client._transport._io_writer)
            await asyncio.Event().wait()

    async with background() as tasks:
        tasks.start_soon(service)
        await until(lambda: opened)
    await asyncio.sleep(0)
    assert (opened[0].is_closing(), asyncio.all_tasks()) == (True, before)


async def test_of_two_replicas_that_are_handed_one_request_at_once_only_one_works(broker, connect):
    *logs, meddler = [await connect(broker.url, ack_wait=30) for _ in range(3)]
    worked, client = Counter(), meddler.connection.client
    config = {"durable_name": "critic", "ack_policy": "explicit"}
    await meddler.stream.create_consumer("critic", ASKS.pattern, config)
    await meddler.append(ask(1), b"x")
    taken = await client.request("$JS.API.CONSUMER.MSG.NEXT.TWOHEADS.critic", b"1", 30, old_style=True)
    async with background() as tasks:
        for log in logs:
            tasks.start_soon(answering(log, worked, asyncio.Event().wait, slots=1))
        for _ in logs:
            await asyncio.sleep(0.2)
            await client.publish(taken.reply, b"-NAK")
        await until(lambda: worked)
        await asyncio.sleep(0.7)
    assert worked == {ask(1): 1}


async def test_closing_ends_a_reconnect_that_swallows_its_cancellation(broker, connect, monkeypatch):
    log = await connect(broker.url)
    broker.kill()
    await until(lambda: log.connection.client.is_reconnecting and log.connection.client._reconnection_task)
    reconnecting = log.connection.client._reconnection_task
    with monkeypatch.context() as patch:
        patch.setattr(log.connection.client, "_reconnection_task", None)  # So the cancellation never lands.
        await log.aclose()
    await asyncio.wait([reconnecting], timeout=30)
    assert reconnecting.done()

"""What any form of the log has to do. Each test runs on SQLite and on a real nats-server."""

import asyncio
import os
import tracemalloc
from contextlib import aclosing, asynccontextmanager

import pytest

from twoheads.bus.jetstream import JetStreamLog
from twoheads.bus.log import Queue
from twoheads.bus.sqlite import SqliteLog
from twoheads.lifetime import background
from twoheads.settings import Service

ASKS = Queue("critic", "twoheads.*.*.ask.critic.>", slots=4)


def ask(n, role="critic", run="r"):
    return f"twoheads.{run}.p{n}.ask.{role}.review.0"


@pytest.fixture(params=["sqlite", "jetstream"])
def open_log(request, tmp_path):
    url = request.getfixturevalue("broker").url if request.param == "jetstream" else None

    async def open_log():
        return await JetStreamLog.open(Service(bus=url, ack_wait=0.5)) if url else SqliteLog(tmp_path / "log")

    return open_log


@pytest.fixture
async def log(open_log):
    async with aclosing(await open_log()) as log:
        yield log


@asynccontextmanager
async def consuming(log, work=None):
    taken = asyncio.Queue()

    async def handle(delivery):
        taken.put_nowait(delivery)
        if work:
            await work()

    async with background() as tasks:
        tasks.start_soon(log.consume, ASKS, handle, asyncio.Event())
        yield taken


async def test_a_subject_is_written_once(log):
    assert await log.get(ask(1)) is None
    assert await log.append(ask(1), b"first") is None
    assert await log.append(ask(1), b"second") == b"first"
    assert await log.get(ask(1)) == b"first"


async def test_one_of_many_racing_writers_wins(log):
    answers = await asyncio.gather(*(log.append(ask(1), b"%d" % n) for n in range(20)))
    assert answers.count(None) == 1
    assert set(answers) == {None, b"%d" % answers.index(None)}


async def test_a_follower_gets_matching_entries_in_order_past_and_future(log):
    await log.append(ask(0), b"skipped")
    after = await log.last()
    for n in range(1, 1500):
        await log.append(ask(n, "critic" if n % 10 else "solver"), b"%d" % n)
    async with aclosing(log.follow(ASKS.pattern, after)) as entries:
        past = [(await anext(entries)).data for n in range(1, 1500) if n % 10]
        await log.append(ask(2000), b"live")
        assert (await anext(entries)).data == b"live"
    assert past == [b"%d" % n for n in range(1, 1500) if n % 10]


@pytest.mark.parametrize("size", [(1 << 20) - 10, 4 << 20])
async def test_a_body_past_the_payload_limit_arrives_whole(log, size):
    body = os.urandom(size)
    await log.append(ask(1), body)
    assert await log.append(ask(1), b"other") == body
    async with aclosing(log.follow("twoheads.r.>", 0)) as entries, consuming(log) as taken:
        assert (await anext(entries)).data == (await taken.get()).data == body


async def test_a_consumer_takes_no_more_than_its_slots(log):
    for n in range(10):
        await log.append(ask(n), b"x")
    release = asyncio.Event()
    async with consuming(log, release.wait) as taken:
        first = [await taken.get() for _ in range(ASKS.slots)]
        await asyncio.sleep(0.2)
        assert taken.empty()
        release.set()
        rest = [await taken.get() for _ in range(6)]
    assert sorted(delivery.subject for delivery in first + rest) == [ask(n) for n in range(10)]


async def test_only_unfinished_work_is_delivered_again(open_log):
    async with aclosing(await open_log()) as log:
        await log.append(ask(1), b"finished")
        async with consuming(log) as taken:
            await taken.get()
            await asyncio.sleep(0.1)
        await log.append(ask(2), b"unfinished")
        async with consuming(log, asyncio.Event().wait) as taken:
            await taken.get()
    async with aclosing(await open_log()) as log, consuming(log) as taken:
        again = await taken.get()
        await asyncio.sleep(0.7)
        assert (again.data, again.deliveries, again.fresh, taken.empty()) == (b"unfinished", 2, False, True)


async def test_only_what_arrives_while_a_consumer_watches_is_fresh(open_log):
    async with aclosing(await open_log()) as log:
        await log.append(ask(1), b"old")
    async with aclosing(await open_log()) as log, consuming(log) as taken:
        assert not (await taken.get()).fresh
        for n in (2, 3, 4):
            await log.append(ask(n), b"new")
        assert any([(await taken.get()).fresh for _ in range(3)])


async def test_stopping_finishes_the_work_in_hand(log):
    stop, finished = asyncio.Event(), []

    async def handle(delivery):
        stop.set()
        await asyncio.sleep(0.2)
        finished.append(delivery.data)

    await log.append(ask(1), b"x")
    await log.consume(ASKS, handle, stop)
    assert finished == [b"x"]


async def test_a_handlers_error_ends_the_consumer(log):
    async def handle(_):
        raise LookupError

    await log.append(ask(1), b"x")
    with pytest.raises(LookupError):
        await log.consume(ASKS, handle, asyncio.Event())


async def test_a_ping_finds_only_a_live_consumer(log):
    await log.append(ask(1), b"x")
    async with consuming(log) as taken:
        await taken.get()
        assert (await log.ping("critic"), await log.ping("solver")) == (ASKS.about, None)
    assert await log.ping("critic") is None


async def test_a_follower_that_catches_up_holds_few_large_bodies(log):
    for n in range(30):
        await log.append(f"twoheads.r.p{n}.reply.k.0", b"x" * 1_500_000)
    tracemalloc.start()
    async with aclosing(log.follow("twoheads.r.>", 0)) as entries:
        sizes = [len((await anext(entries)).data) for _ in range(30)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sizes == [1_500_000] * 30
    assert peak < sum(sizes) / 3

import psutil


def test_no_thread_runs_once_freeze_returns(broker):
    server = psutil.Process(broker.child.process.pid)
    threads = [psutil.Process(thread.id) for thread in server.threads()]
    for _ in range(2000):
        broker.freeze()
        assert {thread.status() for thread in threads} == {psutil.STATUS_STOPPED}
        broker.thaw()


def test_what_is_frozen_or_dead_can_be_frozen(broker):
    process = broker.child.process
    broker.freeze()
    broker.freeze()
    assert psutil.Process(process.pid).status() == psutil.STATUS_STOPPED
    process.kill()  # It dies, and has not been waited for.
    broker.freeze()
    assert process.wait() == -9
    broker.freeze()

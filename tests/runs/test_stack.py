import os
import shutil

from twoheads.testing import wait_until


def test_a_slow_broker_is_waited_for_and_its_store_is_not_shared(services, refused, model_server, tmp_path):
    # nats-server reads its whole store before it listens.
    program = shutil.which("nats-server", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    (tmp_path / "nats-server").write_text(f'#!/bin/sh\nsleep 2\nexec {program} "$@"')
    (tmp_path / "nats-server").chmod(0o755)
    command = ("up", "--port", 0, "--base-url", model_server.url)
    up = services.start(*command, PATH=f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    wait_until(lambda: up.expect_alive() or (tmp_path / ".twoheads/logs/orchestrator.log").exists())
    assert "choose another --store" in refused(*command)

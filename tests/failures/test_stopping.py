"""SIGTERM lets the calls in flight finish, and then ends the process."""

import json
import signal
import subprocess
import sys

import httpx2
import pytest

from tests.support import running
from tests.support.gate import CRM_TOKEN, NOTE, sample_file, wait_for
from tests.support.running import PATIENCE, Running, agentgate, bare_environment

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("hangs", ["from the start", "later"])
def test_a_worker_records_its_call_and_exits_while_redis_hangs(gate, crm, processes, services, hangs):
    held, redis = crm.fail_next("hold_after"), services.redis.process
    try:
        if hangs == "from the start":
            redis.send_signal(signal.SIGSTOP)
        worker, command = processes.worker(), gate.propose()
        wait_for(lambda: crm.writes)
        redis.send_signal(signal.SIGSTOP)
        worker.signal(signal.SIGTERM)
        wait_for(lambda: "Finishing 1 call" in worker.output)
        held.release()
        assert worker.process.wait(PATIENCE) == 0
    finally:
        redis.send_signal(signal.SIGCONT)
    assert (gate.state(command), len(crm.effects)) == ("succeeded", 1)


HASTY = """
from agentgate.__main__ import main
from agentgate.ops.embedded import processes
processes.STOP_SECONDS = processes.Child.stop_seconds = 3  # in place of 30
main()
"""


def test_up_waits_for_a_call_that_outlasts_what_other_children_get(tmp_path, make_crm, monkeypatch):
    monkeypatch.setattr(running, "AGENTGATE", [sys.executable, "-c", HASTY])
    crm = make_crm(delay=7, deduplicates=False, lookup=False)
    file, environment = sample_file(crm), bare_environment(tmp_path / "home", CRM_TOKEN=CRM_TOKEN)
    (tmp_path / "tenant.yaml").write_text(json.dumps(file))

    with Running("up", "--port", "0", env=environment, log=tmp_path / "first") as up:
        commands = f"{up.address}/api/v1/commands"
        assert agentgate("apply", tmp_path / "tenant.yaml", env=environment).returncode == 0
        token = agentgate("token", file["tenant"], "support-bot", env=environment).stdout.strip()
        asking = {"headers": {"Authorization": f"Bearer {token}", "Idempotency-Key": "k"}, "trust_env": False}
        httpx2.post(commands, json={"action": NOTE, "resource": "42", "arguments": {"body": "Hello"}}, **asking)
        wait_for(lambda: httpx2.get(commands, **asking).json()["results"][0]["state"] == "executing")
        assert up.stop() == 0
    with Running("up", "--port", "0", "--workers", "0", env=environment, log=tmp_path / "second") as up:
        assert httpx2.get(f"{up.address}/api/v1/commands", **asking).json()["results"][0]["state"] == "succeeded"


@pytest.mark.parametrize(("command", "step"), [("up", "Starting PostgreSQL"), ("demo", "Migrating")])
def test_a_signal_during_start_up_leaves_nothing_running(tmp_path, command, step):
    with Running(command, "--port", "0", env=bare_environment(tmp_path / "home"), log=tmp_path / "log") as started:
        started.said(step)
        assert started.stop() == 0
    assert "Traceback" not in started.output
    assert "is ready" not in started.output


INSIDE_POLL = """
import os, signal, sys
from pathlib import Path
from agentgate.ops.embedded.processes import Child
from agentgate.ops.embedded.signals import until_signalled
from agentgate.ops.embedded.supervisor import Supervisor

def signal_once_locked(frame, event, function):
    if event == "c_return" and frame.f_code.co_name == "_internal_poll" and function.__name__ == "acquire":
        sys.setprofile(None)
        signal.raise_signal(signal.SIGTERM)

with until_signalled(), Supervisor() as supervisor:
    supervisor.start(Child("sleeper", ["sleep", "200"], Path(sys.argv[1])))
    sys.setprofile(signal_once_locked)
    supervisor.run_forever()
"""


def test_a_signal_inside_popen_poll_ends_the_supervisor(tmp_path):
    done = subprocess.run([sys.executable, "-c", INSIDE_POLL, tmp_path], timeout=PATIENCE)
    assert (done.returncode, list(tmp_path.iterdir())) == (0, [])

import signal
import socket

import httpx2
import psutil
import pytest

from agentgate.ops.database_roles import provision_application_role, url_for
from agentgate.ops.embedded.home import Home
from agentgate.ops.embedded.processes import wait_until
from tests.support.running import PATIENCE, Running, agentgate, bare_environment, refusal

pytestmark = pytest.mark.slow


def shell(code, environment):
    done = agentgate("shell", "--verbosity=0", "-c", code, env=environment)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_up_survives_its_children_and_its_data_survives_up(tmp_path):
    home = tmp_path / "a home, with a path" / ("too long for a socket " * 5)
    environment = bare_environment(home, AGENTGATE_LEASE_SECONDS="7", CRM_TOKEN="a provider's credential")

    with Running("up", "--port", "0", env=environment, log=tmp_path / "first") as up:
        port = up.address.rpartition(":")[2]
        assert httpx2.get(f"{up.address}/readyz", trust_env=False).status_code == 200
        assert "already running" in refusal("up", env=environment)
        assert "already in use" in refusal("up", "--port", port, env=bare_environment(tmp_path / "another"))
        shell("Group.objects.create(name='kept')", bare_environment(home))

        web, worker = up.child("web").environ(), up.child("worker").environ()
        assert web["AGENTGATE_URL"] == up.address
        assert worker["AGENTGATE_LEASE_SECONDS"] == "7"
        assert "AGENTGATE_OPENING_KEY_FILE" in worker.keys() - web.keys()
        assert not {"CRM_TOKEN", "AGENTGATE_OWNER_DATABASE_URL"} & (web.keys() | worker.keys())

        tenant_file = tmp_path / "acme.yaml"
        for agent in ("{may: []}", "{may: [], model: 'openai-chat:local'}"):
            assert up.child("planner") is None
            tenant_file.write_text(f"version: 1\ntenant: acme\nagents:\n  bot: {agent}\n")
            applied = agentgate("apply", str(tenant_file), env=environment)
            assert applied.returncode == 0, applied.stderr
        assert wait_until(lambda: up.child("planner"), PATIENCE)

        killed = up.child("dispatch")
        killed.kill()
        assert wait_until(lambda: up.child("dispatch") not in (None, killed), PATIENCE)
        up.stop(signal.SIGKILL)

    assert "not running" in refusal("migrate", env=environment)

    with Running("up", "--port", port, "--workers", "0", env=environment, log=tmp_path / "second") as up:
        assert up.address.endswith(port)
        assert up.child("worker") is None
        assert shell("print(Group.objects.get().name)", environment) == "kept"
        assert up.stop(signal.SIGINT) == 0
        assert "Traceback" not in up.output


def test_a_privileged_database_url_only_migrates(tmp_path, services, owner_db):
    owner_db.execute("CREATE DATABASE given")
    url = url_for(services.owner_url, "agentgate_owner", services.postgres.password, "given")
    environment = bare_environment(tmp_path, DATABASE_URL=url, REDIS_URL=services.redis.url)

    with Running("up", "--port", "0", "--workers", "0", env=environment, log=tmp_path / "log") as up:
        assert httpx2.get(f"{up.address}/readyz", trust_env=False).status_code == 200
        assert len(psutil.Process(up.process.pid).children()) == 2  # web and scheduler: no embedded service
        users = owner_db.execute(
            "SELECT DISTINCT rolsuper FROM pg_stat_activity JOIN pg_roles ON usesysid = oid"
            " WHERE datname = 'given' AND backend_type = 'client backend' AND usename <> current_user"
        )
        assert users.fetchall() == [(False,)]
        assert services.postgres.password not in str(up.child("web").environ())
        assert shell("print(Group.objects.count())", environment) == "0"
        assert up.stop() == 0


def test_an_owner_that_cannot_create_a_role_is_told_what_to_do(tmp_path, services, owner_db):
    provision_application_role(services.owner_url, "plain_owner", "password")
    owner_db.execute("CREATE DATABASE plain OWNER plain_owner")
    environment = bare_environment(
        tmp_path, DATABASE_URL=url_for(services.owner_url, "plain_owner", "password", "plain")
    )
    assert "give DATABASE_URL an unprivileged role" in refusal("up", "--port", "0", env=environment)


def test_an_unreachable_database_is_named(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        environment = bare_environment(tmp_path, DATABASE_URL=f"postgresql://127.0.0.1:{closed.getsockname()[1]}/gate")
        assert "The database cannot be used" in refusal("up", "--port", "0", env=environment)


def test_a_home_that_is_a_file_is_named(tmp_path):
    (tmp_path / "file").touch()
    assert "set AGENTGATE_HOME" in refusal("up", env=bare_environment(tmp_path / "file"))


def test_a_command_that_joins_the_demo_finds_its_artifacts(tmp_path):
    demo = Home(tmp_path).demo
    demo.folder("run")
    demo.announce({"AGENTGATE_HOME": str(demo.path)}, "")
    code = "from django.core.files.storage import storages; print(storages['artifacts'].location)"
    assert shell(code, bare_environment(tmp_path)) == str(demo.path / "artifacts")

import os
import secrets
from contextlib import closing, suppress

import httpx2
import psutil
import psycopg
import pytest
from django.core.management import call_command

from agentgate.ops.backups import postgres
from agentgate.ops.backups.folder import Backup
from agentgate.ops.database_roles import privilege, provision_application_role, url_for
from agentgate.ops.embedded.processes import wait_until
from tests.support.gate import Gate, sample_file
from tests.support.record import run
from tests.support.running import PATIENCE, Running, agentgate, bare_environment, refusal
from tests.support.sites import Site


@pytest.mark.slow
@pytest.mark.parametrize(
    ("role", "key"), [("web", "SECRET"), ("web", "PAYLOAD"), ("worker", "OPENING"), ("scheduler", "SIGNING")]
)
def test_a_missing_key_stops_start_up(role, key):
    environment = dict(os.environ)
    del environment[f"AGENTGATE_{key}_KEY_FILE"]
    assert f"AGENTGATE_{key}_KEY is missing" in refusal(role, env=environment)


@pytest.mark.slow
@pytest.mark.parametrize("role", ["web", "worker", "scheduler"])
def test_a_privileged_database_role_stops_start_up(role, services):
    assert "is a superuser" in refusal(role, env=os.environ | {"DATABASE_URL": services.owner_url})


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("ALTER ROLE {role} BYPASSRLS", "has BYPASSRLS"),
        ("GRANT agentgate_owner TO {role} WITH INHERIT FALSE", "is a superuser"),
        ("CREATE TABLE {role} (); ALTER TABLE {role} OWNER TO {role}", "owns the tables"),
        ("CREATE TABLE {role} (); ALTER TABLE {role} OWNER TO {other}; GRANT {other} TO {role}", "owns the tables"),
        ("CREATE SCHEMA AUTHORIZATION {role}", "owns the schema of the tables"),
    ],
)
def test_every_way_round_row_security_is_found(statement, expected, services, owner_db):
    role, other = f"role_{secrets.token_hex(4)}", f"other_{secrets.token_hex(4)}"
    owner_db.execute(f"CREATE ROLE {other}")
    with psycopg.connect(provision_application_role(services.owner_url, role, "p@ss/word"), autocommit=True) as db:
        try:
            assert privilege(db) is None
            owner_db.execute(statement.format(role=role, other=other))
            assert privilege(db) == expected
        finally:
            owner_db.execute(f"DROP OWNED BY {role}, {other}")


def answers(port, page):
    with suppress(httpx2.TransportError):
        return httpx2.get(f"http://127.0.0.1:{port}/{page}", trust_env=False).status_code == 200


@pytest.mark.slow
def test_web_drops_the_secrets_of_other_roles(tmp_path, services):
    environment = os.environ | {"AGENTGATE_OPENING_KEY": "given by mistake"}
    with Running("web", "--port", "0", env=environment, log=tmp_path / "log") as web:
        port = web.said(r"port (\d+)\.")[1]
        assert wait_until(lambda: answers(port, "healthz"), PATIENCE)
        held = {name for name in psutil.Process(web.process.pid).environ() if name.startswith("AGENTGATE_")}
    assert {name for name in held if "KEY" in name or "OWNER" in name} == {
        f"AGENTGATE_{key}_KEY_FILE" for key in ("SECRET", "PAYLOAD", "SEALING", "VERIFYING")
    }


@pytest.mark.slow
@pytest.mark.parametrize("command", [["migrate"], ["worker"], ["token", "acme", "rita"]])
def test_a_command_says_when_nothing_is_running(command, tmp_path):
    assert "start `agentgate up`, or set DATABASE_URL" in refusal(*command, env=bare_environment(tmp_path))


@pytest.mark.slow
@pytest.mark.parametrize("command", [["--help"], ["check"], ["makemigrations", "--check", "--dry-run"]])
def test_some_commands_need_no_services(command, tmp_path):
    done = agentgate(*command, env=bare_environment(tmp_path))
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("AGENTGATE_LEASE_SECONDS", "5m"),
        ("DATABASE_URL", "mysql://me:hunter2@db/gate"),
        ("REDIS_URL", "me:hunter2@redis:6379"),
        ("AGENTGATE_URL", "gate.example.com"),
        ("AGENTGATE_ARTIFACT_STORAGE", "gs://bucket"),
    ],
)
def test_a_setting_that_cannot_be_read_is_named(variable, value):
    message = refusal("check", env=os.environ | {variable: value})
    assert message.startswith(variable)
    assert "hunter2" not in message


@pytest.mark.slow
def test_production_needs_no_superuser(services, owner_db, tmp_path):
    owner, application = (
        url_for(provision_application_role(services.owner_url, role, "password"), role, "password", "production")
        for role in ("production_owner", "production_app")
    )
    owner_db.execute("CREATE DATABASE production OWNER production_owner")
    environment = bare_environment(tmp_path, DATABASE_URL=application, REDIS_URL=services.redis.url)
    keys = agentgate("keys", "generate", str(tmp_path / "keys"), env=environment).stdout
    environment |= dict(line.split("=") for line in keys.splitlines())

    assert "run `agentgate migrate`" in refusal("token", "acme", "support-bot", env=environment)
    assert "set AGENTGATE_OWNER_DATABASE_URL" in refusal("migrate", env=environment)
    migrated = agentgate("migrate", env=environment | {"AGENTGATE_OWNER_DATABASE_URL": owner})
    assert migrated.returncode == 0, migrated.stderr
    assert "owns the tables" in refusal("web", env=environment | {"DATABASE_URL": owner})
    with Running("web", "--port", "0", env=environment, log=tmp_path / "log") as web:
        port = web.said(r"port (\d+)\.")[1]
        assert wait_until(lambda: answers(port, "readyz"), PATIENCE), web.output


@pytest.mark.slow
def test_roles_that_start_too_early_wait_for_the_migration(services, crm, tmp_path):
    with (
        Site.created(services.owner_url, tmp_path).used(),
        Running("worker", env=os.environ, log=tmp_path / "worker.log") as worker,
        Running("scheduler", env=os.environ, log=tmp_path / "scheduler.log") as scheduler,
    ):
        for role in (worker, scheduler):
            role.said("Waiting for the database, since .* run `agentgate migrate`")
        run("migrate", "--verbosity=0", "--skip-checks")
        with closing(Gate(sample_file(crm))) as gate:
            gate.wait(gate.propose(), "succeeded")
        scheduler.said("has been migrated")
    assert len(crm.effects) == 1
    assert "Error" not in worker.output + scheduler.output


@pytest.mark.slow
def test_a_worker_that_waits_does_not_start_on_a_loaded_dump(services, crm, tmp_path):
    with Site.created(services.owner_url, tmp_path).used(migrate=True), closing(Gate(sample_file(crm))) as gate:
        gate.propose()
        run("backup", tmp_path / "backup")
    with Site.created(services.owner_url, tmp_path).used():
        postgres.load(Backup(tmp_path / "backup").dump)
        with Running("worker", env=os.environ, log=tmp_path / "log") as worker:
            worker.said("Waiting for the database")
            call_command("migrate", verbosity=0, skip_checks=True, restoring=True)  # a restore's first step
            assert worker.process.wait(PATIENCE) == 1
    assert "run `agentgate restore --in-place`" in worker.output
    assert crm.effects == []

import os
import secrets
from contextlib import suppress

import httpx2
import psutil
import psycopg
import pytest

from agentgate.ops.database_roles import privilege, provision_application_role, url_for
from agentgate.ops.embedded.processes import wait_until
from tests.support.running import PATIENCE, Running, agentgate, bare_environment, refusal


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

"""The services of compose.yaml as plain processes: no container engine is needed, and no image is built."""

import json
import os
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import psutil
import pytest
from ruamel.yaml import YAML

from agentgate.ops.embedded.keys import generate_keys
from agentgate.roles import OWNER_URL, ROLES, SECRET_KEY, role_started_by
from tests.support.external import old_program, pgbouncer
from tests.support.gate import UPDATE, Gate, sample_file, wait_for
from tests.support.record import run, verified
from tests.support.running import agentgate, bare_environment
from tests.support.sites import Site

ROOT = Path(__file__).parents[2]
COMPOSE = YAML(typ="safe").load(ROOT / "compose.yaml")


def environment_of(service, site, keys):
    """Its own variables and no others. A key that the service does not mount is not there."""
    described = COMPOSE["services"][service]
    environment = dict.fromkeys(os.environ.keys() - bare_environment("").keys(), "")  # empty counts as unset
    for name, value in described["environment"].items():
        if secret := re.fullmatch("/run/secrets/(.+)", value):
            assert secret[1] in described["secrets"]
            environment[name] = str(keys / Path(COMPOSE["secrets"][secret[1]]["file"]).name)
        elif name in ("DATABASE_URL", OWNER_URL, "REDIS_URL"):
            environment[name] = os.environ[name]
    return environment | {"AGENTGATE_ARTIFACT_STORAGE": str(site.artifacts), "AGENTGATE_CHECKPOINT_SECONDS": "1"}


@pytest.mark.parametrize("role", ROLES, ids=lambda role: role.name)
def test_each_container_has_exactly_the_keys_of_its_role(role):
    service = COMPOSE["services"][role.name]
    wanted = {key.variable for key in role.keys} | ({SECRET_KEY} if role.holds_secret_key else set())

    assert role_started_by(service["command"]) == role
    assert {name for name in service["environment"] if re.search("KEY|OWNER", name)} == {
        f"{each}_FILE" for each in wanted
    }
    assert {f"AGENTGATE_{name.upper()}_KEY" for name in service["secrets"]} == wanted


def test_the_image_is_given_every_package():
    packages = json.loads(re.search(r"^packages = (.+)$", (ROOT / "pyproject.toml").read_text(), re.M)[1])
    assert {f"!{name}" for name in packages} <= set((ROOT / ".dockerignore").read_text().split())


@pytest.mark.slow
def test_the_deployment_checks_are_clean_for_https(tmp_path):
    environment = bare_environment(tmp_path, AGENTGATE_URL="https://gate.example.com", **generate_keys(tmp_path))
    done = agentgate("check", "--deploy", "--fail-level=WARNING", env=environment)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.slow
def test_several_processes_share_postgresql_15_behind_pgbouncer(postgres_15, services, processes, make_crm, tmp_path):
    passwords = {"OWNER_PASSWORD": "owner", "APP_PASSWORD": "app"}
    script = ["--no-psqlrc", "--set=ON_ERROR_STOP=1", f"--file={ROOT / 'scripts/database.sql'}"]
    subprocess.run([old_program("psql"), postgres_15.url(), *script], env=passwords, check=True)
    crm = make_crm(deduplicates=False, lookup=False)
    with pgbouncer(tmp_path, postgres_15, "agentgate_app", "app") as pooler:
        owner_url = postgres_15.url("agentgate_owner", "owner", "agentgate")
        with Site(pooler.url("agentgate_app", "app", "agentgate"), owner_url, tmp_path).used(migrate=True) as site:
            own = {role.name: environment_of(role.name, site, services.home.path / "keys") for role in ROLES}
            workers = [processes.worker(**own["worker"]) for _ in range(2)]
            processes.start("scheduler", **own["scheduler"])
            webs = [processes.web(**own["web"], AGENTGATE_METRICS_TOKEN="token") for _ in range(2)]
            gates = [Gate(sample_file(crm), url=web.url) for web in webs]
            try:
                use(gates, webs, crm)
                stop_with_a_call_in_flight(gates[0], workers, crm)
                wait_for(lambda: not any(verified(gate).unsigned for gate in gates))
                assert "FAILED" not in run("doctor")
                run("backup", tmp_path / "backup")
                assert not [
                    line for each in processes.started for line in each.output.splitlines() if '"error"' in line
                ]
                assert psutil.Process(webs[0].process.pid).environ().get("AGENTGATE_OPENING_KEY_FILE") is None
            finally:
                processes.close()
                for gate in gates:
                    gate.close()
    with Site.created(postgres_15.url(), tmp_path).used():
        run("restore", tmp_path / "backup")
        assert [verified(gate).commands for gate in gates] == [22, 21]


def use(gates, webs, crm):
    """Each tenant sends every key to both web processes at once."""

    def propose(gate, web, number):
        body = {"action": "crm.note.create", "resource": "42", "arguments": {"body": f"{gate.slug} {number}"}}
        headers = {"Authorization": f"Bearer {gate.token()}", "Idempotency-Key": str(number)}
        url = f"{web.url}/api/v1/commands?wait=60"
        return httpx2.post(url, json=body, headers=headers, trust_env=False, verify=False, timeout=90).json()

    for gate in gates:
        gate.token()
    with ThreadPoolExecutor(8) as pool:
        answers = list(
            pool.map(lambda each: propose(*each), [(g, w, n) for n in range(20) for g in gates for w in webs])
        )
    assert {answer["state"] for answer in answers} == {"succeeded"}
    assert sorted(effect["operation_id"] for effect in crm.effects) == sorted({answer["id"] for answer in answers})
    assert len(crm.effects) == 40

    for gate, contact in zip(gates, ("42", "43"), strict=True):
        gate.approve(update := gate.wait(gate.propose(UPDATE, {"credit": 9}, resource=contact), "awaiting_approval"))
        gate.wait(update, "succeeded")
    assert gates[0].request("GET", f"/commands/{update['id']}", by="omar").status_code == 404
    for web in webs:
        wait_for(lambda url=web.url: f'agentgate_proposals_total{{tenant="{gates[0].slug}"}} 21.0' in scrape(url))


def scrape(url):
    return httpx2.get(f"{url}/metrics", headers={"Authorization": "Bearer token"}, trust_env=False, timeout=60).text


def stop_with_a_call_in_flight(gate, workers, crm):
    held = crm.fail_next("hold_after")
    command = gate.propose()
    assert held.reached.wait(60)
    for worker in workers:
        worker.signal(signal.SIGTERM)
    wait_for(lambda: any("in flight" in worker.output for worker in workers))
    held.release()
    wait_for(lambda: not any(worker.running for worker in workers))
    assert gate.get(command)["code"] == "done"

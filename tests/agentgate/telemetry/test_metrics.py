import pytest
from django.test import Client
from prometheus_client.parser import text_string_to_metric_families

from agentgate.telemetry import metrics, tally
from ledger.audit import feed
from ledger.models import Event, Tenant
from tests.support.gate import NOTE, at_once, wait_for
from tests.support.record import approved, lengthen, rows_read, tamper, unknown


@pytest.fixture
def crm(make_crm):
    return make_crm(deduplicates=False, lookup=False)


@pytest.fixture(autouse=True)
def one_tenant(gate, settings, monkeypatch):
    """Other tests leave tenants behind that are broken on purpose."""
    settings.AGENTGATE_METRICS_TOKEN = "token"
    monkeypatch.setattr(metrics, "_tenants", lambda: Tenant.objects.filter(id=gate.id))


def get(**headers):
    return Client(SERVER_NAME="127.0.0.1").get("/metrics", headers=headers)


def scrape(gate):
    with gate.scope():
        last = Event.objects.latest("position").position
    wait_for(lambda: feed.horizon() > last)
    families = text_string_to_metric_families(get(Authorization="Bearer token").text)
    return {
        " ".join(
            [sample.name.removeprefix("agentgate_"), *(v for k, v in sample.labels.items() if k != "tenant")]
        ): sample.value
        for family in families
        for sample in family.samples
    }


def test_metrics_need_their_own_token(gate, settings):
    assert [get().status_code, get(Authorization=f"Bearer {gate.token('omar')}").status_code] == [401, 401]
    settings.AGENTGATE_METRICS_TOKEN = ""
    assert get(Authorization="Bearer ").status_code == 404


def test_metrics_say_what_the_ledger_says(gate, crm, clock):
    approved(gate), unknown(gate, crm), gate.awaiting(resource="43")
    gate.apply(budgets=[{"name": "notes", "actions": [NOTE], "per": "agent", "window": "1d", "limit": 1}])
    gate.propose(), gate.propose()
    clock.advance(gate, seconds=100)

    found = scrape(gate)

    expected = {
        "proposals_total": 5,
        "outcomes_total done succeeded": 1,
        "outcomes_total outcome_unknown unknown": 1,
        "attempts_total done": 1,
        "attempts_total in_doubt": 1,
        "budget_refusals_total": 1,
        "alerts_total contradicted": 0,
        "commands_open unknown": 1,
        "commands_open awaiting_approval": 1,
        "outbox_depth crm": 1,
        "decision_duration_seconds_count": 1,
        "decision_duration_seconds_bucket 600.0": 1,
        "success_duration_seconds_count": 1,
    }
    assert {name: found.get(name) for name in expected} == expected
    assert found["outbox_age_seconds crm"] >= 100
    waited = found["decision_duration_seconds_sum"]
    for bound in tally.BOUNDS:
        assert found[f"decision_duration_seconds_bucket {float(bound)}"] == (waited <= bound)


def test_each_event_is_counted_once_whoever_asks_and_however_often(gate, monkeypatch):
    monkeypatch.setattr(tally, "BATCH", 3)
    monkeypatch.setattr(metrics, "COUNTING_SECONDS", 0)
    for _ in range(6):
        gate.propose()
    assert scrape(gate)["counters_behind"] == 1

    monkeypatch.setattr(metrics, "COUNTING_SECONDS", 100)
    at_once(*[metrics.collect] * 4)
    gate.propose()

    found = scrape(gate)
    assert (found["proposals_total"], found["counters_behind"]) == (7, 0)


def test_a_reading_skips_finished_commands_though_statistics_date_from_a_backlog(gate, owner_db):
    lengthen(owner_db, command := gate.propose(), 100)
    owner_db.execute("ANALYZE ledger_command")
    tamper(owner_db, "UPDATE ledger_command SET state = 'cancelled' WHERE tenant_id = %(id)s", id=gate.id)
    lengthen(owner_db, command, 2000)
    assert scrape(gate)["commands_open authorized"] == 0
    assert rows_read(metrics.collect) < 100


def test_a_correction_is_counted_under_its_outcome(gate):
    command = approved(gate)
    assert scrape(gate)["outcomes_total corrected failed"] == 0
    gate.act("correct", command, outcome="failed", note="Not there.")
    found = scrape(gate)
    assert [found[f"outcomes_total corrected {state}"] for state in ("failed", "succeeded")] == [1, 0]

"""Reads a tenant's ledger into its history, once nothing changes it any more."""

import gzip
import json
import subprocess
from functools import lru_cache
from sys import intern

from django.db.models import prefetch_related_objects
from tqdm import tqdm

from agentgate.ops.embedded.installation import AGENTGATE
from agentgate.ops.embedded.processes import end_with_parent
from ledger import models
from ledger.models import payloads
from ledger.tenants.batches import batches
from ledger.tenants.scope import find_tenant, tenant_scope
from tests.chaos.history import Attempt, Bar, Command, Event, Plan, Reservation

CHECKED = ("attempt", "code", "grant")  # of an event's data; a long run has a million events


def read_ledger(slug, history, copy):
    """`copy` gets a line for each command, with all of its events' data. Another core verifies the audit meanwhile."""
    command = [*AGENTGATE, "audit", "verify", slug]
    output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, preexec_fn=end_with_parent, **output) as verifying:
        _read(find_tenant(slug), history, copy)
        print(f"Waiting for the audit of {slug} to be verified...", flush=True)
        _, complaint = verifying.communicate()
    if verifying.returncode:
        history.audit_break = complaint.strip() or f"Verifying ended with status {verifying.returncode}."


def _read(tenant, history, copy):
    with tenant_scope(tenant.id):
        total = models.Command.objects.count()
        plans = models.Plan.objects.values_list("id", "order", "digest", "successor")
        history.plans = [Plan(str(id), order, digest, _id(successor)) for id, order, digest, successor in plans]
        reserved = models.Reservation.objects.values_list("command", "account__key", "amount", "state", "counted")
        history.reservations = [Reservation(str(command), *rest) for command, *rest in reserved]
        history.accounts = dict(models.BudgetAccount.objects.values_list("key", "used"))
        history.tool_calls = {str(id): used for id, used in models.Run.objects.values_list("id", "tool_calls")}
        history.bars += _bars(models.Event.objects.filter(command=None).order_by("sequence"))
    bar = tqdm(desc=f"Reading the ledger of {tenant.slug}", total=total, unit="command", mininterval=5)
    with bar, gzip.open(copy, "wt", compresslevel=1) as lines:
        for authority, rows in batches(tenant.id, models.Command.objects.all(), _preload):
            for row in rows:
                events = sorted(row.events.all(), key=lambda event: event.sequence)
                history.commands.append(_command(authority, row, events))
                told = [[each.at.timestamp(), each.kind, each.actor, each.data] for each in events]
                print(json.dumps({"id": str(row.id), "detail": row.detail, "events": told}), file=lines)
            bar.update(len(rows))


def _preload(rows):
    prefetch_related_objects(rows, "events", "attempts")
    payloads.load(rows)


def _id(value):
    return value and str(value)


def _command(authority, row, events):
    return Command(
        id=str(row.id),
        key=row.key,
        agent=authority.members[row.principal_id].name,
        action=row.action,
        state=row.state,
        code=row.code,
        digest=row.digest,
        envelope=row.payloads.raw(payloads.ENVELOPE),
        receipt=row.receipt,
        corrected_to=row.corrected_to,
        run=_id(row.run_id),
        origin=_id(row.origin_id),
        predecessor=_id(row.predecessor_id),
        is_twin=bool(row.twin_of_id),
        plan=_id(row.plan_id),
        step=row.step,
        reverts=_id(row.reverts_id),
        grant=_id(row.grant_id),
        after=list(map(str, row.after)),
        attempts=[_attempt(attempt) for attempt in row.attempts_made],
        events=[_event(event) for event in events],
    )


def _attempt(row):
    times = [moment and moment.timestamp() for moment in (row.started_at, row.lease_ends_at, row.finished_at)]
    return Attempt(row.number, *times, row.outcome, row.late_outcome)


def _event(row):
    data = _shared(*((name, row.data[name]) for name in CHECKED if name in row.data))
    return Event(intern(row.kind), row.at.timestamp(), data, intern(row.actor))


@lru_cache
def _shared(*items):
    return dict(items)


def _bars(events):
    started = {}
    for event in events:
        at, data = event.at.timestamp(), event.data
        if event.kind == "run.cancelled":
            yield Bar("cancellation", "run", data["run"], at)
        elif event.kind.startswith("pause."):
            scope = "agent" if data["agent"] else "provider" if data["connection"] else "tenant"
            subject = scope, data["agent"] or data["connection"] or ""
            if event.kind == "pause.started":
                started[subject] = at
            else:
                yield Bar("pause", *subject, started.pop(subject), at)
    yield from (Bar("pause", *subject, at) for subject, at in started.items())

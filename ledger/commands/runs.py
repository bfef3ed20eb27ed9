"""Runs: their limits, their families, and what they have used."""

from collections.abc import Collection, Mapping
from datetime import timedelta
from uuid import UUID

from django.db import connection
from django.db.models import F, Min
from uuid_utils.compat import uuid7

from ledger.db import sql
from ledger.journal import Journal
from ledger.models import Outbox, Run
from ledger.tenants.authority import Member

LIMITS = ("tool_calls", "tokens", "seconds", "concurrency")
_SLOT_LOCK = 3
_NAMED = "WHERE tenant_id = %s AND name = %s AND agent_id = %s"
_LINEAGES_OF_NAMED = """
WHERE id = ANY(ARRAY(
    SELECT unnest(lineage) FROM json_array_elements(%s::json) asked, LATERAL (
        SELECT lineage FROM ledger_run
        WHERE tenant_id = %s AND name = asked ->> 1 AND agent_id = (asked ->> 0)::bigint LIMIT 1
    ) named
)) ORDER BY id FOR NO KEY UPDATE
"""
_COUNT = """
UPDATE ledger_run SET tool_calls = counted.tool_calls
FROM json_to_recordset(%s::json) counted(id uuid, tool_calls bigint) WHERE ledger_run.id = counted.id
"""


def ceilings(journal: Journal, agent: Member) -> dict[str, int]:
    """The tenant file's limits for this agent's runs."""
    return journal.authority.document.get("runs", {}) | agent.options.get("limits", {})


def get_or_open(
    journal: Journal,
    agent: Member,
    name: str,
    limits: Mapping[str, int] | None = None,
    parent: Run | None = None,
    mode: str = Run.Mode.LIVE,
    person: Member | None = None,
) -> tuple[Run, bool]:
    """The agent's run of that name, and whether it is new. A child inherits person, mode, deadline and taint."""
    if locked := journal.runs_ahead.get((agent.id, name)):
        return locked, False
    if found := sql.select(Run, _NAMED, [journal.tenant_id, name, agent.id]):
        return found[0], False
    chosen = ceilings(journal, agent) | dict(limits or {})
    ends = [journal.now + timedelta(seconds=chosen["seconds"])] if "seconds" in chosen else []
    ends += [parent.deadline] if parent and parent.deadline else []
    run_id = uuid7()
    return Run.objects.get_or_create(
        tenant_id=journal.tenant_id,
        agent_id=agent.id,
        name=name,
        defaults={
            "id": run_id,
            "acts_for_id": parent.acts_for_id if parent else (person.id if person else None),
            "parent": parent,
            "lineage": [*(parent.lineage if parent else ()), run_id],
            "mode": parent.mode if parent else mode,
            "tainted": bool(parent and parent.tainted),
            "cancelled_at": parent.cancelled_at if parent else None,
            "created_at": journal.now,
            "deadline": min(ends, default=None),
            "max_tool_calls": chosen.get("tool_calls"),
            "max_tokens": chosen.get("tokens"),
            "max_concurrency": chosen.get("concurrency"),
        },
    )


def family(*run_ids: UUID) -> list[UUID]:
    """The runs and all below them."""
    found = generation = list(run_ids)
    while generation := list(Run.objects.filter(parent_id__in=generation).values_list("id", flat=True)):
        found = found + generation
    return found


def lock_lineage(run: Run) -> list[Run]:
    return sql.select(Run, f"WHERE id = ANY({sql.IDS}) ORDER BY id FOR NO KEY UPDATE", [sql.json(run.lineage)])


def lock_ahead(journal: Journal, named: Collection[tuple[int, str]]) -> None:
    """Locks at once the runs of a batch, each given by its agent's id and its name, and all above them."""
    for run in sql.select(Run, _LINEAGES_OF_NAMED, [sql.json(list(named)), journal.tenant_id]) if named else ():
        journal.runs_ahead[run.agent_id, run.name], journal.tool_calls[run.id] = run, _calls_of(run)


def spend_tool_calls(journal: Journal, run: Run, calls: int = 1) -> int | None:
    """Takes from the run and all above it. Or else it takes nothing, and gives the limit that is in the way."""
    if not journal.tool_calls.keys() >= set(run.lineage):
        journal.tool_calls = {each.id: _calls_of(each) for each in lock_lineage(run)} | journal.tool_calls
    counts = {run_id: journal.tool_calls[run_id] for run_id in run.lineage}
    for used, limit in counts.values():
        if limit is not None and used + calls > limit:
            return limit
    for run_id, (used, limit) in counts.items():
        journal.tool_calls[run_id] = used + calls, limit
        journal.writes.replace((Run, run_id), _COUNT, [{"id": run_id, "tool_calls": used + calls}])
    return None


def _calls_of(run: Run) -> tuple[int, int | None]:
    return run.tool_calls, run.max_tool_calls


def tool_calls_left(run: Run) -> int | None:
    """Without locks, and so only for an early refusal. None if there is no limit."""
    left = Min(F("max_tool_calls") - F("tool_calls"))
    return Run.objects.filter(id__in=run.lineage).aggregate(left=left)["left"]


def add_tokens(lineage: list[Run], tokens: int) -> None:
    """To the runs that `lock_lineage` gave, even past their limits: what a model has used counts in full."""
    Run.objects.filter(id__in=[run.id for run in lineage]).update(tokens=F("tokens") + tokens)


def taint(journal: Journal, run: Run) -> None:
    """It has read untrusted content. So may have whoever it reports to, and whoever it has instructed."""
    if not run.tainted:
        untainted = Run.objects.filter(id__in={*run.lineage, *family(run.id)}, tainted=False)
        locked = untainted.order_by("id").select_for_update(no_key=True).values_list("id", flat=True)
        Run.objects.filter(id__in=list(locked)).update(tainted=True)
        journal.runs_ahead.clear()  # so that the rest of a batch reads them again


class Slots:
    """Hands out the concurrency of runs within one claim."""

    def __init__(self, journal: Journal) -> None:
        self._tenant_id = journal.tenant_id
        self._limited: dict[UUID, list[Run]] = {}
        self._free: dict[UUID, int] = {}

    def full(self, run: Run) -> Run | None:
        """The run, or one above it, that has no slot."""
        for holder in self._holders(run):
            if holder.id not in self._free:
                self._free[holder.id] = self._count_free(holder)
            if self._free[holder.id] <= 0:
                return holder
        return None

    def take(self, run: Run) -> None:
        """Once `full` has found a slot in the run and all above it."""
        for holder in self._holders(run):
            self._free[holder.id] -= 1

    def _holders(self, run: Run) -> list[Run]:
        if run.id not in self._limited:
            lineage = Run.objects.filter(id__in=run.lineage) if run.parent_id else [run]
            self._limited[run.id] = [holder for holder in lineage if holder.max_concurrency is not None]
        return self._limited[run.id]

    def _count_free(self, holder: Run) -> int:
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_try_advisory_xact_lock(%s, hashtext(%s))", [_SLOT_LOCK, str(holder.id)])
            if not cursor.fetchone()[0]:
                return 0
        being_sent = Outbox.objects.filter(tenant_id=self._tenant_id, leased=True, kind=Outbox.Kind.SEND)
        busy = being_sent.filter(command__run__lineage__contains=[holder.id])
        return (holder.max_concurrency or 0) - busy.count()

"""Periodic work. Every job is safe to repeat, and to run in two schedulers at once."""

import logging
import threading
from collections.abc import Callable

from django.conf import settings
from django.db import connection
from django.utils.module_loading import import_string

from agentgate.ops.embedded.signals import idle, until_signalled
from ledger import doorbell
from ledger.outbox import lanes

log = logging.getLogger(__name__)

SECONDS_BETWEEN = {
    "approvals.review.expiring.expire_due": 1,
    "approvals.review.escalation.escalate_due": 1,
    "approvals.review.expiring.cancel_stranded": 30,
    "agentgate.scheduler.sweep": 5,
    "ledger.audit.checkpoints.sign_all": settings.AGENTGATE_CHECKPOINT_SECONDS,
    "ledger.commands.retention.erase_expired": 60,
    "approvals.accounts.sessions.forget_expired": 600,
    "approvals.oauth.consents.forget_expired": 600,
    "agentgate.planner.erasure.erase_expired": 60,
    "ledger.provenance.erasure.erase_expired": 60,
    "ledger.artifacts.erasure.sweep": 60,
}
SELDOM = 5  # seconds; such a job keeps no connection between runs, since each is a process of PostgreSQL's


def sweep() -> None:
    """Rings for work that is due, in case its own ring was lost."""
    if any(lane.due_in < -1 for lane in lanes()):
        doorbell.ring()


def run() -> None:
    """Until SIGINT or SIGTERM. Each job has a thread, so that a long one delays no other."""
    stopping = threading.Event()
    with until_signalled():
        for path, seconds in SECONDS_BETWEEN.items():
            job = import_string(path)
            threading.Thread(target=_repeat, args=(job, seconds, stopping), name=path, daemon=True).start()
        idle()
    stopping.set()


def _repeat(job: Callable[[], object], seconds: float, stopping: threading.Event) -> None:
    while not stopping.is_set():
        try:
            job()
        except Exception:
            log.exception("%s failed, and will run again.", job.__name__)
            connection.close()
        if seconds >= SELDOM:
            connection.close()
        stopping.wait(seconds)

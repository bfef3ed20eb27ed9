"""Proposals and votes that arrive together share one transaction, and each ends as it would have alone.

Alone, each takes its locks in the one order; together they cannot. So a shared transaction waits for no lock, and
cannot deadlock. If it meets one, or any step fails, none of it stands and every step is taken alone.
"""

from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from typing import Any, NamedTuple
from uuid import UUID

from approvals import proposing, votes
from approvals.proposal import Proposal
from ledger.journal import journal_for


class Step(NamedTuple):
    about: Proposal | UUID  # what is proposed, or the command that is voted on
    take: Callable[[], Any]  # it may be rolled back, and called again
    context: Context  # its request's, which holds its span


class _GaveWay(Exception):
    pass


def take_all(tenant_id: int, steps: list[Step]) -> list[Any]:
    """What each step gave, once that is committed, or what it raised."""
    if len(steps) > 1:
        with suppress(_GaveWay):
            return _shared(tenant_id, steps)
    return [_alone(tenant_id, step) for step in steps]


def _shared(tenant_id: int, steps: list[Step]) -> list[Any]:
    """A failed commit may have taken effect, so it is raised and not tried again."""
    with journal_for(tenant_id, batched=True) as journal:
        try:
            proposing.look_ahead(journal, [step.about for step in steps if isinstance(step.about, Proposal)])
            votes.look_ahead(journal, [step.about for step in steps if isinstance(step.about, UUID)])
            results = [step.context.run(step.take) for step in steps]
            journal.flush()
        except Exception as error:
            raise _GaveWay from error
    return results


def _alone(tenant_id: int, step: Step) -> Any:
    try:
        with journal_for(tenant_id):
            return step.context.run(step.take)
    except Exception as error:
        return error

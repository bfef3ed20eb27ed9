"""A person approves, rejects or edits the very command whose digest they name."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from approvals import access, artifacts, deciding, quorum, recheck, spending, successors
from approvals.inputs import inputs_of
from approvals.proposal import normalised
from ledger import sql, strict_json
from ledger.authority import Actor, Member
from ledger.errors import Conflict, Forbidden, Invalid
from ledger.journal import Journal, journal_for
from ledger.models import Command, Vote
from ledger.states import State
from ledger.tracing import traced
from ledger.transitions import move


def approve(actor: Actor, command_id: UUID, digest: str, comment: str = "", *, by_token: bool = False) -> Command:
    with _deciding(actor, command_id, digest, by_token) as (journal, member, command):
        approvers = quorum.approvers_of(command)
        if member.id not in approvers:  # a repeat only counts again, for standing may have changed
            _vote(journal, member, command, True, comment, by_token)
            approvers.append(member.id)
        requirements = quorum.requirements_of(command)
        if quorum.missing(requirements, approvers, command, journal.authority):
            command.detail = quorum.waiting_for(requirements, approvers, command, journal.authority)
        else:
            _admit_approved(journal, command, approvers)
        return command


def reject(actor: Actor, command_id: UUID, digest: str, comment: str = "", *, by_token: bool = False) -> Command:
    with _deciding(actor, command_id, digest, by_token) as (journal, member, command):
        _vote(journal, member, command, False, comment, by_token)
        detail = f"Rejected by {member.name}, and nothing was sent; do not propose it again unchanged."
        move(journal, command, State.REJECTED, "rejected", detail, actor=member.name, note=comment)
        return command


def revise(actor: Actor, command_id: UUID, digest: str, arguments: Any, *, by_token: bool = False) -> Command:
    """Gives the successor, which nobody has approved yet."""
    strict_json.check(arguments, "arguments")
    arguments = normalised(arguments)
    with _deciding(actor, command_id, digest, by_token, arguments) as (journal, member, command):
        journal.authority.offers[command.action].check(command.resource, arguments)
        fingerprint = journal.authority.keyed_hash(command.action, command.resource, arguments)
        if fingerprint == command.fingerprint:
            raise Invalid("arguments", "nothing was changed.", "unchanged")
        artifacts.bind_edit(journal, command, arguments, member)
        return successors.supersede(journal, command, member, arguments, fingerprint)


def look_ahead(journal: Journal, command_ids: list[UUID]) -> None:
    """Locks and reads at once the commands that a batch votes on."""
    if command_ids:
        recheck.preload(commands := journal.lock_all(command_ids))
        journal.ahead.update({command.id: command for command in commands})


@contextmanager
def _deciding(
    actor: Actor, command_id: UUID, digest: str, by_token: bool, edited: Any = None
) -> Iterator[tuple[Journal, Member, Command]]:
    with journal_for(actor.tenant_id) as journal:
        if edited is not None:  # a fingerprint is locked before any command
            for action, resource in Command.objects.filter(id=command_id).values_list("action", "resource"):
                journal.lock_names(journal.authority.keyed_hash(action, resource, edited))
        member, command = access.lock_to_judge(journal, actor, command_id, by_token)
        if command.state == State.AWAITING_APPROVAL:
            recheck.preload([command])
            if not quorum.may_review(member, command):
                raise Forbidden("not_your_review", _why_not(member, command))
            found = recheck.objection(journal, command) or recheck.prerequisite(command)
            if not isinstance(found, recheck.Objection):
                if digest != command.digest:
                    raise Conflict("wrong_digest", "This is not the command's digest; read it again.", "digest")
                yield journal, member, command
                return
            recheck.uphold(journal, command, found)
    # Raised after the commit, so that what the recheck found stays on record.
    raise Conflict("not_open", f"This command is {command.state}, and not open for a decision. {command.detail}")


def _why_not(member: Member, command: Command) -> str:
    if quorum.is_own(member, command):
        return f"{member.name} cannot decide on a command that was proposed on their own behalf."
    return f"This command is for {' and '.join(command.reviewers)} to decide."


@traced("vote")
def _vote(journal: Journal, member: Member, command: Command, approves: bool, comment: str, by_token: bool) -> None:
    strict_json.check(comment, "comment")
    vote = sql.new(
        Vote,
        tenant_id=journal.tenant_id,
        command_id=command.id,
        principal_id=member.id,
        approves=approves,
        digest=command.digest,
        comment=command.payloads.put_note(journal, comment),
        voted_at=journal.now,
    )
    journal.writes.add(vote)
    said = {"note_hash": journal.authority.keyed_hash(comment)} if comment else {}
    kind = "vote.approved" if approves else "vote.rejected"
    journal.record(command, kind, member.name, digest=command.digest, via="api" if by_token else "console", **said)


def _admit_approved(journal: Journal, command: Command, approvers: list[int]) -> None:
    use = spending.lock(journal, command, inputs_of(command, command.decision.context, journal.now))
    if use.denial:
        move(journal, command, State.DENIED, use.denial.code, f"{use.denial.reason}. Nothing was sent.")
    elif quorum.missing(use.requirements, approvers, command, journal.authority):
        successors.replace_stale(journal, command, "over_budget", f"It needs more review, because {use.reason}.")
        journal.flush()  # even in a batch, since the answer looks up the end of the chain
    else:
        names = " and ".join(journal.authority.members[person].name for person in approvers)
        deciding.admit(journal, command, use.balances, "approved", f"Approved by {names}")

"""Tokens are reserved before each model call, from the run and all above it, and settled afterwards."""

from django.conf import settings

from agentgate.planner.models import Plan
from ledger.commands import runs

SHORTEST_ANSWER = 64  # with room for less, a call is not worth making


def reserve(plan: Plan, prompt_tokens: int) -> int | None:
    """The most that the answer may have; 0 if too few are left; None until other calls under way are settled."""
    lineage = runs.lock_lineage(plan.run)
    left = min(run.max_tokens - run.tokens for run in lineage if run.max_tokens is not None) - prompt_tokens
    wanted = settings.AGENTGATE_MODEL_ANSWER_TOKENS
    others = Plan.objects.filter(ended_at=None, reserved_tokens__gt=0, run__lineage__contains=plan.run.lineage[:1])
    if left < wanted and others.exclude(pk=plan.pk).exists():
        return None
    if left < min(SHORTEST_ANSWER, wanted):
        return 0
    plan.reserved_tokens = prompt_tokens + min(left, wanted)
    runs.add_tokens(lineage, plan.reserved_tokens)
    return min(left, wanted)


def settle(plan: Plan, used: int | None) -> None:
    """Where it is not known what a call used, all that was reserved for it counts."""
    if used is not None:
        runs.add_tokens(runs.lock_lineage(plan.run), used - plan.reserved_tokens)
    plan.reserved_tokens = 0

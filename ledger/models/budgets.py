"""What has been drawn from each budget."""

from django.db import models
from django.db.models import Q

from ledger.models.base import TenantOwned


class BudgetAccount(TenantOwned):
    """One budget's use by one tenant, agent, run, resource or key."""

    budget = models.TextField()
    key = models.TextField()  # a keyed hash where it could be personal data
    window = models.FloatField()
    used = models.BigIntegerField(default=0)  # the sum of its counted reservations

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "budget", "key"], name="budget_account")]


class Reservation(TenantOwned):
    """Counts while its command is open and, once settled, for one window more."""

    class State(models.TextChoices):
        HELD = "held"
        SETTLED = "settled"
        RELEASED = "released"

    account = models.ForeignKey(BudgetAccount, models.PROTECT, related_name="reservations", db_index=False)
    command = models.ForeignKey("Command", models.PROTECT, related_name="reservations", db_index=False)
    amount = models.BigIntegerField()
    state = models.TextField(choices=State, default=State.HELD)
    ended_at = models.DateTimeField(null=True, blank=True)
    counted = models.BooleanField(default=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["command", "account"], name="one_reservation"),
            models.CheckConstraint(condition=Q(amount__gte=0), name="reservation_not_negative"),
        ]
        # The only one on the account: with another, a plan made for small accounts would read a large one whole.
        indexes = [models.Index(fields=["account", "counted", "state", "ended_at"], name="reservation_by_account")]

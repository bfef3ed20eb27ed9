"""Reservations have one index on their account."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0009_plans_by_key"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="reservation",
            name="counted",
        ),
        migrations.AlterField(
            model_name="reservation",
            name="account",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="reservations",
                to="ledger.budgetaccount",
            ),
        ),
        migrations.AddIndex(
            model_name="reservation",
            index=models.Index(fields=["account", "counted", "state", "ended_at"], name="reservation_by_account"),
        ),
    ]

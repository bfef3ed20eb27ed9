"""Credentials are sealed with the settings that use them, so only routes still need a table of their own."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("ledger", "0007_whereabouts")]
    operations = [
        migrations.RunSQL("TRUNCATE ledger_secret"),  # `apply` stores them anew
        migrations.RemoveConstraint("secret", "secret_name"),
        migrations.RemoveField("secret", "value_hash"),
        migrations.RenameField("secret", "sealed", "sealed_config"),
        migrations.RenameModel("Secret", "SealedRoute"),
        migrations.AddConstraint(
            "sealedroute", models.UniqueConstraint(fields=("tenant", "name"), name="sealed_route_name")
        ),
    ]

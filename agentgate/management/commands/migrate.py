from typing import Any

from django.core.management import CommandError
from django.core.management.commands import migrate
from django.db import ProgrammingError, connection
from django.db.migrations.exceptions import MigrationSchemaMissing
from psycopg.errors import InsufficientPrivilege

from agentgate.ops import migration_lock
from agentgate.ops.database_roles import as_owner, grant_application_rights
from agentgate.ops.first_migration import migrate_if_new
from ledger.audit import restore_detection

NOT_A_WHOLE_MIGRATION = ("app_label", "plan", "check_unapplied", "fake", "fake_initial", "prune")


class Command(migrate.Command):
    help = "Migrates the database as its owner, then grants the application's role the use of the tables."
    stealth_options = ("restoring",)

    def execute(self, *args: Any, **options: Any) -> Any:
        application = _current_role()
        with as_owner():
            owner = _current_role()
            migration_lock.hold()
            try:
                if not options.get("restoring") and restore_detection.is_copy():
                    raise CommandError(restore_detection.COPIED)
                output = super().execute(*args, **options)
            except (ProgrammingError, MigrationSchemaMissing) as error:
                if not _is_refusal(error):
                    raise
                raise CommandError(
                    f'The database role "{owner}" may not change the tables: '
                    "set AGENTGATE_OWNER_DATABASE_URL to a role that owns the database."
                ) from error
            if application != owner and not (options["plan"] or options["check_unapplied"]):
                grant_application_rights(connection.connection, application)
        return output

    def handle(self, *args: Any, **options: Any) -> None:
        if not any(options[name] for name in NOT_A_WHOLE_MIGRATION) and migrate_if_new() and options["verbosity"]:
            self.stdout.write("Created the tables.")
        super().handle(*args, **options)


def _is_refusal(error: BaseException | None) -> bool:
    return error is not None and (isinstance(error, InsufficientPrivilege) or _is_refusal(error.__context__))


def _current_role() -> str:
    with connection.cursor() as cursor:
        cursor.execute("SELECT current_user")
        return cursor.fetchone()[0]

"""Running commands in this process, and tampering with the record as the database's owner."""

import json
from io import StringIO

from django.core.management import call_command
from django.db import connection, transaction

from ledger.audit import checkpoints
from ledger.audit.verify import verify
from ledger.tenants.scope import find_tenant


def run(*arguments):
    """What the command prints. A refusal raises CommandError."""
    out = StringIO()
    call_command(*map(str, arguments), stdout=out, stderr=out)
    return out.getvalue()


def saved(file, folder):
    path = folder / "tenant.yaml"
    path.write_text(json.dumps(file, indent=1))
    return path


def sign(gate):
    return checkpoints.sign_now(find_tenant(gate.slug))


def verified(gate, **options):
    return verify(find_tenant(gate.slug), **options)


def tamper(owner_db, statements, **values):
    """With every trigger out of the way."""
    with owner_db.transaction():
        owner_db.execute("SET LOCAL session_replication_role = replica")
        assert sum(owner_db.execute(statement, values).rowcount for statement in statements.split(";"))


def approved(gate, arguments=None, **options):
    command = gate.awaiting(arguments, **options)
    assert gate.act("approve", command, comment="Checked with Ada").status_code == 200
    return gate.work_until(command, "succeeded")


def unknown(gate, crm, **options):
    """Needs a CRM that neither deduplicates nor can be asked."""
    crm.fail_next("lose_answer")
    return gate.work_until(gate.propose(**options), "unknown")


def lengthen(owner_db, command, copies):
    """Adds bare copies of a command's row, which no chain accounts for."""
    own = "'id', new, 'key', new, 'receipt', new, 'digest', new, 'wrapped_key', null"
    copy = f"jsonb_populate_record(c, jsonb_build_object({own}))"
    ids = "(SELECT gen_random_uuid() AS new FROM generate_series(1, %(copies)s)) ids"
    insert = f"INSERT INTO ledger_command SELECT copy.* FROM ledger_command c, {ids}, {copy} copy WHERE c.id = %(id)s"
    tamper(owner_db, insert, id=command["id"], copies=copies)


def rows_read(action, table="ledger_command"):
    """How many of the table's rows PostgreSQL looks at."""
    so_far = f"SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = '{table}'"
    with transaction.atomic(), connection.cursor() as cursor:
        [(before,)] = cursor.execute(so_far)
        action()
        [(after,)] = cursor.execute(so_far)
    return after - before

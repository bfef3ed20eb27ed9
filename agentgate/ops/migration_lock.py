"""The lock that `migrate` holds until it has granted the application's rights, and the wait for that moment."""

import logging
import time

from django.db import ProgrammingError, connection

from agentgate.ops.health import is_migrated
from ledger.db import sql
from ledger.db.errors import NOT_MIGRATED

log = logging.getLogger(__name__)

KEY = 0x6167_6D69_6772


def hold() -> None:
    """Until the connection is closed. Replicas take turns."""
    connection.connection.execute("SELECT pg_advisory_lock(%s)", [KEY])


def wait_until_migrated() -> None:
    if _has_finished():
        return
    log.warning("Waiting for the database, since %s.", NOT_MIGRATED)
    while not _has_finished():
        time.sleep(1)
    log.warning("The database has been migrated.")


def _has_finished() -> bool:
    try:
        return is_migrated() and sql.run("SELECT pg_try_advisory_xact_lock_shared(%s)", [KEY])[0][0]
    except ProgrammingError:  # no rights yet, as on a dump that has just been loaded
        return False

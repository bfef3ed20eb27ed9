"""Prepared statements on one connection, sent through psycopg's `pq` layer.

A cursor looks up its adapters and parses its statement afresh each time, which for a short statement costs more than
PostgreSQL does. The adapters, the waiting and the errors are still psycopg's.
"""

import time
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import count
from select import POLLIN, poll
from typing import Any

from psycopg import Connection, errors, generators
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import ExecStatus, Format, TransactionStatus
from psycopg.pq.abc import PGresult

Values = Sequence[Any] | Mapping[str, Any]

# A plan made while a table was small can be slow once it has grown. Planning afresh after some time in the database,
# which doubles from the first figure to the second, ends a slow plan soon and costs a good one little.
FIRST_REPLAN_SECONDS, REPLAN_SECONDS = 0.05, 1.0
MOST_PREPARED = 100  # each takes memory in the server
KNOWN_ALIVE_SECONDS = 1.0
_BINARY = Format.BINARY  # Django has times in text read by Python, and in binary they are read by C


class PreparedStatements:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._pgconn, self._adapting = connection, connection.pgconn, Transformer(connection)
        # A pooler gives its clients a made-up process id, and may give each transaction another server session.
        self._prepares = connection.execute("SELECT pg_backend_pid()").fetchone() == (connection.info.backend_pid,)
        if self._prepares:  # a journal sets this too, but tokens are looked up outside one
            self._command(b"SET plan_cache_mode = force_generic_plan")
        self._names: dict[tuple[bytes, Any], bytes] = {}  # by the statement and its parameters' types
        self._numbers = count()  # none is used twice, since the server may keep a statement and still report an error
        self._seconds_on_plans = self._answered_at = 0.0
        self._replan_after = FIRST_REPLAN_SECONDS
        self._socket = poll()
        self._socket.register(connection, POLLIN)

    def run(self, statement: str, values: Values) -> list[tuple[Any, ...]]:
        if self._pgconn.transaction_status == TransactionStatus.IDLE and not self._connection.autocommit:
            self._command(b"BEGIN")
        if self._prepares and self._seconds_on_plans > self._replan_after:
            self._seconds_on_plans, self._replan_after = 0, min(self._replan_after * 2, REPLAN_SECONDS)
            self._command(b"DISCARD PLANS")
        start = time.monotonic()
        if isinstance(values, Mapping):
            self._send(_numbered(statement, tuple(values)), list(values.values()))
        else:
            self._send(_numbered(statement, len(values)), values)
        result = self._result()
        self._answered_at = time.monotonic()
        self._seconds_on_plans += self._answered_at - start
        if not (result.nfields and result.ntuples):
            return []
        self._adapting.set_pgresult(result)
        return self._adapting.load_rows(0, result.ntuples, tuple)

    def seems_alive(self) -> bool:
        """It answered just now, and has not hung up since."""
        return time.monotonic() - self._answered_at < KNOWN_ALIVE_SECONDS and not self._socket.poll(0)

    def _send(self, statement: bytes, values: Sequence[Any]) -> None:
        parameters = self._adapting.dump_sequence(values, [PyFormat.AUTO] * len(values))
        types, formats = self._adapting.types, self._adapting.formats
        if self._prepares:
            name = self._names.get((statement, types)) or self._prepare(statement, types)
            self._pgconn.send_query_prepared(name, parameters, formats, _BINARY)
        else:
            self._pgconn.send_query_params(statement, parameters, types, formats, _BINARY)

    def _prepare(self, statement: bytes, types: tuple[int, ...] | None) -> bytes:
        if len(self._names) >= MOST_PREPARED:
            self._command(b"DEALLOCATE ALL")
            self._names.clear()
        name = b"agentgate_%d" % next(self._numbers)
        self._pgconn.send_prepare(name, statement, types)
        self._result()
        self._names[statement, types] = name
        return name

    def _command(self, command: bytes) -> None:
        self._pgconn.send_query(command)
        self._result()

    def _result(self) -> PGresult:
        """An error can follow a success, as when the commit fails. Of several errors, the first gives the cause."""
        results = self._connection.wait(generators.execute(self._pgconn))
        for result in results:
            if result.status == ExecStatus.FATAL_ERROR:
                raise errors.error_from_result(result)
        return results[0]


@lru_cache(maxsize=1024)
def _numbered(statement: str, places: int | tuple[str, ...]) -> bytes:
    """With $1, $2 and so on, in place of so many `%s`, or of a `%(name)s` for each name."""
    if isinstance(places, int):
        return (statement % tuple(f"${number + 1}" for number in range(places))).encode()
    return (statement % {name: f"${number}" for number, name in enumerate(places, 1)}).encode()

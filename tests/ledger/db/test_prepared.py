import time
from datetime import UTC, datetime
from uuid import uuid4

import psycopg
import pytest
from django.db import DataError, IntegrityError, InternalError, OperationalError, connection, transaction
from django.db.transaction import TransactionManagementError

from ledger.db import prepared, sql
from ledger.db.errors import cause_of

pytestmark = pytest.mark.usefixtures("services")


def server_process():
    return sql.run("SELECT pg_backend_pid()")[0][0]


def hang_up_on(process, services):
    with psycopg.connect(services.owner_url, autocommit=True) as owner:
        assert owner.execute("SELECT pg_terminate_backend(%s, 5000)", [process]).fetchone() == (True,)


def test_values_come_back_as_they_went():
    values = ["'; é %s $1", 2**40, 1.5, True, b"\0\xff", uuid4(), datetime(2030, 1, 31, 9, 0, 0, 7, tzinfo=UTC)]
    assert sql.run(f"SELECT %s::text, {', '.join(['%s'] * 6)}", values) == [tuple(values)]


def test_one_statement_takes_values_of_any_type_and_size():
    assert [sql.run("SELECT %s::bigint", [value]) for value in (1, 2**40, None)] == [[(1,)], [(2**40,)], [(None,)]]
    assert sql.run("SELECT length(%s::text)", ["x" * 10**7]) == [(10**7,)]


def test_a_name_stands_for_its_value_wherever_it_is():
    statement = "SELECT %(a)s - %(b)s, %(a)s %% 4"
    assert sql.run(statement, {"a": 7, "b": 2}) == sql.run(statement, {"b": 2, "a": 7}) == [(5, 3)]


def test_a_statement_is_undone_with_the_transaction_that_it_began_and_stays_prepared():
    setting = "SELECT set_config('agentgate.test', %s, false)"
    sql.run(setting, ["before"])
    with transaction.atomic():
        sql.run(setting, ["within"])
        transaction.set_rollback(True)
        with pytest.raises(TransactionManagementError):
            sql.run(setting, ["spoiled"])
    assert sql.run("SELECT current_setting('agentgate.test')") == [("before",)]
    assert sql.run(setting, ["after"]) == [("after",)]


def test_an_error_is_djangos_and_the_connection_goes_on():
    with pytest.raises(DataError, match="division by zero"):
        sql.run("SELECT 6 / %s", [0])
    assert sql.run("SELECT 6 / %s", [3]) == [(2,)]


def test_a_statement_that_ran_but_could_not_commit_is_an_error():
    with connection.cursor() as cursor:
        cursor.execute("CREATE TEMPORARY TABLE checked_late (number int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
    with pytest.raises(IntegrityError):
        sql.run("INSERT INTO checked_late VALUES (%s), (%s) RETURNING number", [1, 1])
    assert sql.run("SELECT count(*) FROM checked_late") == [(0,)]


def test_a_statement_whose_preparing_was_interrupted_spoils_no_other(monkeypatch):
    server_process()
    statements = connection.connection.agentgate
    wait = statements._result

    def answered_and_then_timed_out():
        wait()
        raise psycopg.errors.QueryCanceled

    with monkeypatch.context() as patch, pytest.raises(OperationalError):
        patch.setattr(statements, "_result", answered_and_then_timed_out)
        sql.run("SELECT 'interrupted'")
    assert sql.run("SELECT 'next'") == [("next",)]
    connection.close()


def test_the_server_keeps_only_so_many():
    numbers = range(prepared.MOST_PREPARED * 2)
    assert [sql.run(f"SELECT {number}")[0][0] for number in numbers] == list(numbers)
    assert 0 < sql.run("SELECT count(*) FROM pg_prepared_statements")[0][0] <= prepared.MOST_PREPARED


def test_a_lost_connection_is_told_from_a_time_limit(services):
    hang_up_on(server_process(), services)
    with pytest.raises(OperationalError) as lost:
        server_process()
    connection.close()
    with pytest.raises(InternalError) as idle, transaction.atomic():
        sql.run("SELECT set_config('idle_in_transaction_session_timeout', '1ms', true)")
        while connection.connection.agentgate.seems_alive():
            time.sleep(0.01)
        sql.run("SELECT set_config('idle_in_transaction_session_timeout', '1ms', true)")
    connection.close()
    assert (cause_of(lost.value), cause_of(idle.value)) == ("database", "timeout")


def test_a_request_replaces_a_connection_that_was_lost_just_after_it_answered(services):
    process = server_process()
    sql.check_connection()
    assert server_process() == process
    hang_up_on(process, services)
    sql.check_connection()
    assert server_process() != process

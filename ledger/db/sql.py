"""Hand-written SQL for admitting, claiming and completing, where building a query would cost more than running it."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, TypeVar

import orjson
from django.db import connections
from django.db.models import Model
from django.db.models.base import ModelState

from ledger.db.prepared import PreparedStatements, Values

Row = TypeVar("Row", bound=Model)

IDS = "ARRAY(SELECT json_array_elements_text(%s::json)::uuid)"  # its parameter is `json` of a list of UUIDs


def run(statement: str, values: Values = ()) -> list[tuple[Any, ...]]:
    """As a prepared statement, so `statement` must be one of a fixed few."""
    database: Any = connections["default"]
    database.close_if_health_check_failed()
    if database.connection is None:
        database.ensure_connection()
    database.validate_no_broken_transaction()
    if database.queries_logged:
        database.queries_log.append({"sql": statement, "time": "0"})
    with database.wrap_database_errors:
        if not (prepared := getattr(database.connection, "agentgate", None)):
            prepared = database.connection.agentgate = PreparedStatements(database.connection)
        return prepared.run(statement, values)


def check_connection() -> None:
    """Before a request's work: `close_old_connections`, but with no round trip to one that has just answered."""
    database: Any = connections["default"]
    prepared = getattr(database.connection, "agentgate", None)
    if database.errors_occurred or not (database.autocommit and prepared and prepared.seems_alive()):
        database.close_if_unusable_or_obsolete()


def json(value: Any) -> str:
    """Many values as one parameter. The driver takes far longer to make an array."""
    return orjson.dumps(value, default=_bytea).decode()


def _bytea(value: bytes | memoryview) -> str:
    return "\\x" + value.hex()


@cache
def columns(model: type[Model], alias: str) -> str:
    return ", ".join(f'{alias}."{field.column}"' for field in model._meta.concrete_fields)


@cache
def attribute_names(model: type[Model]) -> list[str]:
    return [field.attname for field in model._meta.concrete_fields]


def instances(model: type[Row], rows: Iterable[Sequence[Any]]) -> list[Row]:
    """From rows that begin with the model's `columns`."""
    names = attribute_names(model)
    made = [_holding(model, dict(zip(names, row, strict=False))) for row in rows]
    for instance in made:
        instance._state.adding, instance._state.db = False, "default"
    return made


def new(model: type[Row], **values: Any) -> Row:
    """Like `model(**values)`, in a fraction of the time. A relation is given by its id."""
    constants, factories = _defaults(model)
    if not values.keys() <= constants.keys():
        raise TypeError(f"{model.__name__} has no column {', '.join(values.keys() - constants.keys())}")
    return _holding(model, constants | {name: make() for name, make in factories.items()} | values)


def _holding(model: type[Row], values: dict[str, Any]) -> Row:
    """As unpickling does it."""
    instance = model.__new__(model)
    instance.__dict__, instance._state = values, ModelState()
    return instance


@cache
def _defaults(model: type[Model]) -> tuple[dict[str, Any], dict[str, Callable[[], Any]]]:
    fields = model._meta.concrete_fields
    constants = {field.attname: field.get_default() for field in fields}
    return constants, {
        field.attname: field.default for field in fields if field.has_default() and callable(field.default)
    }


def select(model: type[Row], clauses: str, values: Sequence[Any]) -> list[Row]:
    table = model._meta.db_table
    return instances(model, run(f"SELECT {columns(model, table)} FROM {table} {clauses}", values))

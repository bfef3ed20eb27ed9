"""Collects a transaction's writes and sends them as one statement.

Admitting, claiming or completing touches half a dozen tables. Through the ORM, building those statements costs
more than running them.
"""

from collections import defaultdict
from functools import cache
from typing import Any, cast

from django.db.models import Field, Model

from ledger import sql


class Writes:
    def __init__(self) -> None:
        self._rows: dict[tuple[str, type[Model]], dict[int, Model]] = defaultdict(dict)
        self._statements: dict[str, list[Any]] = defaultdict(list)

    def add(self, row: Model, verb: str = "insert") -> None:
        """The row is written as it stands at the flush."""
        self._rows[verb, type(row)][id(row)] = row

    def change(self, row: Model) -> None:
        """Writes the fields that its model lists as CHANGING."""
        if id(row) not in self._rows.get(("insert", type(row)), ()):
            self.add(row, "update")

    def for_each(self, statement: str, item: Any) -> None:
        """Runs the statement once, with a JSON array of all its items as the one parameter."""
        self._statements[statement].append(item)

    def flush(self) -> None:
        parts = dict(self._statements)
        for (verb, model), rows in self._rows.items():
            statement, names = _statement(verb, model)
            parts[statement] = [_given(row.__dict__, names) for row in rows.values()]
            for row in rows.values():
                row._state.adding = False
        self._rows.clear()
        self._statements.clear()
        if parts:
            steps = ", ".join(f"step{number} AS ({statement})" for number, statement in enumerate(parts))
            values = [sql.json(items) for items in parts.values()]
            sql.run(f"WITH {steps} SELECT", values)


def _given(values: dict[str, Any], names: list[str]) -> dict[str, Any]:
    """A column that is left out reads as null."""
    return {name: value for name in names if (value := values[name]) is not None}


@cache
def _statement(verb: str, model: type[Model]) -> tuple[str, list[str]]:
    table, key = model._meta.db_table, model._meta.pk.attname
    source = f"json_populate_recordset(NULL::{table}, %s::json)"
    if verb == "update":
        names = [cast(Field, model._meta.get_field(name)).attname for name in model.CHANGING]  # type: ignore[attr-defined]
        changes = ", ".join(f'"{name}" = new."{name}"' for name in names)
        return f"UPDATE {table} SET {changes} FROM {source} new WHERE {table}.{key} = new.{key}", [key, *names]
    names = [field.attname for field in model._meta.concrete_fields if not field.db_returning]
    columns = ", ".join(f'"{name}"' for name in names)
    statement = f"INSERT INTO {table} ({columns}) SELECT {columns} FROM {source}"
    if verb == "upsert":
        changes = ", ".join(f'"{name}" = excluded."{name}"' for name in names if name != key)
        statement += f" ON CONFLICT ({key}) DO UPDATE SET {changes}"
    return statement, names

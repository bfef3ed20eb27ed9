"""Collects a transaction's writes and sends them as one statement.

Admitting, claiming or completing touches half a dozen tables. Through the ORM, building those statements costs
more than running them.
"""

import threading
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any, ClassVar, cast

from django.contrib.postgres.fields import ArrayField
from django.db.models import Field, Model

from ledger.db import sql


class UnsavedChange(RuntimeError):
    pass


class Writes:
    def __init__(self) -> None:
        self._rows: dict[tuple[str, type[Model]], dict[int, Model]] = defaultdict(dict)
        self._statements: dict[str, list[Any]] = defaultdict(list)
        self._latest: dict[Hashable, tuple[str, list[Any]]] = {}
        self._afterwards: list[tuple[str, Mapping[str, Any]]] = []
        self._changed: dict[int, tuple[Model, str]] = {}  # rows that differ from the database, and in what
        self._lists: list[tuple[str, list, list]] = []  # each list field that was loaded, with a copy

    @contextmanager
    def guarding(self) -> Iterator[None]:
        """Raises for a change to a `Guarded` row that would not be saved. Flush before the block ends."""
        _guard.writes = self
        try:
            yield
        finally:
            _guard.writes = None
        for row, name in self._changed.values():
            raise UnsavedChange(f"{type(row).__name__}.{name} was changed, but the row was never given to `change`.")
        for name, value, loaded in self._lists:
            if value != loaded:
                raise UnsavedChange(f"{name} was changed in place, which a journal does not save; assign a new list.")

    def watch(self, rows: Iterable[Model]) -> None:
        """A list that is changed in place passes no `__setattr__`."""
        for row in rows:
            values = vars(row)
            self._lists += [(name, values[name], values[name].copy()) for name in _list_fields(type(row))]

    def notice(self, row: "Guarded", name: str) -> None:
        if name not in _changing(type(row)):
            raise UnsavedChange(f"{type(row).__name__}.{name} is not in CHANGING, so a journal would not save it.")
        self._changed[id(row)] = row, name

    def forget(self, row: Model) -> None:
        """It has been saved."""
        self._changed.pop(id(row), None)

    def add(self, row: Model, verb: str = "insert") -> None:
        """The row is written as it stands at the flush."""
        self._rows[verb, type(row)][id(row)] = row

    def change(self, row: "Guarded") -> None:
        """Writes the fields that its model lists as CHANGING."""
        if id(row) not in self._rows.get(("insert", type(row)), ()):
            self.add(row, "update")

    def for_each(self, statement: str, item: Any) -> None:
        """Runs the statement once, with a JSON array of all its items as the one parameter."""
        self._statements[statement].append(item)

    def replace(self, key: Hashable, statement: str, items: list[Any]) -> None:
        """`for_each`, in place of whatever was last given for this key: one statement must not change a row twice."""
        self._latest[key] = statement, items

    def afterwards(self, statement: str, values: Mapping[str, Any]) -> None:
        """Runs the statement by itself, when the rest has been written."""
        self._afterwards.append((statement, values))

    def flush(self) -> None:
        for statement, items in self._latest.values():
            self._statements[statement] += items
        self._latest.clear()
        parts = dict(self._statements)
        for (verb, model), rows in self._rows.items():
            statement, names = _statement(verb, model)
            parts[statement] = [_given(row.__dict__, names) for row in rows.values()]
            for row in rows.values():
                row._state.adding = False
                self.forget(row)
        self._rows.clear()
        self._statements.clear()
        if parts:
            steps = ", ".join(f"step{number} AS ({statement})" for number, statement in enumerate(parts))
            values = [sql.json(items) for items in parts.values()]
            sql.run(f"WITH {steps} SELECT", values)
        while self._afterwards:
            sql.run(*self._afterwards.pop())


class _Guard(threading.local):  # like the connection
    writes: Writes | None = None


_guard = _Guard()
_DEFERRED = object()


class Guarded(Model):
    """A model whose rows are updated by `Writes.change`, which saves only the fields in CHANGING."""

    CHANGING: ClassVar[tuple[str, ...]]

    class Meta:
        abstract = True

    def __setattr__(self, name: str, value: Any) -> None:
        values = self.__dict__
        is_stored_column = name in _columns(type(self)) and not values["_state"].adding  # a new row is inserted whole
        if is_stored_column and _guard.writes and values.get(name, _DEFERRED) != value:
            _guard.writes.notice(self, name)
        object.__setattr__(self, name, value)

    def save(self, *args: Any, **kwargs: Any) -> None:
        super().save(*args, **kwargs)
        if _guard.writes:
            _guard.writes.forget(self)

    def refresh_from_db(self, *args: Any, **kwargs: Any) -> None:
        writes, _guard.writes = _guard.writes, None  # what is loaded is no change
        try:
            super().refresh_from_db(*args, **kwargs)
        finally:
            _guard.writes = writes


@cache
def _columns(model: type[Guarded]) -> frozenset[str]:
    return frozenset(sql.attribute_names(model))


@cache
def _list_fields(model: type[Model]) -> list[str]:
    return [field.attname for field in model._meta.concrete_fields if isinstance(field, ArrayField)]


@cache
def _changing(model: type[Guarded]) -> list[str]:
    return [cast(Field, model._meta.get_field(name)).attname for name in model.CHANGING]


def _given(values: dict[str, Any], names: list[str]) -> dict[str, Any]:
    """A column that is left out reads as null."""
    return {name: value for name in names if (value := values[name]) is not None}


@cache
def _statement(verb: str, model: type[Model]) -> tuple[str, list[str]]:
    table, key = model._meta.db_table, model._meta.pk.attname
    source = f"json_populate_recordset(NULL::{table}, %s::json)"
    if verb == "update":
        names = _changing(model)
        changes = ", ".join(f'"{name}" = new."{name}"' for name in names)
        return f"UPDATE {table} SET {changes} FROM {source} new WHERE {table}.{key} = new.{key}", [key, *names]
    names = [field.attname for field in model._meta.concrete_fields if not field.db_returning]
    columns = ", ".join(f'"{name}"' for name in names)
    statement = f"INSERT INTO {table} ({columns}) SELECT {columns} FROM {source}"
    if verb == "upsert":
        changes = ", ".join(f'"{name}" = excluded."{name}"' for name in names if name != key)
        statement += f" ON CONFLICT ({key}) DO UPDATE SET {changes}"
    return statement, names

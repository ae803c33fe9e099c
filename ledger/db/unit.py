"""A unit of work: the rows that one transaction has read, each as one object, and the writes still to send."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from django.core.exceptions import ObjectDoesNotExist
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Model, Q

from ledger import long_texts
from ledger.db.conditions import field_of, holds
from ledger.db.statements import Statement, Values, send, table

M = TypeVar("M", bound=Model)

Key = tuple[type[Model], Any]

_STORE_TEXT = "INSERT INTO ledger_longtext (key, stream, text) VALUES (%s, %s, %s) ON CONFLICT DO NOTHING"


class UnitOfWork:
    """Writes to one row are merged, and wait. Any query sends them first, the ORM's too, so none can miss them."""

    def __init__(self) -> None:
        self.database = connections[DEFAULT_DB_ALIAS]
        self._has_sent_write = self._is_sending = False
        self._rows: dict[Key, Model] = {}
        self._unsaved: dict[Key, set[str]] = {}
        self._queued: list[Statement] = []
        self._long_texts: set[str] = set()

    @contextmanager
    def working(self) -> Iterator[None]:
        """Use inside a transaction. What is still unsent at the end goes in one round trip."""
        self.database, self._has_sent_write = connections[DEFAULT_DB_ALIAS], False  # it may be in another thread now
        self._long_texts.clear()
        with self.database.execute_wrapper(self._before_statement):
            yield
            self.send()

    def track(self, row: M) -> M:
        """The one object for this row."""
        return cast(M, self._rows.setdefault((type(row), row.pk), row))

    def tracked(self, model: type[M]) -> list[M]:
        return [row for row in self._rows.values() if type(row) is model]

    def forget(self, which: Callable[[Model], bool]) -> None:
        self._rows = {key: row for key, row in self._rows.items() if key in self._unsaved or not which(row)}

    def rows(self, found: Iterable[M]) -> list[M]:
        return [self.track(row) for row in found]

    def get(self, model: type[M], pk: Any) -> M:
        if row := self._rows.get((model, pk)) or next(iter(self.select(model, Q(id=pk))), None):
            return cast(M, row)
        raise ObjectDoesNotExist(f"There is no {model._meta.verbose_name} {pk}.")

    def select(self, model: type[M], condition: Q, order: Sequence[str] = (), limit: int | None = None) -> list[M]:
        return self._read(model, self.send(table(model).select(condition, order, limit)))

    def select_untracked(self, model: type[M], condition: Q) -> list[M]:
        """As `select`, for rows that no unsent write can be about. So those writes go on waiting."""
        return self._read(model, self._send_now([table(model).select(condition)]))

    def add(self, row: M) -> M:
        """Insert it now, for its number. Its table's unsent writes go first, as one may make room for it."""
        model = type(row)
        insert = table(model).insert(self.as_stored(model, table(model).values_of(row)))
        ((number,),) = self._send_now([*self._updates([key for key in self._unsaved if key[0] is model]), insert])
        row.pk, row._state.adding, row._state.db = row.pk or number, False, DEFAULT_DB_ALIAS
        self._has_sent_write = True
        return self.track(row)

    def update(self, row: Model, **fields: Any) -> None:
        assert self.track(row) is row
        changed = []
        for name, value in fields.items():
            column = field_of(type(row), name).attname
            if _differs(getattr(row, column), value.pk if isinstance(value, Model) else value):
                setattr(row, name, value)
                changed.append(column)
        if changed:
            self.save(row, changed)

    def save(self, row: Model, columns: Iterable[str]) -> None:
        """Note columns that were set on the object itself."""
        self._unsaved.setdefault((type(row), row.pk), set()).update(columns)

    def update_where(self, model: type[Model], condition: Q, **fields: Any) -> None:
        """Change rows without reading them."""
        self.queue(table(model).update(condition, fields))
        for row in self.tracked(model):
            if holds(row, condition):
                vars(row).update(fields)

    def as_stored(self, model: type[Model], fields: dict[str, Any]) -> dict[str, Any]:
        """For a subclass to replace values on their way to the database."""
        return fields

    def shortened(self, stream: str, text: str) -> str:
        """Canonical text to store, whose `long_texts` are sent before it."""
        text, found = long_texts.split(stream, text)
        for key in found.keys() - self._long_texts:
            self._queued.append(Statement(_STORE_TEXT, [key, stream, found[key]]))
            self._long_texts.add(key)
        return text

    def queue(self, statement: Statement) -> None:
        updates = self._updates(list(self._unsaved))
        self._queued += [*updates, statement]
        self._has_sent_write = True

    def send(self, *queries: Statement) -> list[Values]:
        """Send all that waits, and then these. Returns the rows of the last."""
        return self._send_now([*self._updates(list(self._unsaved)), *queries])

    @property
    def has_written(self) -> bool:
        return self._has_sent_write or bool(self._unsaved)

    def _read(self, model: type[M], found: list[Values]) -> list[M]:
        return [self.track(table(model).row(self.database, values)) for values in found]

    def _updates(self, keys: list[Key]) -> list[Statement]:
        self._has_sent_write |= bool(keys)
        return [self._update(*key) for key in keys]

    def _update(self, model: type[Model], pk: Any) -> Statement:
        row, names = self._rows[model, pk], sorted(self._unsaved.pop((model, pk)))
        return table(model).update_row(pk, self.as_stored(model, {name: getattr(row, name) for name in names}))

    def _send_now(self, statements: list[Statement]) -> list[Values]:
        # Statements that are queued may be about any row, so they never wait behind another.
        statements, self._queued = [*self._queued, *statements], []
        self._is_sending = True
        try:
            return send(self.database, statements)[-1] if statements else []
        finally:
            self._is_sending = False

    def _before_statement(self, execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
        if not self._is_sending:
            self.send()
            self._has_sent_write |= not sql.startswith("SELECT")
        return execute(sql, *rest)


def _differs(old: Any, new: Any) -> bool:
    # Python holds {"n": 1} and {"n": 1.0} to be equal, and a digest does not.
    return old is not new and (old != new or (isinstance(new, dict) and bool(new)))

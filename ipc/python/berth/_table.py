"""Tables, batches and feeds."""

import os
from collections.abc import Iterator
from typing import Any

from . import _native
from ._operations import Fields, Operations, encode
from ._records import Node, Reason, Update, build, reasons_in

Name = str | os.PathLike[str]


def _name(name: Name) -> bytes:
    """A path object is always a file, though Path("./t") has lost its slash."""
    return os.fsencode(name if isinstance(name, str) else os.path.abspath(name))


class Table:
    """An attachment to a table. Every read sees one committed state, and takes no lock.

    A name without a slash is a POSIX shared-memory object. One with a slash is a file's path.
    """

    def __init__(self, attachment: _native.Attachment) -> None:
        """Use `create` or `open`."""
        self._attachment = attachment
        self._operations = Operations(attachment)

    @classmethod
    def create(
        cls,
        name: Name,
        *,
        mode: int | None = None,
        group: str = "",
        max_bytes: int | None = None,
        journal_bytes: int | None = None,
        change_log_bytes: int | None = None,
    ) -> "Table":
        """Makes an empty table. It outlives the process, until `destroy`."""
        sizes = max_bytes, journal_bytes, change_log_bytes
        return cls(_native.create(_name(name), mode, group, *sizes))

    @classmethod
    def open(cls, name: Name, *, read_only: bool = False, lock_timeout_ms: int = 10_000) -> "Table":
        """Attaches to a table. A write waits `lock_timeout_ms` for a writer that is not moving."""
        return cls(_native.open(_name(name), read_only, lock_timeout_ms))

    @staticmethod
    def destroy(name: Name) -> None:
        """Removes the name. Whoever is attached keeps the table."""
        _native.destroy(_name(name))

    @staticmethod
    def repair(name: Name) -> list[str]:
        """Rebuilds a table that fails `check`, and returns what was wrong."""
        return _native.repair(_name(name))

    @staticmethod
    def upgrade(name: Name) -> int:
        """Brings a table to this release's format, and returns the format that it had."""
        return _native.upgrade(_name(name))

    def version(self) -> int:
        """How many changes have been committed."""
        return self._attachment.version()

    def wait(self, seen: int, timeout: float | None = None) -> int:
        """Sleeps until the version is past `seen`, and returns it; or `seen`, after the seconds."""
        return self._attachment.wait(seen, timeout)

    def batch(self, *, dry_run: bool = False) -> _native.Batch:
        """For a `with`: one transaction. With `dry_run` it is undone at the end."""
        return _native.Batch(self._attachment, dry_run)

    def apply(self, operation: str | Fields) -> Fields:
        """Applies any operation, given as JSON text or as a dict, and returns its reply."""
        return self._operations.apply(
            operation if isinstance(operation, str) else encode(operation)
        )

    def node(self, name: str) -> Node | None:
        """The node, if there is one of that name."""
        return next(iter(self.nodes(name=name)), None) if name else None

    def nodes(self, **where: Any) -> list[Node]:
        """By name. `where` may have `name`, `rack` and `selector`."""
        return [build(Node, each) for each in self._operations("nodes", **where)["nodes"]]

    def allocation(self, id: str) -> _native.Allocation | None:
        """The container, if there is one with that id."""
        return self._attachment.allocation(id)

    def allocations(self, **where: Any) -> list[_native.Allocation]:
        """By id. `where` has the fields of the `list` operation, such as `app`, `node` or `tag`."""
        return self._attachment.allocations(encode(where))

    def violations(self, **where: Any) -> dict[str, list[Reason]]:
        """For each container whose constraints no longer hold, those that fail."""
        found = self._operations("list", violating=True, **where)["allocations"]
        return {each["id"]: reasons_in(each) for each in found}

    def applications(self) -> list[Fields]:
        """Each with the fields of the operation that stores it, as are the next five."""
        return self._show("apps")

    def constraints(self) -> list[Fields]:
        """The stored ones."""
        return self._show("constraints")

    def levels(self) -> list[Fields]:
        """The scopes beside `node` and `rack`."""
        return self._show("levels")

    def partitions(self) -> list[Fields]:
        """The declared ones."""
        return self._show("partitions")

    def quotas(self) -> list[Fields]:
        """Each also with what is `used`."""
        return self._show("quotas")

    def budgets(self) -> list[Fields]:
        """Each also with how many are `running`."""
        return self._show("budgets")

    def shares(self) -> list[Fields]:
        """Each queue, with what it has `used` against its `guaranteed` and `ceiling`."""
        return self._show("queues")

    def stats(self) -> Fields:
        """What `berth stat --json` prints."""
        return self._operations("show", what="stats")

    def check(self) -> list[str]:
        """Recomputes all that is derived, and returns what is wrong."""
        return list(self._operations("check")["problems"])

    def dump(self) -> Update:
        """The operations that rebuild the table."""
        return Update(*self._attachment.dump())

    def _show(self, what: str) -> list[Fields]:
        return list(self._operations("show", what=what)[what])


class Feed:
    """A table's committed changes, in order: from now, or those `after` a version."""

    def __init__(self, table: Table, after: int | None = None) -> None:
        self._feed = _native.Feed(table._attachment, table.version() if after is None else after)

    def next(self, timeout: float | None = 0) -> Update | None:
        """The next version, or None after so many seconds. With None it waits for ever."""
        found = self._feed.next(timeout)
        return Update(*found) if found else None

    def __iter__(self) -> Iterator[Update]:
        """Never ends. It raises `fell_behind` if the change log has lost the next version."""
        while update := self.next(None):
            yield update

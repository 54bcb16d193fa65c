"""Asking where containers may go, and taking places."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from . import _native
from ._operations import Fields, encode
from ._records import Explanation, Moves, Reserved, Scheduled, Started, build, moves_in, reasons_in
from ._table import Table


@dataclass(frozen=True)
class Member:
    """Identical containers of a gang: `count`, or as many as `ids`, or one."""

    request: _native.Request
    count: int | None = None
    ids: Sequence[str] | None = None
    node: str | None = None
    min_count: int | None = None


class Scheduler(_native.Scheduler):
    """Asks where containers may go, and takes places.

    Threads may share one. `seed` breaks ties between nodes.
    `threads` is for very large tables; 0 is one for each core, and none survives a fork.
    """

    def __init__(
        self,
        table: Table,
        *,
        threads: int = 1,
        seed: int | None = None,
        backtrack_budget: int = 100_000,
    ) -> None:
        super().__init__(table._attachment, threads, seed, backtrack_budget)
        self._apply = table._operations

    def prepare(self, **fields: Any) -> _native.Request:
        """Compiles a request: `app`, `tags`, `expression`, `resources`, `score` and the rest."""
        return self._prepare(encode(fields))

    def explain(self, request: _native.Request, node: str = "") -> Explanation:
        """How many nodes each constraint rejects; with `node`, also what it saw there."""
        reply = json.loads(self._explain(request, node))
        return build(Explanation, reply, reasons=reasons_in(reply))

    def place_gang(self, members: Iterable[Member], **options: Any) -> _native.Outcome:
        """Places containers of several kinds, all or none, with the options of `place`."""
        fields = "count", "ids", "node", "min_count"
        gang = [(each.request, {name: getattr(each, name) for name in fields}) for each in members]
        return self._place_gang(gang, options)

    def drain(self, node: str | None = None, **options: Any) -> Moves:
        """Cordons a node or a `rack`, and moves what can move. It takes `dry_run`."""
        return moves_in(self._apply("drain", node=node, **options))

    def rebalance(self, goal: str, **options: Any) -> Moves:
        """Moves containers to mend "violations", or to "pack". Its options are the operation's."""
        return moves_in(self._apply("rebalance", goal=goal, **options))

    def schedule(self, **options: Any) -> Scheduled:
        """Starts waiting jobs and grants resource requests, until none fits.

        It takes `reclaim`, `now_ms`, `overdue_ms`, `app`, `node`, `limit` and `dry_run`.
        """
        granted, started, rest = self._schedule(encode(options))
        scheduled, reply = Scheduled(granted), json.loads(rest)
        scheduled.version = reply["version"]
        scheduled.started = [Started(*each) for each in started]
        scheduled.reserved = [build(Reserved, each) for each in reply["reserved"]]
        return scheduled

    def jobs(self, app: str | None = None) -> list[Fields]:
        """The jobs that run, and then those that wait, each with `why`."""
        return list(self._apply("show", what="jobs", app=app)["jobs"])

    def pending(self, app: str | None = None) -> list[Fields]:
        """The outstanding resource requests, each with `why` it waits."""
        return list(self._apply("show", what="pending", app=app)["pending"])

    def apply_roles(self, app: str, document: str, **options: Any) -> Fields:
        """Makes the table match role groups in YAML or JSON. It takes `dry_run`."""
        return self._apply("roles", app=app, document=document, **options)

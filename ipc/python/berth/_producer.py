"""Telling the table what is true."""

from collections.abc import Iterable
from typing import Any

from . import _native
from ._operations import Fields
from ._table import Table

_CLEARED = dict.fromkeys("rack partition labels capacity schedulable devices taints".split())


class Producer(_native.Producer):
    """Records facts, checking no constraint and no capacity.

    Each call is atomic. Unless it says otherwise, it returns the version that has its effect.
    """

    def __init__(self, table: Table) -> None:
        super().__init__(table._attachment)
        self._apply = table._operations

    def put_node(self, name: str, **fields: Any) -> int:
        """Creates the node, or replaces every field of it. Its containers stay."""
        return self.update_node(name, **_CLEARED | fields)

    def update_node(self, name: str, **fields: Any) -> int:
        """Creates the node, or changes the fields that are given. None clears one."""
        return self._write("node", name=name, **fields)

    def remove_node(self, name: str) -> list[str]:
        """Returns the ids of the containers that went with it."""
        return list(self._apply("remove_node", name=name)["released"])

    def put_level(self, name: str, label: str) -> int:
        """Declares a scope, whose domains are the values of a node label."""
        return self._write("level", name=name, label=label)

    def remove_level(self, name: str) -> int:
        """Frees a label scope that nothing stored names."""
        return self._write("remove_level", name=name)

    def put_partition(self, name: str, exclusive: bool = True) -> int:
        """Declares a partition. An exclusive one is closed to requests that do not name it."""
        return self._write("partition", name=name, exclusive=exclusive)

    def put_application(self, id: str, **fields: Any) -> Fields:
        """Declares an application. The reply has its `queue`, or `rejected` and a `reason`."""
        return self._apply("app", id=id, **fields)

    def remove_application(self, id: str) -> list[str]:
        """Returns the ids of the containers that went with it."""
        return list(self._apply("remove_app", id=id)["released"])

    def allocate(self, id: str, **fields: Any) -> int:
        """Records a container, with its `app` and `node`. A repeat is harmless."""
        return self._write("allocate", id=id, **fields)

    def update(self, id: str, **fields: Any) -> int:
        """Replaces a container's `tags`, `labels`, `resources` or `precedence`, where it is."""
        return self._write("update", id=id, **fields)

    def sync(
        self,
        node: str,
        allocations: Iterable[Fields | _native.Allocation],
        as_of: int | None = None,
    ) -> list[str]:
        """Makes these the node's containers, and returns the ids that it released."""
        reply = self._apply("sync", node=node, allocations=list(allocations), as_of=as_of)
        return list(reply["released"])

    def put_constraint(self, expression: str, **key: Any) -> list[str]:
        """Stores it under its `app`, `source_tags` and `name`, and returns its warnings."""
        return list(self._apply("constraint", expression=expression, **key)["warnings"])

    def remove_constraint(self, **key: Any) -> bool:
        """Returns whether there was one."""
        return bool(self._apply("constraint", expression=None, **key)["removed"])

    def put_quota(self, name: str, resources: Fields | str | None = None, **fields: Any) -> int:
        """Caps what an `app`, an `app_tag` or a `queue` holds. A queue may be `guaranteed` some."""
        if resources is not None:
            fields["resources"] = resources
        return self._write("quota", name=name, **fields)

    def remove_quota(self, name: str) -> int:
        """An unknown name is harmless."""
        return self._write("quota", name=name, resources=None)

    def put_budget(self, name: str, target: str, **fields: Any) -> int:
        """Keeps `min_running` of the target's containers through preemptions and moves."""
        return self._write("budget", name=name, target=target, **fields)

    def remove_budget(self, name: str) -> int:
        """An unknown name is harmless."""
        return self._write("budget", name=name, min_running=None)

    def put_queues(self, config: str, rules: str | None = None) -> int:
        """Loads queue rules, from the text of their files."""
        return self._write("queues", config=config, rules=rules)

    def ask(self, app: str, requests: Iterable[Fields]) -> int:
        """Leaves resource requests for `Scheduler.schedule` to grant."""
        return self._write("ask", app=app, requests=list(requests), quiet=True)

    def submit(self, job: str, **fields: Any) -> int:
        """Leaves a job for `Scheduler.schedule` to start. It takes the fields of `place`."""
        return self._write("submit", job=job, **fields)

    def release_job(self, job: str) -> list[str]:
        """Ends the job, or withdraws it if it waits. Returns the ids that it released."""
        return list(self._apply("release", job=job)["released"])

    def _write(self, op: str, /, **fields: Any) -> int:
        return int(self._apply(op, **fields)["version"])

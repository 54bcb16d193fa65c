"""Answers, as plain values."""

from dataclasses import dataclass, field
from typing import Any, TypeVar

from ._native import Allocation
from ._operations import Fields

Record = TypeVar("Record")


def build(kind: type[Record], reply: Fields, **converted: Any) -> Record:
    """From the fields of a reply that the class has."""
    names = kind.__annotations__
    return kind(**{name: value for name, value in reply.items() if name in names} | converted)


@dataclass(frozen=True)
class Node:
    """A node, and what runs on it. Amounts are in whole units: cores, bytes."""

    name: str
    rack: str
    labels: dict[str, str | list[str]]
    capacity: dict[str, float]
    schedulable: bool
    used: dict[str, float]
    free: dict[str, float]
    allocations: int
    partition: str = ""
    devices: dict[str, int] = field(default_factory=dict)
    taints: list[dict[str, str]] = field(default_factory=list)


@dataclass(frozen=True)
class Reason:
    """One constraint in force. The fields from `holds` on say what it saw on one node."""

    level: str
    constraint: str
    rejected: int
    source: str = ""
    holds: bool | None = None
    observed: int | None = None
    min: int | None = None
    max: int | None = None
    detail: str = ""
    blockers: list[str] = field(default_factory=list)


def reasons_in(reply: Fields) -> list[Reason]:
    return [build(Reason, each) for each in reply["reasons"]]


@dataclass(frozen=True)
class Explanation:
    """Every constraint in force: `count` of `total` nodes pass them all."""

    version: int
    count: int
    total: int
    reasons: list[Reason]
    hints: list[str]
    score: float | None = None
    terms: list[Fields] = field(default_factory=list)


@dataclass(frozen=True)
class Move:
    """A container that goes from one node to another."""

    id: str
    source: str
    target: str


@dataclass(frozen=True)
class Stuck:
    """A container that should have moved, and could not."""

    id: str
    reasons: list[Reason]


@dataclass(frozen=True)
class Moves:
    """The answer to a drain or a rebalance. Each move is valid after those before it."""

    version: int
    moves: list[Move]
    stuck: list[Stuck]
    finished: bool = True  # It is false if the time limit ended the planning.


def moves_in(reply: Fields) -> Moves:
    moves = [Move(each["id"], each["from"], each["to"]) for each in reply["moves"]]
    stuck = [Stuck(each["id"], reasons_in(each)) for each in reply["stuck"]]
    return Moves(reply["version"], moves, stuck, reply.get("finished", True))


@dataclass(frozen=True)
class Started:
    """A job that has its containers now, and the ids of those that it evicted."""

    job: str
    allocations: list[Allocation]
    evicted: list[str]


@dataclass(frozen=True)
class Reserved:
    """The nodes on which room is held for a job, and when it will fit if that is known."""

    job: str
    nodes: list[str]
    partition: str = ""
    at_ms: int | None = None


class Scheduled(list[Allocation]):
    """The containers that `schedule` granted to resource requests, and what it did for jobs."""

    version: int
    started: list[Started]
    reserved: list[Reserved]


@dataclass(frozen=True)
class Update:
    """JSON operations, a line each, that bring a copy of the table to `version`."""

    version: int
    operations: list[str]

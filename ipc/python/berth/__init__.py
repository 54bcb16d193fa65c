"""Berth: where may this container go?

Keyword arguments are the fields of the JSON operations. Misuse and bad input raise `Error` and
change nothing; "no node fits" is a result. Threads may share any of these objects.
"""

from ._native import Allocation, Batch, Error, NodeSet, Outcome, Request, View
from ._native import version as __version__
from ._producer import Producer
from ._records import Explanation, Move, Moves, Node, Reason, Reserved, Scheduled, Started
from ._records import Stuck, Update
from ._scheduler import Member, Scheduler
from ._table import Feed, Table

__all__ = [
    "Allocation",
    "Batch",
    "Error",
    "Explanation",
    "Feed",
    "Member",
    "Move",
    "Moves",
    "Node",
    "NodeSet",
    "Outcome",
    "Producer",
    "Reason",
    "Request",
    "Reserved",
    "Scheduled",
    "Scheduler",
    "Started",
    "Stuck",
    "Table",
    "Update",
    "View",
    "__version__",
]

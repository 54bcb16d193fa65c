"""Keyword arguments in, and a reply out, through the library's one reader of operations."""

import json
import threading
from collections.abc import Mapping, Set
from typing import Any

from . import _native

Fields = dict[str, Any]


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        return value.tolist()
    if isinstance(value, _native.Allocation):
        return value.as_dict()
    if isinstance(value, (Mapping, Set)):
        return dict(value) if isinstance(value, Mapping) else list(value)
    raise TypeError(f"a field cannot hold a {type(value).__name__}")


encode = json.JSONEncoder(default=_plain, allow_nan=False).encode


class Operations(threading.local):
    """Each thread has its own, or one that waits for the writer lock would hold up a batch."""

    def __init__(self, attachment: _native.Attachment) -> None:
        self._own = _native.Operations(attachment)

    def apply(self, line: str) -> Fields:
        reply: Fields = json.loads(self._own.apply(line))
        return reply

    def __call__(self, op: str, /, **fields: Any) -> Fields:
        return self.apply(encode({"op": op, **fields}))

"""Places containers from Python, through the C interface: python3 place.py demo"""

import ctypes
import json
import sys
from ctypes import byref, c_char_p, c_void_p
from typing import Any

library = ctypes.CDLL("libberth.so.0")
library.berth_error_message.restype = c_char_p


def call(name: str, *arguments: object) -> None:
    function = library[name]
    function.restype = c_void_p
    if error := c_void_p(function(*arguments)):
        message = library.berth_error_message(error).decode()
        library.berth_error_free(error)
        raise RuntimeError(message)


def apply(client: c_void_p, **operation: object) -> Any:
    reply = c_char_p()
    call("berth_apply", client, json.dumps(operation).encode(), byref(reply))
    return json.loads(reply.value or b"")


def main(table_name: str = "demo") -> None:
    table, client = c_void_p(), c_void_p()
    call("berth_table_open", table_name.encode(), False, byref(table))
    call("berth_client_new", table, byref(client))
    reply = apply(client, op="place", app="python", spec="cache(2),notin,rack,cache")
    if reply["placed"]:
        print("placed on", *(container["node"] for container in reply["allocations"]))
    else:
        print(reply["why"], reply["reasons"])
    library.berth_client_free(client)
    library.berth_table_free(table)


if __name__ == "__main__":
    main(*sys.argv[1:])

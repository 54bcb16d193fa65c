#!/usr/bin/env python3
"""Time and memory for `berth kube` to load a saved cluster, at three sizes.

Usage: perf/kube_loading.py BUILD [--docs]
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from pages import ROOT, Row, publish, table

PODS_ON_A_NODE = 30
REPLICAS = 50
ROUNDS = 9


def write_files(folder: Path, nodes: int) -> None:
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(ROOT / "tests/kube"))
    import objects  # type: ignore[import]

    def pod(number: int) -> object:
        app = f"app{number // REPLICAS}"
        rule = objects.spread(objects.ZONE, app=app)
        made = objects.loner(f"p{number}", app, cpu="500m", topologySpreadConstraints=rule)
        made["metadata"]["uid"] = str(number)
        made["spec"]["nodeName"] = f"n{number % nodes}"
        return made

    with (folder / "cluster.json").open("w") as file:
        file.write('{"kind": "List", "items": [')
        file.write(",".join(json.dumps(objects.host(f"n{i}", f"z{i % 3}")) for i in range(nodes)))
        file.writelines("," + json.dumps(pod(number)) for number in range(nodes * PODS_ON_A_NODE))
        file.write("]}")
    (folder / "pod.json").write_text(json.dumps(objects.loner("new", "app0")))


def resources_used(command: list[str]) -> resource.struct_rusage:
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    used: resource.struct_rusage
    _, status, used = os.wait4(child.pid, 0)
    assert status == 0, status
    return used


def measure(build: Path, nodes: int) -> Row:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_files(folder, nodes)
        files = [folder / "cluster.json", folder / "pod.json"]
        command = [str(build / "tools/berth"), "kube", "query", *map(str, files)]
        rounds = [resources_used(command) for _ in range(ROUNDS)]
        return [
            f"{nodes:,}",
            f"{nodes * PODS_ON_A_NODE:,}",
            f"{files[0].stat().st_size >> 20} MiB",
            f"{min(used.ru_utime + used.ru_stime for used in rounds):.1f} s",
            f"{max(used.ru_maxrss for used in rounds) >> 10} MiB",
        ]


def main() -> None:
    rows = (measure(Path(sys.argv[1]), nodes) for nodes in (1250, 2500, 5000))
    text = table(["nodes", "pods", "file", "CPU time", "peak memory"], rows)
    print(text)
    if "--docs" in sys.argv:
        publish("saved-cluster", text)


if __name__ == "__main__":
    main()

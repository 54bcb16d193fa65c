"""Runs berth-kube from the build folder $BERTH_BUILD, as a user would."""

import http.client
import json
import os
import re
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLS = Path(os.environ.get("BERTH_BUILD", ROOT / "build")).resolve() / "tools"
TIMEOUT_S = 60


def eventually(look, what, pause_s=0.01, timeout_s=TIMEOUT_S):
    """The first answer of `look` that is true."""
    deadline = time.monotonic() + timeout_s
    while not (answer := look()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(pause_s)
    return answer


class Process:
    """A child that writes to a log, and is killed at the end of a `with`."""

    def __init__(self, log, *words, env=None):
        self.log_file = log
        with open(log, "wb") as out:
            self.child = subprocess.Popen(
                list(map(str, words)), stdin=subprocess.DEVNULL, stdout=out, stderr=out, env=env
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        self.child.kill()
        self.child.wait()

    def log(self):
        return self.log_file.read_text(errors="replace")

    def until(self, look, what, **options):
        """As `eventually`, but it fails at once if the process ends."""

        def while_alive():
            assert self.child.poll() is None, f"{self.child.args[0]} ended:\n{self.log()[-3000:]}"
            return look()

        return eventually(while_alive, what, **options)

    def logged(self, pattern):
        return self.until(lambda: re.search(pattern, self.log()), f"{pattern!r} in the log")


class Kube(Process):
    """berth-kube, and its table."""

    def __init__(self, table, *options, env=None):
        self.table = table
        super().__init__(
            table.with_suffix(".log"),
            *(TOOLS / "berth-kube", table, "--listen", "127.0.0.1:0", *options),
            env=env,
        )
        try:
            self.port = int(self.logged(r"listening on 127.0.0.1:(\d+)\n")[1])
        except BaseException:
            self.kill()
            raise

    def http(self, path, body=None, headers=()):
        """The status and the text."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT_S)
        try:
            connection.request("GET" if body is None else "POST", path, body, dict(headers))
            reply = connection.getresponse()
            return reply.status, reply.read().decode()
        finally:
            connection.close()

    def is_ready(self):
        return self.http("/readyz")[0] == 200

    def wait_until_ready(self, **options):
        self.until(self.is_ready, "berth-kube to be ready", **options)

    def metrics(self):
        lines = (line for line in self.http("/metrics")[1].splitlines() if line[0] != "#")
        return {name.removeprefix("berth_kube_"): float(n) for name, n in map(str.split, lines)}

    def berth(self, subcommand, *words, stdin=""):
        command = [TOOLS / "berth", subcommand, self.table, *words]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True)
        assert done.returncode == 0, (command, done.stdout, done.stderr)
        return done.stdout

    def op(self, op, **fields):
        return json.loads(self.berth("apply", stdin=json.dumps({"op": op, **fields})))

    def nodes(self, **request):
        return sorted(self.op("query", **request)["nodes"])

    def pods(self):
        """The pods' allocations, by the pod's name."""
        listed = self.op("list")["allocations"]
        return {each["id"].split("/")[2]: each for each in listed if each["id"].startswith("pod/")}

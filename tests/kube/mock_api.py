"""As much of the Kubernetes API server as berth-kube calls, with ways to make it misbehave."""

import atexit
import contextlib
import copy
import functools
import http.server
import json
import socket
import ssl
import subprocess
import tempfile
import threading
import time
import unittest
import urllib.parse
import uuid
from pathlib import Path

from harness import TIMEOUT_S, Kube

PAGE = 3
RESOURCES = {
    "Node": "nodes",
    "Pod": "pods",
    "Namespace": "namespaces",
    "PodDisruptionBudget": "poddisruptionbudgets",
    "Lease": "leases",
    "Service": "services",
    "PersistentVolume": "persistentvolumes",
    "PersistentVolumeClaim": "persistentvolumeclaims",
    "StorageClass": "storageclasses",
    "CSINode": "csinodes",
    "CSIDriver": "csidrivers",
    "CSIStorageCapacity": "csistoragecapacities",
    "VolumeAttachment": "volumeattachments",
    "DeviceClass": "deviceclasses",
    "DeviceTaintRule": "devicetaintrules",
    "ResourceSlice": "resourceslices",
    "ResourceClaim": "resourceclaims",
}
# Several groups have these, so the group is part of the resource's name. One version is served,
# from when its first object is put.
GROUPED = {"PodGroup": "podgroups", "Workload": "workloads"}


@functools.cache
def certificate(names="IP:127.0.0.1", owner="mock"):
    """A self-signed certificate's file, with its key beside it."""
    folder = tempfile.TemporaryDirectory()
    atexit.register(folder.cleanup)
    path = Path(folder.name) / "server.crt"
    subprocess.run(
        ["openssl", "req", "-x509", "-nodes", "-newkey", "ec"]
        + ["-pkeyopt", "ec_paramgen_curve:P-256", "-subj", "/CN=" + owner]
        + ["-addext", "subjectAltName=" + names, "-keyout", path.with_suffix(".key"), "-out", path],
        check=True,
        capture_output=True,
    )
    return path


def line(kind, thing):
    return json.dumps({"type": kind, "object": thing}).encode() + b"\n"


def patched(status, patch):
    conditions = status.get("conditions", []) + patch.get("conditions", [])
    merged = status | patch | {"conditions": list({c["type"]: c for c in conditions}.values())}
    return {key: value for key, value in merged.items() if value is not None}


def merged(thing, patch):
    """As a JSON merge patch does."""
    if not isinstance(thing, dict) or not isinstance(patch, dict):
        return patch
    return thing | {key: merged(thing.get(key), value) for key, value in patch.items()}


class MockApi(http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.present(certificate())
        self.token = "first"
        self.changed = threading.Condition()  # guards all that follows
        self.version = 1
        self.objects = {resource: {} for resource in RESOURCES.values()}
        self.served = {}  # the apiVersion of each grouped resource
        self.history = []  # of (resource, version, bytes)
        self.oldest = 0  # that a watch may start from
        self.era = 0  # a watch is cut off when this changes
        self.requests = []  # of (resource, query)
        self.bindings = []
        # Each is called before its request is answered, and may return a status to refuse it with.
        self.before_get = lambda resource, query: None
        self.before_binding = lambda: None
        self.before_write = lambda method, path: None  # for all but Bindings
        self.answers_bindings = True
        self.ends_watches = True  # when their time is up
        self.retry_after = None  # sent with each refusal
        self.events = []
        self.patches = []  # the names of the volumes and claims that were changed
        self.deletions = []  # the pods' names. They stay, as terminating

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.drop()
        self.shutdown()
        self.server_close()

    def present(self, path):
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(path, path.with_suffix(".key"))

    def finish_request(self, request, address):
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError), self.tls.wrap_socket(request, True) as secured:
            super().finish_request(secured, address)

    def send(self, resource, data):
        """Gives these bytes to the watches of the resource."""
        with self.changed:
            self.version += 1
            self.history.append((resource, self.version, data))
            self.changed.notify_all()

    def announce(self, kind, resource, thing):
        with self.changed:
            thing["metadata"]["resourceVersion"] = str(self.version + 1)
            self.send(resource, line(kind, thing))

    def put(self, *things):
        for thing in things:
            resource, name = self.key(thing)
            with self.changed:
                if thing.get("kind") in GROUPED:
                    self.served[resource] = thing["apiVersion"]
                    self.objects.setdefault(resource, {})
                kind = "MODIFIED" if name in self.objects[resource] else "ADDED"
                thing["metadata"].setdefault("uid", str(uuid.uuid4()))
                self.announce(kind, resource, thing)
                self.objects[resource][name] = copy.deepcopy(thing)

    def delete(self, thing):
        resource, name = self.key(thing)
        with self.changed:
            self.announce("DELETED", resource, self.objects[resource].pop(name))

    def drop(self):
        with self.changed:
            self.era += 1
            self.changed.notify_all()

    @contextlib.contextmanager
    def unseen(self):
        """No watch will ever tell of what is changed in this block."""
        with self.changed:
            yield
            self.history.clear()
            self.oldest = self.version
            self.drop()

    def watches(self, resource):
        """The version that each has started from."""
        return [q["resourceVersion"] for r, q in self.requests if r == resource and "watch" in q]

    @staticmethod
    def key(thing):
        kind = thing.get("kind") or ("Pod" if "containers" in thing["spec"] else "Node")
        if kind in GROUPED:
            group = thing["apiVersion"].split("/")[0]
            return f"{GROUPED[kind]}.{group}", thing["metadata"]["name"]
        return RESOURCES[kind], thing["metadata"]["name"]

    def stored(self, resource, name):
        with self.changed:
            return copy.deepcopy(self.objects[resource].get(name))


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def reply(self, status, body=None):
        data = json.dumps(body or {"kind": "Status", "message": f"mock says {status}"}).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        if status >= 400 and self.server.retry_after:
            self.send_header("Retry-After", str(self.server.retry_after))
        self.end_headers()
        self.wfile.write(data)

    def unauthorised(self):
        if self.connection.getpeercert():
            return None
        return 401 if self.headers["Authorization"] != "Bearer " + self.server.token else None

    def do_GET(self):
        url = urllib.parse.urlsplit(self.path)
        resource, query = url.path.split("/")[-1], dict(urllib.parse.parse_qsl(url.query))
        if resource in GROUPED.values():
            group, version = url.path.split("/")[-3:-1]
            resource += "." + group
            if self.server.served.get(resource) != f"{group}/{version}":
                return self.reply(404)
        self.server.requests.append((resource, query))
        self.server.last_path = url.path
        if status := self.unauthorised() or self.server.before_get(resource, query):
            self.reply(status)
        elif "/leases/" in url.path:
            lease = self.server.stored("leases", resource)
            self.reply(200 if lease else 404, lease)
        elif "watch" in query:
            self.watch(resource, int(query["resourceVersion"]), int(query["timeoutSeconds"]))
        else:
            self.list(resource, query)

    def list(self, resource, query):
        # The token holds the rest of the list, and so plenty that must be escaped in a URL.
        with self.server.changed:
            version, items = self.server.version, list(self.server.objects[resource].values())
        if "continue" in query:
            version, items = json.loads(query["continue"].removeprefix("+/=&"))
        metadata = {"resourceVersion": str(version)}
        if items[PAGE:]:
            metadata["continue"] = "+/=&" + json.dumps([version, items[PAGE:]])
        self.reply(200, {"metadata": metadata, "items": items[:PAGE]})

    def watch(self, resource, seen, seconds):
        api, self.close_connection = self.server, True
        end = time.monotonic() + (seconds if api.ends_watches else TIMEOUT_S)
        with api.changed:
            era, expired = api.era, seen < api.oldest
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        if expired:
            self.chunk(line("ERROR", {"code": 410, "message": "too old resource version"}))
            return self.chunk(b"")
        while (left := end - time.monotonic()) > 0:
            with api.changed:
                api.changed.wait_for(lambda: api.era != era or api.version > seen, left)
                if api.era != era:
                    return
                data = b"".join(d for r, v, d in api.history if r == resource and v > seen)
                seen = api.version
            # Chunks need not end where events do.
            for piece in filter(None, (data[:40], data[40:])):
                self.chunk(piece)
        self.chunk(b"")

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if body.get("kind") == "Binding":
            return self.take_binding(body)
        path = urllib.parse.urlsplit(self.path).path
        if status := self.unauthorised() or self.server.before_write(self.command, path):
            return self.reply(status)
        with self.server.changed:
            answer = self.write(path.split("/"), body)
        self.reply(*answer)

    do_PUT = do_PATCH = do_DELETE = do_POST

    def write(self, path, body):
        if path[-1] == "events":
            self.server.events.append((body["reason"], body["regarding"]["name"]))
            return 201, body
        if "leases" in path:
            return self.write_lease(body)
        if path[-2].startswith("persistentvolume"):
            return self.patch_storage(*path[-2:], body)
        if "resourceclaims" in path:
            return self.write_claim(path[7:], body)
        pod = self.server.stored("pods", path[6])
        if not pod:
            return 404, None
        wanted = body.get("preconditions") or body["metadata"]
        if any(pod["metadata"][key] != value for key, value in wanted.items()):
            return 409, None
        if self.command == "DELETE":
            self.server.deletions.append(path[6])
            pod["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"
        else:
            pod["status"] = patched(pod.get("status", {}), body["status"])
        self.server.put(pod)
        return 200, pod

    def patch_storage(self, resource, name, patch):
        before = self.server.stored(resource, name)
        if not before:
            return 404, None
        if any(before["metadata"][k] != patch["metadata"][k] for k in ("uid", "resourceVersion")):
            return 409, None
        self.server.patches.append(name)
        self.server.put(after := merged(before, patch))
        return 200, after

    def write_claim(self, path, patch):
        claim = self.server.stored("resourceclaims", (path or [patch["metadata"]["name"]])[0])
        if not path:
            if not claim:
                self.server.put(patch)
            return 409 if claim else 201, None
        if not claim:
            return 404, None
        finalizers = patch["metadata"].pop("finalizers", [])
        if any(claim["metadata"][key] != value for key, value in patch["metadata"].items()):
            return 409, None
        status, new = claim.get("status", {}), patch["status"]
        if path[-1] != "status":
            claim["metadata"]["finalizers"] = finalizers
        elif "strategic" in self.headers["Content-Type"]:
            by_uid = {each["uid"]: each for each in status["reservedFor"] + new["reservedFor"]}
            status["reservedFor"] = [each for each in by_uid.values() if "$patch" not in each]
        else:
            claim["status"] = {key: value for key, value in (status | new).items() if value}
        self.server.put(claim)
        return 200, claim

    def write_lease(self, lease):
        before = self.server.stored("leases", lease["metadata"]["name"])
        if self.command == "PUT" and not before:
            return 404, None
        if before and before["metadata"]["resourceVersion"] != lease["metadata"]["resourceVersion"]:
            return 409, None
        lease["kind"] = "Lease"
        self.server.put(lease)
        return 200, lease

    def take_binding(self, binding):
        self.server.bindings.append((self.path, binding))
        status = self.unauthorised() or self.server.before_binding() or self.bind(binding)
        if self.server.answers_bindings:
            self.reply(status)
        else:
            self.close_connection = True

    def bind(self, binding):
        with self.server.changed:
            pod = copy.deepcopy(self.server.objects["pods"].get(binding["metadata"]["name"]))
            if not pod:
                return 404
            if "nodeName" in pod["spec"] or pod["metadata"]["uid"] != binding["metadata"]["uid"]:
                return 409
            pod["spec"]["nodeName"] = binding["target"]["name"]
            self.server.put(pod)
            return 201


class MockTest(unittest.TestCase):
    """Each test has an empty cluster, and starts berth-kube when it wants."""

    maxDiff = None

    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.api = self.enterContext(MockApi())
        self.token = self.scratch / "token"
        self.token.write_text(self.api.token + "\n")

    def start(self, *options, ready=True, trusting=None, table="table", alone=True):
        access = ["--server", self.api.url, "--token-file", self.token]
        access += ["--leader-elect=false"] * alone
        access += ["--ca-file", trusting or certificate()]
        self.kube = self.enterContext(Kube(self.scratch / table, *access, *options))
        if ready:
            self.kube.wait_until_ready()
        return self.kube

    def settle(self):
        """Waits until the mirror has taken in every event so far. No watch may have been lost."""
        for resource in "nodes", "pods":
            first = int(self.kube.until(lambda: self.api.watches(resource), "a watch")[0])
            sent = sum(r == resource and v > first for r, v, _ in self.api.history)
            taken = f'events_total{{resource="{resource}"}}'
            self.kube.until(lambda: self.kube.metrics()[taken] >= sent, f"{sent} events")

    def expect(self, look, wanted):
        seen = [None]  # A state may pass, so it is the last look that counts.

        def is_as_wanted():
            seen[0] = look()
            return seen[0] == wanted

        with contextlib.suppress(AssertionError):
            self.kube.until(is_as_wanted, wanted)
        self.assertEqual(seen[0], wanted, self.kube.log())

    def expect_pods(self, *names):
        self.expect(lambda: sorted(self.kube.pods()), sorted(names))

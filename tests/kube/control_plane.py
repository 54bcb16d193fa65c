"""The real control plane of Kubernetes, on 127.0.0.1 and for one `with` block.

No kubelet runs, so a pod is taken to run once it is bound. The RBAC rules are the very ones
in deploy/.
"""

import contextlib
import fcntl
import http.client
import json
import os
import secrets
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
import urllib.parse
from pathlib import Path

from harness import ROOT, TIMEOUT_S, Kube, Process

PACKAGES = ["etcd", "kubernetes-client=1.34", "kubernetes-server=1.34"]


def install():
    """The folder of the programs, which are fetched once."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "berth"
    prefix = cache / "kubernetes"
    cache.mkdir(parents=True, exist_ok=True)
    # Written last, so that an installation that was interrupted is made again.
    receipt = prefix / "berth-packages"
    with open(cache / "kubernetes.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not receipt.exists() or receipt.read_text().split() != PACKAGES:
            if not shutil.which("micromamba"):
                sys.exit("micromamba is needed, to install etcd and Kubernetes from conda-forge")
            shutil.rmtree(prefix, ignore_errors=True)
            create = ["micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge"]
            subprocess.run([*create, "--override-channels", "--quiet", *PACKAGES], check=True)
            receipt.write_text("\n".join(PACKAGES))
    return prefix / "bin"


def flags(**values):
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items()]


class ControlPlane(contextlib.ExitStack):
    def __enter__(self):
        super().__enter__()
        # So that the children are ended when this process is.
        for number in signal.SIGTERM, signal.SIGHUP:
            signal.signal(number, signal.default_int_handler)
        try:
            self.programs = install()
            self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="berth-")))
            self.start_api_server(self.start_etcd())
            self.make_account()
        except BaseException:
            self.close()
            raise
        return self

    def reserve_port(self):
        """A port that is bound but not listened on is given to nobody else, yet can be taken."""
        holder = self.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return holder.getsockname()[1]

    def run(self, program, **options):
        log = self.folder / f"{program}.log"
        return self.enter_context(Process(log, self.programs / program, *flags(**options)))

    def file(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def start_etcd(self):
        clients, peers = (f"http://127.0.0.1:{self.reserve_port()}" for _ in range(2))
        self.etcd = self.run(
            "etcd",
            data_dir=self.folder / "etcd",
            listen_client_urls=clients,
            advertise_client_urls=clients,
            listen_peer_urls=peers,
            initial_advertise_peer_urls=peers,
            initial_cluster="default=" + peers,
            unsafe_no_fsync="true",
        )
        return clients

    def start_api_server(self, etcd):
        self.port, self.token = self.reserve_port(), secrets.token_hex()
        self.url = f"https://127.0.0.1:{self.port}"
        self.ca_file, key = self.folder / "server.crt", self.folder / "server.key"
        subprocess.run(
            ["openssl", "req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj", "/CN=test"]
            + ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", self.ca_file],
            check=True,
            capture_output=True,
        )
        self.trust = ssl.create_default_context(cafile=self.ca_file)
        self.api_server = self.run(
            "kube-apiserver",
            etcd_servers=etcd,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            secure_port=self.port,
            tls_cert_file=self.ca_file,
            tls_private_key_file=key,
            endpoint_reconciler_type="none",
            service_cluster_ip_range="10.0.0.0/24",
            authorization_mode="RBAC",
            token_auth_file=self.file("users.csv", f"{self.token},admin,admin,system:masters\n"),
            service_account_issuer=self.url,
            service_account_key_file=key,
            service_account_signing_key_file=key,
            feature_gates="DRAExtendedResource=true,DRADeviceTaints=true",
            runtime_config="resource.k8s.io/v1alpha3=true",
            # These two wait on controllers that do not run.
            disable_admission_plugins="ServiceAccount,TaintNodesByCondition",
        )
        self.kubeconfig = self.write_kubeconfig("kubeconfig", {"token": self.token})
        self.api_server.until(self.is_up, "the API server", pause_s=0.2, timeout_s=2 * TIMEOUT_S)

    def write_kubeconfig(self, name, user):
        cluster = {"server": self.url, "certificate-authority": str(self.ca_file)}
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": user}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        return self.file(name, json.dumps(config))

    def is_up(self):
        paths = "/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system"
        with contextlib.suppress(OSError), self.connect() as connection:
            return all(self.send(connection, "GET", path)[0] == 200 for path in paths)

    def make_account(self):
        for manifest in "cluster-role.yaml", "second-scheduler.yaml":
            self.kubectl("create", "-f", ROOT / "deploy" / manifest)
        token = self.kubectl("create", "token", "berth-scheduler", "--namespace", "kube-system")
        self.scheduler_token = token.strip()

    def start_berth_scheduler(self, table, *options):
        """With the rights that it is shipped with."""
        config = self.write_kubeconfig("berth.conf", {"token": self.scheduler_token})
        own = flags(kubeconfig=config)
        return self.enter_context(Kube(self.folder / table, *own, *options))

    def start_kube_scheduler(self, **settings):
        """At its default of 50 requests a second, its own limit would be all that shows."""
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(self.kubeconfig), "qps": 5000, "burst": 5000},
            "leaderElection": {"leaderElect": False},
        }
        file = self.file("scheduler.json", json.dumps(config | settings))
        return self.run("kube-scheduler", config=file, secure_port=0)

    def define(self, kind, api_version):
        """Has the cluster serve a custom kind, with any fields."""
        group, version = api_version.split("/")
        names = {"kind": kind, "plural": kind.lower() + "s"}
        schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        served = {"name": version, "served": True, "storage": True}
        spec = {"group": group, "names": names, "scope": "Namespaced"}
        spec["versions"] = [served | {"schema": {"openAPIV3Schema": schema}}]
        metadata = {"name": f"{names['plural']}.{group}"}
        metadata["annotations"] = {"api-approved.kubernetes.io": "unapproved"}
        made = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
        file = self.file("kind.json", json.dumps(made | {"metadata": metadata, "spec": spec}))
        self.kubectl("create", "-f", file)
        self.kubectl("wait", "--for=condition=Established", "-f", file)

    def start_controllers(self, *names):
        own = {"kubeconfig": self.kubeconfig, "secure_port": 0, "leader_elect": "false"}
        return self.run("kube-controller-manager", controllers=",".join(names), **own)

    def kubectl(self, *words):
        own = flags(kubeconfig=self.kubeconfig, cache_dir=self.folder / "kubectl")
        command = [self.programs / "kubectl", *own, *words]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout

    def connect(self):
        connection = http.client.HTTPSConnection(
            "127.0.0.1", self.port, timeout=2 * TIMEOUT_S, context=self.trust
        )
        return contextlib.closing(connection)

    def send(self, connection, method, path, body=None, token=None):
        headers = {"Authorization": "Bearer " + (token or self.token)}
        headers["Content-Type"] = "application/json"
        connection.request(method, path, body and json.dumps(body).encode(), headers)
        reply = connection.getresponse()
        return reply.status, reply.read()

    def api(self, method, path, body=None):
        """As the administrator, under /api/v1/."""
        with self.connect() as connection:
            status, data = self.send(connection, method, "/api/v1/" + path, body)
        assert status < 300, (method, path, status, data)
        return json.loads(data)

    def watch(self, path, fields):
        """Every event from now on. The API server hangs up on a reader that lags, so it resumes."""
        query = {"watch": "true", "fieldSelector": fields}
        query["resourceVersion"] = self.api("GET", path + "?limit=1")["metadata"]["resourceVersion"]
        headers = {"Authorization": "Bearer " + self.token}

        def events():
            while True:
                with self.connect() as connection:
                    url = f"/api/v1/{path}?{urllib.parse.urlencode(query)}"
                    connection.request("GET", url, headers=headers)
                    for event in map(json.loads, connection.getresponse()):
                        assert event.get("type", "ERROR") != "ERROR", event
                        query["resourceVersion"] = event["object"]["metadata"]["resourceVersion"]
                        yield event

        return contextlib.closing(events())

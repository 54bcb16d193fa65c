"""The image and the manifests of deploy/, against a real control plane.

No kubelet runs, so these tests do its part: they unpack the image, give it the files and the
variables of a pod, and start the manifest's command in namespaces of its own.
Run them with tests/kube/integration.
"""

import base64
import contextlib
import json
import shutil
import subprocess
import unittest

from control_plane import ControlPlane
from harness import ROOT, TOOLS, Kube, Process, eventually
from objects import DRIVER, claim, claimant, container, device_class, gpu_claim, gpus, host
from objects import mounts, ours, storage_class, volume

PODS = "namespaces/default/pods"
ACCOUNT = "var/run/secrets/kubernetes.io/serviceaccount"
SECOND = "system:serviceaccount:kube-system:berth-scheduler"
DEFAULT = "berth-default-scheduler"


def output(*words):
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout


class AuditedControlPlane(ControlPlane):
    """It logs what the schedulers ask, and trusts the client certificate of one."""

    def run(self, program, **options):
        if program == "kube-apiserver":
            rule = {"level": "Metadata", "users": [SECOND, DEFAULT]}
            policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule]}
            self.certificate, self.key = self.folder / "user.crt", self.folder / "user.key"
            new = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256".split()
            new += ["-subj", "/CN=" + DEFAULT, "-keyout", self.key, "-out", self.certificate]
            subprocess.run(new, check=True, capture_output=True)
            options |= {
                "audit_policy_file": self.file("policy.json", json.dumps(policy)),
                "audit_log_path": self.folder / "audit.jsonl",
                "client_ca_file": self.certificate,
            }
        return super().run(program, **options)

    def calls(self, user):
        """Whether RBAC allowed it, for each group, resource and verb that the user has called."""
        found = set()
        for line in (self.folder / "audit.jsonl").read_text().split("\n")[:-1]:
            event = json.loads(line)
            decision = event.get("annotations", {}).get("authorization.k8s.io/decision")
            if decision and event["user"].get("username") == user:
                what = event["objectRef"]
                resource = "/".join(filter(None, (what["resource"], what.get("subresource"))))
                found.add((decision, what.get("apiGroup", ""), resource, event["verb"]))
        return found

    def get(self, *words):
        return json.loads(self.kubectl("get", *words, "-n", "kube-system", "-o", "json"))


class Container(Kube):
    """A pod's first container, with a read-only root and no capabilities."""

    def __init__(self, log, root, spec, variables):
        container = spec["containers"][0]
        words = ["bwrap", "--unshare-all", "--share-net", "--die-with-parent", "--clearenv"]
        words += ["--uid", container["securityContext"]["runAsUser"], "--cap-drop", "ALL"]
        words += ["--ro-bind", root, "/", "--proc", "/proc", "--dev", "/dev"]
        empty = {each["name"] for each in spec["volumes"] if "emptyDir" in each}
        for mount in container["volumeMounts"]:
            words += ["--tmpfs", mount["mountPath"]] * (mount["name"] in empty)
        for name, value in variables.items():
            words += ["--setenv", name, value]
        # The network is the machine's, so it gets a free port on loopback.
        arguments = [each for each in container["args"] if not each.startswith("--listen=")]
        words += [*container["command"], *arguments, "--listen=127.0.0.1:0"]
        Process.__init__(self, log, *words)

    def __enter__(self):
        with contextlib.ExitStack() as failing:
            failing.callback(self.kill)
            self.port = int(self.logged(r"listening on 127.0.0.1:(\d+)\n")[1])
            failing.pop_all()
        return self


class Deploying(unittest.TestCase):
    maxDiff = None

    def run(self, result=None):
        # unittest skips its clean-ups when it is interrupted, and a `with` does not.
        with AuditedControlPlane() as self.cluster:
            return super().run(result)

    def test_the_image_schedules_with_the_rights_of_each_manifest(self):
        self.cluster.api("POST", "nodes", host("n1", "a"))
        for group in "x-k8s.io/v1alpha1", "volcano.sh/v1beta1":
            self.cluster.define("PodGroup", "scheduling." + group)
        for step in (
            self.the_image_unpacks,
            self.a_second_scheduler_runs_on_its_pods_account,
            self.it_uses_every_right_that_it_has,
            self.it_is_not_ready_without_the_right_to_its_lease,
            self.a_static_pod_waits_for_kube_scheduler_and_takes_its_place,
        ):
            step()
            print("ok:", step.__name__.replace("_", " "), flush=True)

    def start(self, name, spec, **variables):
        variables |= dict(each.split("=", 1) for each in self.process["env"])
        container = Container(self.cluster.folder / f"{name}.log", self.root, spec, variables)
        self.kube = self.cluster.enter_context(container)

    def until(self, look, what):
        try:
            return self.kube.until(look, what, pause_s=0.1)
        except AssertionError:
            print(self.kube.log())
            raise

    def schedules(self, pod):
        self.cluster.api("POST", PODS, pod)
        self.until_bound(pod["metadata"]["name"])

    def until_bound(self, name):
        self.until(lambda: "nodeName" in self.cluster.api("GET", f"{PODS}/{name}")["spec"], name)

    def the_image_unpacks(self):
        folder = self.cluster.folder
        image = output(ROOT / "tools/image", folder / "image", TOOLS.parent).strip()
        output("umoci", "unpack", "--rootless", "--image", image, folder / "bundle")
        self.root = folder / "bundle/rootfs"
        self.process = json.loads((folder / "bundle/config.json").read_text())["process"]
        self.assertEqual(self.process["args"], ["berth-kube"])
        # The container's user owns nothing in the image, and no link leads a write out of it.
        files = list(self.root.rglob("*"))
        self.assertEqual([f for f in files if f.is_symlink() or not f.stat().st_mode & 0o4], [])

    def project_account(self, spec, name):
        """As a kubelet does: the token is bound to the pod, and the files are behind links."""
        pod = {"metadata": {"name": name}, "spec": spec}
        self.cluster.api("POST", "namespaces/kube-system/pods", pod)
        bound = "--bound-object-kind=Pod", "--bound-object-name=" + name, "-n", "kube-system"
        token = self.cluster.kubectl("create", "token", spec["serviceAccountName"], *bound)
        folder = self.root / ACCOUNT
        (folder / name).mkdir(parents=True)
        (folder / name / "token").write_text(token.strip())
        shutil.copy(self.cluster.ca_file, folder / name / "ca.crt")
        (folder / "..data").symlink_to(name)
        for file in "token", "ca.crt":
            (folder / file).symlink_to("..data/" + file)

    def a_second_scheduler_runs_on_its_pods_account(self):
        self.spec = self.cluster.get("deployment", "berth-scheduler")["spec"]["template"]["spec"]
        self.assertIn("--listen=:8888", self.spec["containers"][0]["args"])
        self.project_account(self.spec, "first")
        where = {"HOST": "127.0.0.1", "PORT": self.cluster.port}
        self.start("a", self.spec, **{"KUBERNETES_SERVICE_" + k: v for k, v in where.items()})
        self.schedules(ours("low", "32"))
        self.kube.wait_until_ready()

    def it_uses_every_right_that_it_has(self):
        self.cluster.kubectl("create", "priorityclass", "high", "--value=1000")
        self.cluster.api("POST", PODS, ours("urgent", "1", priorityClassName="high"))
        # One claim takes a free volume, and the other is to be provisioned.
        storage = [storage_class("local"), storage_class("disk", DRIVER), volume("free", "n1")]
        storage += [claim("static"), claim("dynamic", "disk")]
        for each in storage:
            each["apiVersion"] = "storage.k8s.io/v1" if each["kind"] == "StorageClass" else "v1"
            self.cluster.kubectl("create", "-f", self.cluster.file("new.json", json.dumps(each)))
        free = self.cluster.api("GET", "persistentvolumes/free")
        free["status"] = {"phase": "Available"}
        self.cluster.api("PUT", "persistentvolumes/free/status", free)
        self.cluster.api("POST", PODS, ours("db", "0", volumes=mounts("static", "dynamic")))
        # One resource claim exists, and the other is to be made for an extended resource.
        for each in device_class(), gpus("n1", 2), gpu_claim("train"):
            each["apiVersion"] = "resource.k8s.io/v1"
            self.cluster.kubectl("create", "-f", self.cluster.file("new.json", json.dumps(each)))
        limits = {"limits": {"deviceclass.resource.kubernetes.io/gpu": "1"}}
        main = container() | {"resources": limits}
        self.cluster.api("POST", PODS, claimant("train", containers=[main]))
        granted = {
            ("allow", group, resource, verb)
            for kind in ("clusterrole", "role")
            for rule in self.cluster.get(kind, "berth-scheduler")["rules"]
            for group in rule["apiGroups"]
            for resource in rule["resources"]
            for verb in rule["verbs"]
            if resource != "resourceclaims/binding"  # It is checked, and never called.
        }
        # Kubernetes 1.34 cannot be made to serve these, so they are listed and never watched.
        for resource in "podgroups", "workloads":
            granted.remove(("allow", "scheduling.k8s.io", resource, "watch"))
        with contextlib.suppress(AssertionError):
            self.until(lambda: self.cluster.calls(SECOND) >= granted, "every right to be used")
        self.assertEqual(self.cluster.calls(SECOND), granted)
        self.cluster.api("DELETE", f"{PODS}/low?gracePeriodSeconds=0")
        self.until_bound("urgent")

    def it_is_not_ready_without_the_right_to_its_lease(self):
        self.cluster.kubectl("delete", "rolebinding", "berth-scheduler", "-n", "kube-system")
        self.until(lambda: not self.kube.is_ready(), "it to say so")
        self.assertRegex(self.kube.http("/readyz")[1], "the Lease: .*403.*forbidden")
        self.kube.kill()

    def a_static_pod_waits_for_kube_scheduler_and_takes_its_place(self):
        cluster = self.cluster
        cluster.kubectl("apply", "-f", ROOT / "deploy/default-scheduler.yaml")
        manifest = "-f", ROOT / "deploy/static-pod.yaml", "--dry-run=server", "-o", "json"
        spec = json.loads(cluster.kubectl("create", *manifest))["spec"]
        self.write_kubeconfig(spec["volumes"][1]["hostPath"]["path"])
        theirs = cluster.run("kube-scheduler", kubeconfig=cluster.kubeconfig, secure_port=0)
        eventually(lambda: "acquired lease" in theirs.log(), "kube-scheduler to lead", pause_s=0.1)
        self.start("b", spec)
        self.kube.logged("standing by for")
        self.assertEqual(self.kube.http("/readyz"), (200, "standing by\n"))
        theirs.child.terminate()
        theirs.child.wait()
        self.schedules(ours("plain", schedulerName="default-scheduler"))
        self.assertIn(("allow", "", "pods/binding", "create"), cluster.calls(DEFAULT))
        self.assertEqual({call[0] for call in cluster.calls(DEFAULT)}, {"allow"})

    def write_kubeconfig(self, path):
        """It has every key and certificate in it, as kubeadm writes one."""

        def data(file):
            return base64.b64encode(file.read_bytes()).decode()

        user = {"client-certificate-data": data(self.cluster.certificate)}
        user["client-key-data"] = data(self.cluster.key)
        config = json.loads(self.cluster.write_kubeconfig("user.conf", user).read_text())
        server = {"server": self.cluster.url}
        server["certificate-authority-data"] = data(self.cluster.ca_file)
        config["clusters"][0]["cluster"] = server
        file = self.root / path.lstrip("/")
        file.parent.mkdir()
        file.write_text(json.dumps(config))


if __name__ == "__main__":
    unittest.main()

"""How berth-kube finds the API server, and says who it is."""

import base64
import contextlib
import json
import os
import shutil
import ssl
import subprocess
from datetime import datetime, timedelta, timezone
from pathlib import Path
from unittest import mock

from harness import TIMEOUT_S, TOOLS, Kube, eventually
from mock_api import Handler, MockTest, certificate
from objects import host, ours

V1 = "client.authentication.k8s.io/v1"


def data(path):
    return base64.b64encode(path.read_bytes()).decode()


class AccessTest(MockTest):
    def environment(self, **variables):
        """With no way to any cluster but the mock."""
        kept = {name: value for name, value in os.environ.items() if not name.startswith("KUBE")}
        return kept | {"HOME": str(self.scratch)} | variables

    def config(self, cluster=(), user=None):
        cluster = {
            "server": self.api.url,
            "certificate-authority-data": data(certificate()),
        } | dict(cluster)
        return {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "k", "user": "u"}}],
            "clusters": [{"name": "k", "cluster": cluster}],
            "users": [{"name": "u", "user": user or {"token": self.api.token}}],
        }

    def save(self, config, name="config"):
        path = self.scratch / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(config))
        return path

    def connects(self, *options, **variables):
        options += ("--leader-elect=false",)
        with Kube(self.scratch / "table", *options, env=self.environment(**variables)) as kube:
            kube.wait_until_ready()

    def refusal(self, *options):
        words = [TOOLS / "berth-kube", self.scratch / "table", *options]
        done = subprocess.run(
            words, capture_output=True, text=True, timeout=TIMEOUT_S, env=self.environment()
        )
        self.assertEqual(done.returncode, 2, done.stderr)
        return done.stderr


class Kubeconfig(AccessTest):
    def test_it_is_found_where_kubectl_looks(self):
        whole = self.config()
        self.connects("--kubeconfig", self.save(whole))
        users = self.save({"users": whole["users"]}, "users")
        rest = self.save(self.config(user={"token": "stale"}), "rest")
        self.connects(KUBECONFIG=f"{self.scratch}/none:{users}::{rest}")
        self.save(whole, ".kube/config")
        self.connects()

    def test_options_override_it(self):
        config = self.save(self.config(user={"token": "stale"}) | {"current-context": "gone"})
        self.connects("--kubeconfig", config, "--context", "c", "--token-file", self.token)

    def test_with_a_server_none_is_looked_for(self):
        access = "--server", self.api.url, "--token-file", self.token, "--ca-file", certificate()
        self.connects(*access, KUBECONFIG=str(self.save([])))

    def test_a_client_certificate_is_presented(self):
        own = certificate(owner="client")
        self.api.tls.verify_mode = ssl.CERT_REQUIRED
        self.api.tls.load_verify_locations(own)
        inline = {
            "client-certificate-data": data(own),
            "client-key-data": data(own.with_suffix(".key")),
        }
        self.connects("--kubeconfig", self.save(self.config(user=inline)))
        shutil.copytree(own.parent, self.scratch / "pki")
        beside = {"client-certificate": "pki/server.crt", "client-key": "pki/server.key"}
        self.connects("--kubeconfig", self.save(self.config(user=beside)))

    def test_the_server_may_have_another_name_and_a_path(self):
        named = certificate("DNS:kubernetes.invalid")
        self.api.present(named)
        cluster = {"certificate-authority-data": data(named), "server": self.api.url + "/k8s/c1/"}
        config = self.save(self.config(cluster))
        with Kube(self.scratch / "table", "--kubeconfig", config) as kube:
            kube.logged("not trusted, or is for another name")
        self.connects(
            "--kubeconfig",
            self.save(self.config(cluster | {"tls-server-name": "kubernetes.invalid"})),
        )
        self.assertRegex(self.api.last_path, "^/k8s/c1/apis?/")

    def test_what_it_cannot_use_is_refused_by_name(self):
        own = certificate()
        for config, message in [
            (self.config(user={"auth-provider": {"name": "oidc"}}), "user.auth-provider"),
            (self.config(user={"token": "a\r\nHost: b"}), "expected one word"),
            (self.config(user={"client-certificate": str(own)}), "must have both"),
            (self.config(user={"client-certificate": str(own), "client-key": str(own)}), "PEM key"),
            (self.config({"insecure-skip-tls-verify": True}), "always verifies"),
            (self.config({"proxy-url": self.api.url}), "no proxy"),
            (self.config({"certificate-authority-data": "?!"}), "is not base64"),
            (self.config() | {"users": []}, "no user named"),
            ({}, "no current-context"),
        ]:
            with self.subTest(message):
                self.assertIn(message, self.refusal("--kubeconfig", self.save(config)))
        self.assertIn("--server is required, or --kubeconfig", self.refusal())
        self.assertEqual(self.api.requests, [])


class Plugin(AccessTest):
    """The plugin counts its runs, and prints the file `reply`."""

    def plugin(self, script="", cluster=(), user=(), **fields):
        file = self.scratch / "plugin"
        file.write_text(f"#!/bin/sh\ncd {self.scratch}\necho >>runs\n{script}\ncat reply\n")
        file.chmod(0o700)
        user = {"exec": {"apiVersion": V1, "command": "./plugin"} | fields} | dict(user)
        return "--kubeconfig", self.save(self.config(cluster, user))

    def gives(self, version=V1, **status):
        reply = {"kind": "ExecCredential", "apiVersion": version, "status": status}
        (self.scratch / "next").write_text(json.dumps(reply))
        (self.scratch / "next").rename(self.scratch / "reply")

    def gives_certificate(self, own):
        key = own.with_suffix(".key")
        self.gives(clientCertificateData=own.read_text(), clientKeyData=key.read_text())

    def runs(self):
        return len((self.scratch / "runs").read_text())

    def schedule(self, *options):
        self.api.put(host("n1"))
        self.kube = self.enterContext(Kube(self.scratch / "table", *options))
        self.binds("first")

    def binds(self, name):
        self.api.put(ours(name))
        self.kube.until(lambda: "nodeName" in self.api.stored("pods", name)["spec"], "a Binding")

    def test_one_run_serves_until_the_token_expires(self):
        # By a clock eleven hours behind, this time would have passed if its zone were ignored.
        later = datetime.now(timezone(timedelta(hours=-11))) + timedelta(hours=1)
        self.gives(token=self.api.token, expirationTimestamp=later.isoformat())
        self.schedule(*self.plugin())
        lease = self.api.stored("leases", "berth")
        self.kube.until(lambda: self.api.stored("leases", "berth") != lease, "a renewal")
        self.assertEqual(self.runs(), 1)

    def test_an_expired_token_is_replaced_before_it_is_refused(self):
        self.gives(token=self.api.token, expirationTimestamp="2020-01-01T00:00:00Z")
        self.schedule(*self.plugin())
        self.kube.until(lambda: self.runs() > 1, "another run")
        self.assertNotIn("answered 401", self.kube.log())

    def test_a_token_that_is_refused_is_replaced(self):
        self.gives(V1 + "beta1", token=self.api.token)
        self.schedule(*self.plugin(apiVersion=V1 + "beta1"))
        self.gives(V1 + "beta1", token="second")
        self.api.token = "second"
        self.binds("second")
        self.assertEqual(self.runs(), 2)

    def test_a_new_certificate_is_presented_on_new_connections(self):
        old, new = certificate(owner="old"), certificate(owner="new")
        self.api.tls.verify_mode = ssl.CERT_REQUIRED
        self.api.tls.load_verify_locations(cadata=old.read_text() + new.read_text())
        self.gives_certificate(old)
        self.schedule(*self.plugin())
        self.gives_certificate(new)

        def refuse_old(handler):
            return 401 if "'old'" in str(handler.connection.getpeercert()["subject"]) else None

        self.enterContext(mock.patch.object(Handler, "unauthorised", refuse_old))
        self.binds("second")
        self.assertEqual(self.runs(), 2)

    def test_it_gets_its_arguments_its_variables_and_the_cluster(self):
        self.gives(token=self.api.token)
        script = 'printf "%s\\n" "$@" "$A" "$B" "$KUBERNETES_EXEC_INFO" >seen'
        fields = {"args": ["two words", "$A"], "env": [{"name": "A", "value": "own"}]}
        settings = {"audience": "a", "tries": 3}
        cluster = {"extensions": [{"name": V1[:-2] + "exec", "extension": settings}]}
        cluster |= {"certificate-authority-data": "", "certificate-authority": str(certificate())}
        told = {"server": self.api.url, "certificate-authority-data": data(certificate())}
        for wanted, spec in (False, {}), (True, {"cluster": told | {"config": settings}}):
            options = self.plugin(script, cluster, provideClusterInfo=wanted, **fields)
            self.connects(*options, A="inherited", B="inherited")
            *words, request = (self.scratch / "seen").read_text().splitlines()
            self.assertEqual(words, ["two words", "$A", "own", "inherited"])
            whole = {"kind": "ExecCredential", "apiVersion": V1}
            self.assertEqual(json.loads(request), whole | {"spec": {"interactive": False} | spec})

    def test_a_bare_command_is_looked_for_in_the_path(self):
        self.gives(token=self.api.token)
        self.connects(*self.plugin(command="plugin"), PATH=f"{self.scratch}:{os.environ['PATH']}")

    def test_it_is_not_run_for_a_user_who_has_a_token(self):
        self.connects(*self.plugin(user={"token": self.api.token}))
        self.connects(*self.plugin(), "--token-file", self.token)
        self.assertFalse((self.scratch / "runs").exists())

    def test_one_that_cannot_work_is_refused_at_the_start(self):
        self.gives(token=self.api.token)
        for fields, message in [
            ({"script": "echo log in first >&2; exit 3"}, "(?s)log in first.*ended with status 3"),
            ({"script": "kill -TERM $$"}, "ended by signal 15"),
            ({"script": "yes"}, "over 1 MiB"),
            ({"script": "echo Welcome"}, "not valid JSON"),
            ({"command": "./none", "installHint": "Install it."}, "No such file.*Install it"),
            ({"command": ""}, "exec.command: is missing"),
            ({"apiVersion": V1 + "alpha1"}, "exec.apiVersion: must be"),
            ({"apiVersion": V1 + "beta1"}, "must be the kubeconfig's"),
            ({"interactiveMode": "Always"}, "no terminal"),
        ]:
            with self.subTest(message):
                self.assertRegex(self.refusal(*self.plugin(**fields)), message)
        for status, message in [
            ({}, "must have a token"),
            ({"token": "secret", "clientKeyData": "secret"}, "or both"),
            ({"token": "secret\r\nHost: b"}, "expected one word"),
            ({"clientCertificateData": "secret", "clientKeyData": "secret"}, "PEM certificate"),
            ({"token": "secret", "expirationTimestamp": "tomorrow"}, "RFC 3339"),
        ]:
            with self.subTest(message):
                self.gives(**status)
                said = self.refusal(*self.plugin())
                self.assertIn(message, said)
                self.assertNotIn("secret", said)
        self.assertEqual(self.api.requests, [])

    def test_one_that_hangs_is_killed_with_its_children_and_tried_again(self):
        self.gives(token=self.api.token, expirationTimestamp="2020-01-01T00:00:00Z")
        script = "if [ -e hang ]; then sleep 600 & echo $! >child; rm hang; wait; fi"
        self.schedule(*self.plugin(script), "--timeout", "2")
        (self.scratch / "hang").touch()
        self.kube.logged("the exec plugin .*: it did not end in time")
        child = Path("/proc", (self.scratch / "child").read_text().strip(), "cmdline")

        def is_gone():
            with contextlib.suppress(OSError):
                return not child.read_text()
            return True

        eventually(is_gone, "the plugin's child to end")
        self.binds("second")

    def test_sigterm_does_not_wait_for_one_that_hangs(self):
        self.gives(token=self.api.token, expirationTimestamp="2020-01-01T00:00:00Z")
        script = "if [ -e hang ]; then touch hanging; sleep 600; fi"
        self.schedule(*self.plugin(script), "--timeout", "600")
        (self.scratch / "hang").touch()
        self.kube.until(lambda: self.api.drop() or (self.scratch / "hanging").exists(), "a run")
        self.kube.child.terminate()
        self.assertEqual(self.kube.child.wait(TIMEOUT_S), 0)

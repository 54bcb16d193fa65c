"""How berth-kube finds the API server, and says who it is."""

import base64
import json
import os
import shutil
import ssl
import subprocess

from harness import TIMEOUT_S, TOOLS, Kube
from mock_api import MockTest, certificate


def data(path):
    return base64.b64encode(path.read_bytes()).decode()


class Kubeconfig(MockTest):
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
        with Kube(self.scratch / "table", *options, env=self.environment(**variables)) as kube:
            kube.wait_until_ready()

    def refusal(self, *options):
        words = [TOOLS / "berth-kube", self.scratch / "table", *options]
        done = subprocess.run(
            words, capture_output=True, text=True, timeout=TIMEOUT_S, env=self.environment()
        )
        self.assertEqual(done.returncode, 2, done.stderr)
        return done.stderr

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
        self.assertRegex(self.api.last_path, "^/k8s/c1/api/v1/")

    def test_what_it_cannot_use_is_refused_by_name(self):
        own = certificate()
        for config, message in [
            (
                self.config(user={"exec": {"command": "aws"}}),
                "user.exec: berth-kube takes only a token",
            ),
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

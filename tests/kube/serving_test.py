import contextlib
import http.client
import socket
import subprocess

from harness import TIMEOUT_S, TOOLS, Process
from mock_api import MockTest
from objects import node, pod


class Requests(MockTest):
    def test_only_probes_and_metrics_are_served(self):
        self.start()
        for path, body in ("/bind", "{}"), ("/filter", None), ("/healthz", "{}"):
            self.assertEqual(self.kube.http(path, body)[0], 404)
        address = "127.0.0.1", self.kube.port
        with contextlib.closing(http.client.HTTPConnection(*address)) as connection:
            connection.request("HEAD", "/healthz")
            self.assertEqual(connection.getresponse().status, 200)

    def test_a_client_that_stalls_holds_up_neither_probes_nor_the_end(self):
        self.start()
        with socket.create_connection(("127.0.0.1", self.kube.port)) as stalled:
            stalled.sendall(b"GET /hea")
            self.assertEqual(self.kube.http("/healthz"), (200, "ok\n"))
            self.kube.child.terminate()
            self.assertEqual(self.kube.child.wait(TIMEOUT_S), 0)

    def test_metrics_count_the_table(self):
        self.api.put(node("n1"), node("n2"), pod("p", "n1"))
        self.start()
        metrics = self.kube.metrics()
        self.assertEqual([metrics[name] for name in ("ready", "nodes", "allocations")], [1, 2, 1])


class Readiness(MockTest):
    def schedule(self, *options, **more):
        return self.start("--timeout", "2", *options, alone=False, **more)

    def expect_denied(self):
        denied = 503, "the Lease: the API server answered 403: mock says 403\n"
        self.expect(lambda: self.kube.http("/readyz"), denied)

    def test_a_scheduler_elects_unless_it_is_told_not_to(self):
        self.schedule("--leader-elect=false", "--scheduler-name=alone", table="alone")
        self.schedule(table="second")
        self.schedule("--scheduler-name=default-scheduler", table="default")
        self.assertEqual(set(self.api.objects["leases"]), {"berth", "kube-scheduler"})

    def test_it_is_not_ready_while_the_lease_may_not_be_read(self):
        lease = {"holderIdentity": "another", "leaseDurationSeconds": 3600}
        self.api.put({"kind": "Lease", "metadata": {"name": "berth"}, "spec": lease})
        self.api.before_get = lambda resource, query: resource == "berth" and 403
        self.assertFalse(self.schedule(ready=False).is_ready())
        self.expect_denied()
        self.api.before_get = lambda resource, query: None
        self.expect(lambda: self.kube.http("/readyz"), (200, "standing by\n"))

    def test_it_is_not_ready_while_the_lease_may_not_be_taken_or_renewed(self):
        self.api.before_write = lambda method, path: 403
        self.schedule(ready=False)
        self.expect_denied()
        self.api.before_write = lambda method, path: None
        self.expect(lambda: self.kube.http("/readyz"), (200, "ok\n"))
        self.api.before_write = lambda method, path: 403
        self.expect_denied()
        self.assertEqual(self.kube.http("/healthz")[0], 200)


class CommandLine(MockTest):
    def refusal(self, *options):
        words = [TOOLS / "berth-kube", self.scratch / "other", *options]
        done = subprocess.run(words, capture_output=True, text=True, timeout=TIMEOUT_S)
        self.assertEqual(done.returncode, 2, done.stderr)
        return done.stderr

    def test_what_could_never_work_is_refused_before_a_table_is_made(self):
        server = "--server", self.api.url
        self.token.write_text("two words\n")
        for options, message in [
            ((*server, "--overdue", "10"), "is not like 90s"),
            ((*server, "--scheduler-name", "a/b"), "is not a Kubernetes name"),
            (("--server", "127.0.0.1:1"), "must start with https://"),
            (("--server", "http://api.invalid"), "needs https://"),
            (("--server", self.api.url + "/prefix"), "is not HOST:PORT"),
            ((*server, "--listen", "127.0.0.1:65536"), "is not HOST:PORT"),
            ((*server, "--token-file", self.scratch / "none"), "No such file"),
            ((*server, "--token-file", self.token), "expected one word"),
            ((*server, "--ca-file", self.token), "cannot read a PEM certificate"),
            ((*server, "--level", "zone"), "is not NAME=LABEL"),
            ((*server, "--timeout", "0"), "--timeout"),
        ]:
            with self.subTest(message):
                self.assertIn(message, self.refusal(*options))
        self.assertFalse((self.scratch / "other").exists())

    def test_a_port_alone_is_listened_on_by_ipv4_and_ipv6(self):
        try:
            socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        except OSError:
            self.skipTest("the machine has no IPv6")
        words = TOOLS / "berth-kube", self.scratch / "table", "--server", self.api.url
        with Process(self.scratch / "log", *words, "--listen=:0") as kube:
            port = int(kube.logged(r"listening on .*:(\d+)\n")[1])
            for host in "127.0.0.1", "::1":
                with contextlib.closing(http.client.HTTPConnection(host, port)) as connection:
                    connection.request("GET", "/healthz")
                    self.assertEqual(connection.getresponse().status, 200)

    def test_a_port_is_not_shared(self):
        self.start()
        message = self.refusal("--server", self.api.url, "--listen", f"127.0.0.1:{self.kube.port}")
        self.assertIn("Address already in use", message)

    def test_sigterm_ends_it_cleanly_while_it_watches(self):
        self.start()
        self.settle()
        self.kube.child.terminate()
        self.assertEqual(self.kube.child.wait(timeout=30), 0)

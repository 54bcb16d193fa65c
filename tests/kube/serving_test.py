import contextlib
import gzip
import http.client
import json
import select
import socket
import subprocess

from harness import TIMEOUT_S, TOOLS, Process
from mock_api import MockTest
from objects import node, pod

OFFER = json.dumps({"Pod": pod("p"), "NodeNames": ["n1"]})


class Requests(MockTest):
    def connect(self):
        return self.enterContext(socket.create_connection(("127.0.0.1", self.kube.port), TIMEOUT_S))

    def sends_until_cut_off(self, opening, piece, pause_s):
        """How many bytes went."""
        connection, sent = self.connect(), 0
        connection.sendall(opening)
        with contextlib.suppress(ConnectionError):
            while not select.select([connection], [], [], pause_s)[0]:
                connection.sendall(piece)
                sent += len(piece)
                self.assertLess(sent, 64 << 20 if pause_s == 0 else TIMEOUT_S / pause_s)
        return sent

    def test_a_malformed_request_gets_a_400_that_says_why(self):
        self.start()
        binding = {"PodName": "p", "PodNamespace": "default", "PodUID": "1", "Node": "n1"}
        cases = [
            ("filter", b"", "not valid JSON"),
            ("filter", OFFER[:-1].encode(), "not valid JSON"),
            ("filter", b"[" * 100_000 + b"]" * 100_000, "not valid JSON"),
            ("filter", b'{"Pod": "\xff"}', "not valid JSON"),
            ("filter", [], "must be an object"),
            ("filter", {"NodeNames": []}, "'Pod' is missing"),
            ("filter", {"Pod": pod("p")}, "neither NodeNames nor Nodes"),
            ("filter", {"Pod": pod("p"), "NodeNames": [1]}, "'NodeNames' must be a string"),
            ("filter", {"Pod": pod("p", tags=1), "NodeNames": []}, "'berth/tags' must be a string"),
            ("prioritize", {"Pod": {}, "NodeNames": []}, "'name' is missing"),
            ("prioritize", {"Pod": pod("p"), "Nodes": {"items": 3}}, "'items' must be a list"),
            ("bind", binding | {"Node": None}, "'Node' is missing"),
            ("bind", binding | {"PodName": "a/b"}, "not a Kubernetes name"),
            ("bind", binding | {"PodNamespace": ".."}, "not a Kubernetes name"),
        ]
        for verb, body, message in cases:
            with self.subTest(message):
                data = body if isinstance(body, bytes) else json.dumps(body)
                status, text = self.kube.http("/" + verb, data)
                self.assertEqual(status, 400)
                self.assertIn(message, text)
        self.assertEqual(self.kube.metrics()["bad_requests_total"], len(cases))
        self.assertEqual(self.kube.http("/evict", OFFER)[0], 404)
        self.assertEqual(self.api.bindings, [])

    def test_a_request_is_limited_in_size_however_it_is_sent(self):
        self.start("--max-request-mib", "1")
        self.assertEqual(self.kube.http("/filter", OFFER.ljust(1 << 20))[0], 200)
        self.assertEqual(self.kube.http("/filter", OFFER.ljust((1 << 20) + 1))[0], 413)
        packed = gzip.compress(OFFER.ljust(2 << 20).encode())
        self.assertEqual(self.kube.http("/filter", packed, {"Content-Encoding": "gzip"})[0], 400)
        post = b"POST /filter HTTP/1.1\r\n"
        chunk = b"1000\r\n" + b" " * 0x1000 + b"\r\n"
        self.sends_until_cut_off(post + b"Transfer-Encoding: chunked\r\n\r\n", chunk, 0)
        self.sends_until_cut_off(post, b"Padding: " + b"x" * 4000 + b"\r\n", 0)
        self.assertEqual(self.kube.http("/filter", OFFER)[0], 200)

    def test_a_request_is_limited_in_time_even_if_it_trickles(self):
        self.start("--timeout", "0.3", ready=False)
        self.sends_until_cut_off(b"POST /filter HTTP/1.1\r\nPadding: ", b"x", 0.05)
        self.assertEqual(self.connect().recv(1), b"")

    def test_one_connection_serves_many_calls_uncompressed(self):
        self.start()
        connection = http.client.HTTPConnection("127.0.0.1", self.kube.port, timeout=TIMEOUT_S)
        self.addCleanup(connection.close)
        for _ in range(20):
            connection.request("POST", "/filter", OFFER, {"Accept-Encoding": "gzip"})
            reply = connection.getresponse()
            self.assertEqual((json.load(reply)["NodeNames"], reply.will_close), (["n1"], False))

    def test_metrics_count_the_table_and_the_calls(self):
        self.api.put(node("n1"), node("n2"), pod("p", "n1"))
        self.start()
        self.kube.http("/filter", OFFER)
        metrics = self.kube.metrics()
        self.assertEqual([metrics[name] for name in ("ready", "nodes", "allocations")], [1, 2, 1])
        self.assertEqual(metrics['request_seconds_bucket{verb="filter",le="+Inf"}'], 1)
        self.assertEqual(metrics['request_seconds_count{verb="bind"}'], 0)


class Readiness(MockTest):
    def schedule(self, *options, name="berth", **more):
        return self.start("--scheduler-name", name, "--timeout", "2", *options, **more)

    def expect_denied(self):
        denied = 503, "the Lease: the API server answered 403: mock says 403\n"
        self.expect(lambda: self.kube.http("/readyz"), denied)

    def test_a_scheduler_elects_unless_it_is_told_not_to(self):
        self.schedule("--leader-elect=false", name="alone", table="alone")
        self.schedule(table="second")
        self.schedule(name="default-scheduler", table="default")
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
            ((*server, "--leader-elect"), "requires --scheduler-name"),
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
        with Process(self.scratch / "log", *words, "--scheduler-name=a", "--listen=:0") as kube:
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

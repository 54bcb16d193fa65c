"""What the HTTP libraries would get wrong if they were left to themselves."""

import contextlib
import http.client
import os
import select
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

from harness import TIMEOUT_S, Kube
from mock_api import MockTest, certificate
from objects import node, zk

MOST_CONNECTIONS = 128


class TransportTest(MockTest):
    def connect(self):
        connection = http.client.HTTPConnection("127.0.0.1", self.kube.port, timeout=TIMEOUT_S)
        self.addCleanup(connection.close)
        connection.connect()
        connection.auto_open = False
        return connection

    def health(self, connection, method="GET"):
        connection.request(method, "/healthz")
        reply = connection.getresponse()
        reply.read()
        return reply.status

    def start_with_pods(self, *names):
        self.pods = {name: zk(name) for name in names}
        self.api.put(node("n1", "r1"), *self.pods.values())
        self.start()

    def bind(self, name):
        uid = self.pods[name]["metadata"]["uid"]
        reply = self.kube.call("bind", PodName=name, PodNamespace="default", PodUID=uid, Node="n1")
        return reply["Error"]


class Server(TransportTest):
    def test_a_kept_connection_may_idle_past_the_timeout_but_not_trickle(self):
        self.start("--timeout", "0.5", ready=False)
        connection = self.connect()
        self.assertEqual(self.health(connection), 200)
        time.sleep(1)
        self.assertEqual(self.health(connection), 200)
        deadline = time.monotonic() + TIMEOUT_S
        with contextlib.suppress(ConnectionError):
            connection.sock.sendall(b"GET /")
            while not select.select([connection.sock], [], [], 0.05)[0]:
                connection.sock.sendall(b"x")
                self.assertLess(time.monotonic(), deadline)

    def test_headers_may_take_64_kib(self):
        self.start()
        headers = {f"Padding-{number}": "x" * 4000 for number in range(17)}
        self.assertNotEqual(self.kube.http("/healthz", headers=headers)[0], 200)
        headers.popitem()
        self.assertEqual(self.kube.http("/healthz", headers=headers)[0], 200)

    def test_a_body_that_is_declared_too_large_is_refused_unread(self):
        self.start()
        self.assertEqual(self.kube.http("/filter", b"", {"Content-Length": str(1 << 30)})[0], 413)

    def test_head_is_answered_as_get_is(self):
        self.start()
        self.assertEqual(self.health(self.connect(), "HEAD"), 200)

    def test_a_connection_past_the_limit_waits_for_its_turn(self):
        self.start()
        served = [self.connect() for _ in range(MOST_CONNECTIONS)]
        self.assertEqual({self.health(connection) for connection in served}, {200})
        late = self.connect()
        late.request("GET", "/healthz")
        self.assertFalse(select.select([late.sock], [], [], 0.3)[0])
        served[0].close()
        self.assertEqual(late.getresponse().status, 200)

    def test_sigterm_closes_idle_connections_and_lets_a_call_finish(self):
        self.start_with_pods("one")
        idle = self.connect()
        self.health(idle)
        posted, released = threading.Event(), threading.Event()

        def hold():
            posted.set()
            released.wait(TIMEOUT_S)

        self.api.before_binding = hold
        with ThreadPoolExecutor() as pool:
            error = pool.submit(self.bind, "one")
            self.assertTrue(posted.wait(TIMEOUT_S))
            self.kube.child.terminate()
            self.assertEqual(idle.sock.recv(1), b"")
            released.set()
            self.assertEqual(error.result(), "")
        self.assertEqual(self.kube.child.wait(TIMEOUT_S), 0)


class Client(TransportTest):
    def test_a_binding_is_not_sent_again_when_a_kept_connection_dies(self):
        self.start_with_pods("one", "two")
        self.settle()  # or a watch may take the connection
        self.assertEqual(self.bind("one"), "")
        self.api.answers_bindings = False
        self.assertIn("broke", self.bind("two"))
        self.assertEqual(len(self.api.bindings), 2)

    def test_proxy_variables_are_ignored(self):
        proxy = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        with mock.patch.dict(os.environ, https_proxy=url, all_proxy=url, no_proxy="", NO_PROXY=""):
            self.start()
        self.assertFalse(select.select([proxy], [], [], 0)[0])

    def test_the_systems_authorities_count_only_without_a_ca_file(self):
        self.enterContext(mock.patch.dict(os.environ, SSL_CERT_FILE=str(certificate())))
        access = "--server", self.api.url, "--token-file", self.token
        with Kube(self.scratch / "table", *access) as trusting:
            trusting.wait_until_ready()
        self.start(ready=False, trusting=certificate(owner="stranger"))
        self.kube.logged("certificate is not trusted")

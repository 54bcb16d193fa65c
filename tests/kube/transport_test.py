"""What the HTTP libraries would get wrong if they were left to themselves."""

import os
import select
import socket
from unittest import mock

from harness import Kube
from mock_api import MockTest, certificate
from objects import host, ours


class Client(MockTest):
    def test_a_binding_is_not_sent_again_when_a_kept_connection_dies(self):
        self.api.put(host("n1"), ours("one"))
        self.start()
        self.kube.until(lambda: self.api.events, "the first pod's Event")
        self.api.answers_bindings = False
        self.api.put(ours("two"))
        self.expect(lambda: self.kube.metrics()['binds_total{result="in_doubt"}'], 1)
        self.expect(lambda: self.kube.metrics()["leases"], 0)
        self.assertEqual(len(self.api.bindings), 2)

    def test_proxy_variables_are_ignored(self):
        proxy = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        with mock.patch.dict(os.environ, https_proxy=url, all_proxy=url, no_proxy="", NO_PROXY=""):
            self.start()
        self.assertFalse(select.select([proxy], [], [], 0)[0])

    def test_the_systems_authorities_count_only_without_a_ca_file(self):
        self.enterContext(mock.patch.dict(os.environ, SSL_CERT_FILE=str(certificate())))
        access = "--server", self.api.url, "--token-file", self.token, "--leader-elect=false"
        with Kube(self.scratch / "table", *access) as trusting:
            trusting.wait_until_ready()
        self.start(ready=False, trusting=certificate(owner="stranger"))
        self.kube.logged("certificate is not trusted")

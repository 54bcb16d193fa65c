import threading
import time

from harness import TIMEOUT_S
from mock_api import MockTest, certificate
from objects import RACK, ZONE, container, node, pod, zk


def requests(allocation):
    """Without what the mirror adds."""
    own = allocation["resources"].items()
    return {name: amount for name, amount in own if name != "pods" and "berth/" not in name}


class Objects(MockTest):
    def test_every_page_of_both_lists_is_mirrored(self):
        self.api.put(*(node(f"n{i}", f"r{i % 2}") for i in range(7)))
        self.api.put(*(pod(f"p{i}", on=f"n{i}") for i in range(4)), pod("unbound"))
        self.start()
        self.assertEqual(self.kube.nodes(), [f"n{i}" for i in range(7)])
        self.assertEqual(sorted(self.kube.pods()), ["p0", "p1", "p2", "p3"])
        self.assertEqual(sum("continue" in query for _, query in self.api.requests), 3)

    def test_a_pod_gives_its_namespace_tags_and_requests(self):
        spec = {"containers": [container(cpu="1500m", memory="1Gi"), container(cpu="500m")]}
        self.api.put(node("n1"), pod("p", "n1", "shop", spec, tags=" web, cache,\r\nweb,\n"))
        self.start()
        found = self.kube.pods()["p"]
        self.assertEqual((found["app"], found["tags"]), ("shop", ["cache", "web"]))
        self.assertEqual(requests(found), {"cpu": 2, "memory": 1 << 30})

    def test_requests_add_up_as_in_kube_scheduler(self):
        sidecar = container(cpu="1") | {"restartPolicy": "Always"}
        cpus = {
            "4": {"initContainers": [container(cpu="4"), sidecar]},
            "5": {"initContainers": [sidecar, container(cpu="4")]},
            "3": {"initContainers": [sidecar]},
            "2.1": {"overhead": {"cpu": "100m"}},
            "8": {"resources": {"requests": {"cpu": "8"}}},
        }
        main = {"containers": [container(cpu="2", memory="0")]}
        self.api.put(node("n1"), *(pod(cpu, "n1", spec=main | spec) for cpu, spec in cpus.items()))
        self.start()
        found = {name: requests(each) for name, each in self.kube.pods().items()}
        self.assertEqual(found, {cpu: {"cpu": float(cpu)} for cpu in cpus})

    def test_a_cordon_and_a_taint_count(self):
        taint = {"key": "gpu", "effect": "NoSchedule"}
        self.api.put(node("cordoned", unschedulable=True), node("tainted", taints=[taint]))
        self.start()
        self.assertEqual(self.kube.nodes(), [])
        self.assertEqual(self.kube.nodes(tolerations=[{"operator": "Exists"}]), ["tainted"])

    def test_zone_is_a_scope_unless_other_levels_are_given(self):
        self.api.put(node("n1", labels={ZONE: "a", "row": "1"}), pod("p", "n1", tags="db"))
        self.api.put(node("n2", labels={ZONE: "a", "row": "2"}))
        self.start()
        self.assertEqual(self.kube.nodes(expression="in,zone,db"), ["n1", "n2"])
        self.kube.kill()
        self.kube.table.unlink()
        self.start("--level", "zone=row", "--rack-label", "row")
        self.assertEqual(self.kube.nodes(expression="notin,zone,db:notin,rack,db"), ["n2"])

    def test_finished_and_deleted_pods_are_released_but_not_terminating_ones(self):
        pods = {name: pod(name, "n1") for name in ("Succeeded", "Failed", "deleted", "ending")}
        self.api.put(node("n1"), *pods.values())
        self.start()
        pods["ending"]["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
        self.api.put(pods["ending"])
        self.api.put(*(pods[end] | {"status": {"phase": end}} for end in ("Succeeded", "Failed")))
        self.api.delete(pods["deleted"])
        self.expect_pods("ending")

    def test_changed_tags_and_racks_are_followed(self):
        first, second, tagged = node("n1", "r1"), node("n2", "r1"), pod("p", "n1", tags="old")
        self.api.put(first, second, tagged)
        self.start()
        tagged["metadata"]["annotations"]["berth/tags"] = "new"
        self.api.put(tagged)
        self.expect(lambda: self.kube.nodes(expression="in,rack,new:notin,rack,old"), ["n1", "n2"])
        del second["metadata"]["labels"][RACK]
        self.api.put(second)
        self.expect(lambda: self.kube.nodes(expression="in,rack,new"), ["n1"])

    def test_a_pod_is_counted_whenever_its_node_exists(self):
        self.start()
        self.api.put(pod("early", "n1"))
        self.settle()
        for _ in range(2):
            self.api.put(node("n1"))
            self.expect_pods("early")
            self.api.delete(node("n1"))
            self.expect_pods()

    def test_a_bound_pod_is_counted_whatever_is_wrong_with_it(self):
        huge = {"containers": [container(cpu="1", memory="8Ei")]}
        self.api.put(node("n1"), pod("constraint", "n1", tags="a", constraint="in,"))
        self.api.put(pod("tags", "n1", tags="a b\x1b"), pod("huge", "n1", spec=huge, tags="c"))
        self.start()
        found = {name: (each["tags"], requests(each)) for name, each in self.kube.pods().items()}
        self.assertEqual(
            found, {"constraint": (["a"], {}), "tags": ([], {}), "huge": (["c"], {"cpu": 1})}
        )
        self.assertIn("is counted without its tags", self.kube.log())
        self.assertNotIn("\x1b", self.kube.log())

    def test_a_node_that_the_table_refuses_disturbs_no_other(self):
        self.api.put(node("bad", labels={"k": "v" * 300}), node("good"))
        self.start()
        self.assertEqual(self.kube.nodes(), ["good"])
        self.assertIn("cannot mirror node bad", self.kube.log())

    def test_a_restart_drops_what_is_stale_and_keeps_what_is_another_schedulers(self):
        self.api.put(node("n1"), node("n2"), zk("kept", on="n1"), zk("gone", on="n1"))
        self.api.put(zk("reborn", on="n1"))
        self.start()
        self.kube.op("allocate", id="spark-1", app="spark", node="n1")
        self.kube.kill()
        for thing in node("n2"), zk("gone"), zk("reborn"):
            self.api.delete(thing)
        self.api.put(zk("reborn"), zk("new", on="n1"))
        self.start()
        self.assertEqual(self.kube.nodes(), ["n1"])
        self.assertEqual(sorted(self.kube.pods()), ["kept", "new"])
        self.assertEqual(len(self.kube.op("list", app="spark")["allocations"]), 1)
        self.kube.berth("check")

    def test_a_restart_with_nothing_new_changes_nothing(self):
        self.api.put(node("n1", "r1"), zk("zk", on="n1"), pod("plain", "n1"))
        self.start()
        before = self.kube.op("list")
        self.kube.kill()
        self.start()
        self.assertEqual(self.kube.op("list"), before)


class Connections(MockTest):
    def setUp(self):
        super().setUp()
        self.api.put(node("n1"), pod("old", "n1"))

    def lists(self):
        return self.kube.metrics()['lists_total{resource="pods"}']

    def replace_the_pod(self):
        self.api.delete(pod("old"))
        self.api.put(pod("new", "n1"))

    def test_a_dropped_watch_resumes_from_the_last_bookmark(self):
        self.start()
        self.api.announce("BOOKMARK", "pods", {"metadata": {}})
        bookmark = str(self.api.version)
        self.settle()
        self.api.drop()
        self.replace_the_pod()
        self.expect_pods("new")
        self.assertEqual(self.api.watches("pods")[1:], [bookmark])
        self.assertEqual(self.lists(), 1)

    def test_410_as_an_event_leads_to_a_new_list(self):
        self.start()
        with self.api.unseen():
            self.replace_the_pod()
        self.expect_pods("new")
        self.assertIn("410: too old resource version", self.kube.log())

    def test_410_as_a_status_leads_to_a_new_list(self):
        self.start()
        with self.api.unseen():
            self.replace_the_pod()
            stale = self.api.version
            self.api.before_get = lambda _, q: int(q.get("resourceVersion", stale)) < stale and 410
        self.expect_pods("new")
        self.assertIn("answered 410", self.kube.log())

    def test_410_between_pages_starts_the_list_again(self):
        self.api.put(*(pod(f"p{i}", "n1") for i in range(4)))
        refusals = [410]
        self.api.before_get = lambda _, query: "continue" in query and refusals and refusals.pop()
        self.start()
        self.assertEqual((len(self.kube.pods()), refusals), (5, []))

    def test_a_garbled_or_endless_event_leads_to_a_new_list(self):
        self.start()
        self.api.send("pods", b'{"type": "ADDED", "object": {"metadata"\n')
        self.expect(self.lists, 2)
        self.api.send("pods", b" " * (17 << 20))
        self.expect(self.lists, 3)
        self.assertRegex(self.kube.log(), "(?s)not valid JSON.*sent over 16 MiB")

    def test_an_outage_ends_readiness_and_retries_back_off(self):
        self.start()
        self.settle()
        times = []

        def refuse(resource, _):
            if resource == "pods" and len(times) < 3:
                times.append((time.monotonic(), self.kube.is_ready()))
                return 503

        self.api.before_get = refuse
        self.api.drop()
        self.replace_the_pod()
        self.expect_pods("new")
        self.kube.wait_until_ready()
        self.assertGreaterEqual(times[2][0] - times[1][0], 0.1)
        self.assertEqual([ready for _, ready in times[1:]], [False] * 2)

    def test_a_rotated_token_is_picked_up(self):
        self.start()
        self.api.token = "second"
        self.api.drop()
        self.kube.logged("answered 401")
        self.token.write_bytes(b"\xef\xbb\xbfsecond \r\n")
        self.replace_the_pod()
        self.expect_pods("new")

    def refuses_the_server(self, trusting):
        self.start(ready=False, trusting=trusting)
        self.kube.logged("certificate is not trusted")
        self.assertFalse(self.kube.is_ready())
        self.assertEqual(self.api.requests, [])

    def test_a_certificate_from_another_authority_is_refused(self):
        self.refuses_the_server(trusting=certificate(owner="stranger"))

    def test_a_certificate_for_another_name_is_refused(self):
        other = certificate("DNS:other.invalid")
        self.api.present(other)
        self.refuses_the_server(trusting=other)


class Oddities(MockTest):
    def test_nodes_without_a_rack_draw_one_warning(self):
        self.api.put(node("n0", "r1"), node("n1"), node("n2"))
        self.start()
        self.assertEqual(self.kube.log().count("has no label " + RACK), 1)

    def test_an_amount_that_is_too_large_does_not_cost_the_node(self):
        vast = node("n1")
        vast["status"]["allocatable"]["ephemeral-storage"] = "100Pi"
        self.api.put(vast)
        self.start()
        self.assertEqual(self.kube.nodes(resources={"ephemeral-storage": "7Pi"}), ["n1"])

    def test_a_list_that_is_turned_away_waits_as_long_as_it_is_told(self):
        times = []

        def refuse_the_first(resource, query):
            if resource == "pods":
                times.append(time.monotonic())
                return len(times) == 1 and 429

        self.api.before_get, self.api.retry_after = refuse_the_first, 1
        self.start()
        self.assertGreaterEqual(times[1] - times[0], 1)

    def test_a_watch_that_falls_silent_ends_readiness(self):
        self.api.ends_watches = False
        self.start("--timeout", "1.5")
        self.settle()
        hang = threading.Event()
        self.addCleanup(hang.set)
        self.api.before_get = lambda *_: hang.wait(TIMEOUT_S) and None
        self.kube.until(lambda: not self.kube.is_ready(), "unreadiness", timeout_s=30)
        hang.set()
        self.kube.wait_until_ready()

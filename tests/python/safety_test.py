"""Nothing may crash the interpreter, or keep it from hearing Ctrl-C."""

import contextlib
import gc
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import berth
from site_test_case import SiteTest


@contextlib.contextmanager
def interrupted(handler=signal.default_int_handler):
    previous = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


class Lifetimes(SiteTest):
    def test_results_and_requests_outlive_all_that_made_them(self):
        nodes, view = self.scheduler.query(self.small), self.scheduler.view(self.small).nodes
        container = self.scheduler.place(self.small, node="n1").allocations[0]
        del self.scheduler, self.producer, self.table
        gc.collect()
        self.assertEqual((len(nodes.names()), len(list(view)), container.node), (4, 4, "n1"))
        other = berth.Table.create(self.scratch / "other")
        berth.Producer(other).put_node("far", capacity={"cpu": 1})
        self.assertEqual(list(berth.Scheduler(other).query(self.small)), ["far"])

    def test_objects_that_were_never_initialised_are_refused(self):
        def blank(kind):
            return kind.__new__(kind)

        for use in (
            lambda: blank(berth.Scheduler).query(self.small),
            lambda: self.scheduler.query(blank(berth.Request)),
            lambda: self.scheduler.query_many([None]),
            lambda: berth.Scheduler.query(None, self.small),
            lambda: blank(berth.Producer).release("x"),
            lambda: blank(berth.Outcome).allocations,
            lambda: blank(berth.View).free,
            lambda: len(blank(berth.NodeSet)),
            lambda: repr(blank(berth.Allocation)),
            lambda: self.scheduler.place(self.small, 1 << 62),
        ):
            self.assertRaises((TypeError, RuntimeError, berth.Error), use)


class Threads(SiteTest):
    def test_threads_share_a_scheduler_and_its_requests(self):
        def work(number):
            for turn in range(300):
                self.producer.put_constraint(f"at-most,node,t,{9 + turn}", app="a")
                self.assertGreater(len(self.scheduler.query(self.small)), 0)
                self.assertGreater(len(self.scheduler.view(self.small).free["cpu"]), 0)
                outcome = self.scheduler.place(self.small, ids=[str(number)])
                self.assertTrue(self.producer.release(outcome.allocations[0].id))

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
        self.assertEqual((self.ids(), self.table.check()), ([], []))

    def test_a_wait_and_a_blocked_write_let_other_threads_run(self):
        with ThreadPoolExecutor(2) as pool:
            waited = pool.submit(self.table.wait, 4, 60)
            with self.table.batch():
                written = pool.submit(self.producer.put_node, "late")
                time.sleep(0.1)
                self.producer.put_node("early")
                self.assertFalse(written.done() or waited.done())
            self.assertEqual(written.result(), 6)
            self.assertGreater(waited.result(), 4)

    def test_a_batch_ends_only_in_its_own_thread_and_in_turn(self):
        outer, inner = self.table.batch().__enter__(), self.table.batch().__enter__()
        self.producer.put_node("n9")
        with ThreadPoolExecutor(1) as pool, self.raises("invalid_argument", "not open"):
            pool.submit(inner.__exit__, None).result()
        with self.raises("invalid_argument", "neither is kept"):
            outer.__exit__(None)
        thread = threading.Thread(target=lambda: self.table.batch().__enter__())
        thread.start()
        thread.join()
        self.assertEqual(self.producer.put_node("n8"), 5)

    def test_a_child_leaves_its_parents_batch_alone(self):
        with self.table.batch():
            self.producer.put_node("n9")
            if (child := os.fork()) == 0:
                try:
                    self.producer.remove_node("n9")
                except berth.Error as error:
                    os._exit("forked inside a batch" in str(error) and 7)
                os._exit(0)
            self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), 7)
        self.assertEqual(len(self.table.nodes()), 5)

    def test_the_interpreter_exits_beside_daemon_threads_and_an_open_batch(self):
        program = """if True:
            import berth, sys, threading, time
            table = berth.Table.open(sys.argv[1])
            def look():
                while True:
                    table.allocations()
            for target in look, lambda: table.wait(99):
                threading.Thread(target=target, daemon=True).start()
            table.batch().__enter__()
            berth.Producer(table).put_node("n9")
            time.sleep(0.1)
        """
        subprocess.run([sys.executable, "-c", program, self.path], check=True, timeout=60)
        self.assertEqual(self.producer.put_node("n8"), 5)


class Signals(SiteTest):
    def test_waits_are_interrupted(self):
        for wait in lambda: self.table.wait(4), lambda: berth.Feed(self.table).next(None):
            with self.assertRaises(KeyboardInterrupt), interrupted():
                wait()

    def test_a_wait_for_the_writer_lock_is_interrupted(self):
        patient = berth.Producer(berth.Table.open(self.path, lock_timeout_ms=3_600_000))
        with self.table.batch(), self.assertRaises(KeyboardInterrupt), interrupted():
            patient.put_node("n9")
        self.assertEqual(patient.put_node("n9"), 5)

    def test_a_long_search_is_interrupted_and_the_scheduler_goes_on(self):
        # No two of these nodes are alike, and even sizes can never fill their odd ones.
        rooms = [1001 + 2 * number for number in range(24)]
        for room in rooms:
            self.producer.put_node(f"m{room}", capacity={"disk": room})
        sizes = [200 + 2 * number for number in range(82)]
        sizes.append(sum(rooms) - sum(sizes) - 2)
        stubborn = berth.Scheduler(self.table, backtrack_budget=2**32 - 1)
        members = [berth.Member(stubborn.prepare(resources={"disk": size})) for size in sizes[:-1]]
        members.append(berth.Member(stubborn.prepare(resources={"disk": 2}), sizes[-1] // 2))
        with self.assertRaises(KeyboardInterrupt), interrupted():
            stubborn.place_gang(members)
        self.assertTrue(stubborn.place_gang(members[:3]))
        self.assertEqual((len(self.ids()), self.table.check()), (3, []))

    def test_a_handler_cannot_call_into_the_call_that_it_interrupts(self):
        with self.raises("invalid_argument", "interrupted"):
            with interrupted(lambda *_: self.scheduler.query(self.small)):
                self.table.wait(4)

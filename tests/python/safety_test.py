"""Nothing may crash the interpreter, or keep it from hearing Ctrl-C."""

import contextlib
import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import berth
from site_test_case import SiteTest


@contextlib.contextmanager
def interrupted(handler=signal.default_int_handler, seconds=0.1):
    previous = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


class Lifetimes(SiteTest):
    def test_an_empty_view_has_empty_arrays(self):
        view = self.scheduler.view(self.scheduler.prepare(resources={"cpu": 9}), [("rack", "t")])
        columns = view.free["cpu"], view.capacity["cpu"], view.counts[0]
        self.assertEqual([(each.shape, each.dtype.kind) for each in columns],
                         [((0,), "f"), ((0,), "f"), ((0,), "i")])

    def test_names_are_those_of_a_batch_that_was_undone(self):
        with self.table.batch(dry_run=True):
            before = self.scheduler.query(self.small)
            self.producer.put_node("imagined", rack="/new", capacity={"cpu": 8})
            after = self.scheduler.query(self.small)
        self.producer.put_node("without-cpu", rack="/new")
        self.assertEqual(sorted(before), ["n1", "n2", "n3", "n4"])
        self.assertEqual(sorted(after), ["imagined", "n1", "n2", "n3", "n4"])
        self.assertNotIn("without-cpu", after)

    def test_pickling_is_refused_with_every_protocol(self):
        outcome, view = self.scheduler.place(self.small), self.scheduler.view(self.small)
        for each in (self.small, outcome, outcome.allocations[0], view, view.nodes, self.scheduler,
                     self.producer, self.table.batch(), self.scheduler.query(self.small)):
            for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
                self.assertRaisesRegex(TypeError, "cannot pickle", pickle.dumps, each, protocol)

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

    def test_a_batch_may_use_a_scheduler_that_is_waiting_for_the_batch(self):
        with ThreadPoolExecutor(1) as pool, self.table.batch():
            waiting = pool.submit(self.scheduler.place, self.small)
            time.sleep(0.2)
            self.assertTrue(self.scheduler.place(self.small))
            self.assertFalse(waiting.done())
        self.assertTrue(waiting.result())

    def test_a_child_may_use_what_another_thread_was_using_at_the_fork(self):
        feed, blocker = berth.Feed(self.table), berth.Table.open(self.path)
        forked = threading.Event()

        def block():
            with blocker.batch():
                forked.wait()

        with ThreadPoolExecutor(3) as pool:
            calls = [pool.submit(block)]
            time.sleep(0.1)
            calls += [pool.submit(self.scheduler.place, self.small), pool.submit(feed.next, 60)]
            time.sleep(0.2)
            self.assertFalse(any(call.done() for call in calls))
            if (child := os.fork()) == 0:
                signal.alarm(20)
                feed.next()
                os._exit(len(self.scheduler.query(self.small)))
            status = os.waitpid(child, 0)[1]
            forked.set()
        self.assertEqual(os.waitstatus_to_exitcode(status), 4)

    def test_threads_that_share_a_feed_get_each_version_once(self):
        feed = berth.Feed(self.table)
        with ThreadPoolExecutor(3) as pool:
            takers = [pool.submit(feed.next, 60) for _ in range(3)]
            time.sleep(0.1)
            written = [self.producer.put_node(f"m{number}") for number in range(3)]
        self.assertEqual(sorted(taker.result().version for taker in takers), written)

    def test_a_batch_ends_only_in_its_own_thread_and_in_turn(self):
        outer, inner = self.table.batch().__enter__(), self.table.batch().__enter__()
        self.producer.put_node("n9")
        with ThreadPoolExecutor(1) as pool, self.raises("invalid_argument", "not open"):
            pool.submit(inner.__exit__, None).result()
        with self.raises("invalid_argument", "neither is kept"):
            outer.__exit__(None)
        kept = []
        thread = threading.Thread(target=lambda: kept.append(self.table.batch().__enter__()))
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
            batch = table.batch().__enter__()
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

    def test_an_interruption_at_any_moment_leaves_no_batch_open(self):
        def plain():
            with self.table.batch():
                pass

        def stacked():
            with contextlib.ExitStack() as stack:
                stack.enter_context(self.table.batch())

        onlooker = berth.Table.open(self.path)
        for turn in range(600):
            with self.assertRaises(KeyboardInterrupt), interrupted(seconds=(500 + turn) / 1e6):
                while True:
                    stacked() if turn % 2 else plain()
            self.assertEqual(self.producer.put_node(f"m{turn}"), onlooker.version())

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

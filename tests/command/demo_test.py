import os
import select
import signal
from pathlib import Path

from harness import TIMEOUT_S, CommandTest


class Demo(CommandTest):
    def running_demo(self):
        """A demo whose workers have started, and a descriptor for each that signals its end."""
        demo = self.start("demo", "--seconds", TIMEOUT_S, start_new_session=True)
        next(line for line in demo.stdout if "queries/s" in line)
        children = Path(f"/proc/{demo.pid}/task/{demo.pid}/children").read_text().split()
        workers = [os.pidfd_open(int(pid)) for pid in children]
        for worker in workers:
            self.addCleanup(os.close, worker)
        self.assertEqual(len(workers), 4)
        return demo, workers

    def assert_nothing_left(self, demo, workers):
        for worker in workers:
            self.assertTrue(select.select([worker], [], [], TIMEOUT_S)[0])
        self.assertEqual(list(Path("/dev/shm").glob(f"*berth-demo-{demo.pid}*")), [])

    def test_reports_work_a_refusal_and_a_sound_table(self):
        report = self.json("demo", "--seconds", 1)
        for kind in ("queries", "updates", "placements"):
            self.assertGreater(report[kind]["count"], 0)
            self.assertLessEqual(report[kind]["p50_us"], report[kind]["p99_us"])
        self.assertTrue(report["instruction_set"])
        self.assertEqual((report["refusal"]["why"], report["refusal"]["fitted"]), ("impossible", 3))
        self.assertEqual(report["preemption"]["evicted"], ["gpu2-job0", "gpu2-job1"])
        self.assertEqual(report["problems"], [])

    def test_ctrl_c_ends_it_with_a_report(self):
        demo, workers = self.running_demo()
        os.killpg(demo.pid, signal.SIGINT)
        self.assertIn("the table is sound", demo.stdout.read())
        self.assertEqual(demo.wait(), 0)
        self.assert_nothing_left(demo, workers)

    def test_sigkill_leaves_nothing_behind(self):
        demo, workers = self.running_demo()
        demo.kill()
        self.assert_nothing_left(demo, workers)

    def test_duration_must_be_a_number(self):
        for text in ("-1", "nan", "soon"):
            self.assertIn("--seconds", self.error("demo", f"--seconds={text}"))

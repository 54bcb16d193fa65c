"""A whole batch scheduler: python3 batch_scheduler.py TABLE

It runs each container of each job as a process, whose command is the container's label `run`.
What waits is in the table, so any process can submit, and this one can be killed at any time.
"""

import subprocess
import sys

import berth

table = berth.Table.open(sys.argv[1])
producer, scheduler = berth.Producer(table), berth.Scheduler(table)
running: dict[str, subprocess.Popen[bytes]] = {}

# What ran has died with the last scheduler. To evict it makes it wait again, in its old place.
for job in scheduler.jobs():
    lost = [each.id for each in table.allocations(job=job["job"])]
    scheduler.place(scheduler.prepare(app=job["app"]), 0, evict=lost)

while running or table.stats()["waiting_jobs"]:
    seen = table.version()
    for started in scheduler.schedule(reclaim=True).started:
        for victim in started.evicted:
            if process := running.pop(victim, None):
                process.terminate()
        print("starting", started.job, flush=True)
        for container in started.allocations:
            running[container.id] = subprocess.Popen([container.labels["run"]])
    for id in [id for id, process in running.items() if process.poll() is not None]:
        del running[id]
        producer.release(id)
    table.wait(seen, timeout=0.1)

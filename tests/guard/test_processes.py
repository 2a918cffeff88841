"""A session's jobs are told from knoot's own processes, which may start during its command."""

import os
import subprocess
import time

import pytest

from knoot.daemon.workspace import processes
from knoot.machine.worker_process import WorkerProcess


@pytest.mark.processes
def test_the_reader_of_commands_is_not_taken_for_a_job():
    since, me = processes.clock(), processes.lineage(os.getpid())[0]
    worker, job = WorkerProcess().process, subprocess.Popen(["sleep", "60"])
    try:
        search = processes.Search(since, time.time(), "a session", (), me, [], is_detached=True)
        assert {x.pid for x in search.run()} & {worker.pid, job.pid} == {job.pid}
    finally:
        for process in (worker, job):
            process.kill()
            process.wait()

import asyncio
import os
import signal
from contextlib import closing

import psutil
import pytest

from knoot.daemon.foresight.outliner import Outliner
from knoot.foresight.definitions import parsing
from knoot.machine.worker_process import OUTLINES

pytestmark = pytest.mark.processes

SMALL = "a.py", b"def total(): ...\n"
BIG = "big.py", b"".join(b"def f%d(a, b):\n    return g(a.b, b)\n" % x for x in range(5000))


def workers():
    children = psutil.Process().children()
    return [x for x in children if x.status() != psutil.STATUS_ZOMBIE and OUTLINES in x.cmdline()]


def with_outliner(test):
    async def run():
        with closing(Outliner()) as outliner:
            assert await outliner.outline(*SMALL) == parsing.outline(*SMALL)
            await test(outliner)

    return lambda: asyncio.run(run())


async def asked(outliner, file):
    task = asyncio.create_task(outliner.outline(*file))
    await asyncio.sleep(0)  # it sends the file, and waits
    return task


@with_outliner
async def test_one_worker_of_low_priority_answers_each_caller(outliner):
    files = [(f"{x}.go", b"package p%d" % x) for x in range(5)]
    found = await asyncio.gather(*(outliner.outline(*x) for x in files))
    assert [x.package for x in found] == [f"p{x}" for x in range(5)]
    [worker] = workers()
    assert worker.nice() == min(os.nice(0) + 10, 19)


@with_outliner
async def test_closing_ends_the_worker_until_the_next_source_file(outliner):
    outliner.close()
    assert await outliner.outline("a.txt", b"") is None
    assert not workers()
    assert await outliner.outline(*SMALL)


@with_outliner
async def test_a_file_that_uses_up_its_time_has_no_outline_and_the_next_has(outliner):
    [worker], task = workers(), await asked(outliner, BIG)
    worker.send_signal(signal.SIGPROF)
    assert await task is None
    assert await outliner.outline(*SMALL)


@with_outliner
async def test_a_kill_from_outside_is_not_held_against_the_file(outliner):
    workers()[0].kill()
    assert await outliner.outline(*SMALL)


@with_outliner
async def test_an_answer_that_nobody_waits_for_is_not_given_to_the_next(outliner):
    (await asked(outliner, BIG)).cancel()
    assert await outliner.outline(*SMALL) == parsing.outline(*SMALL)

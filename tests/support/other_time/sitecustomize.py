"""Gives a Python process, and it alone, another time. See `tests.support.clocks`."""

import gc
import os
import time
from datetime import datetime

if shift := float(os.environ.get("TESTS_DATE_SHIFT", 0)):
    real_ns = time.time_ns
    time.time_ns = lambda: real_ns() + int(shift * 1e9)
    time.time = lambda: time.time_ns() / 1e9
    # A subclass would not do: msgspec knows the type by identity.
    [attributes] = gc.get_referents(datetime.__dict__)
    attributes["now"] = classmethod(lambda cls, tz=None: cls.fromtimestamp(time.time(), tz))

if slept := os.environ.get("TESTS_SLEPT_FILE"):
    real_clock = time.clock_gettime
    time.clock_gettime = lambda clock: real_clock(clock) + os.path.getsize(slept)

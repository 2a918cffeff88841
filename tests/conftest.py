import gc
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.support")

from tests.support import forking, in_process, shortcuts, threads  # noqa: E402, F401
from tests.support.cable import Cable  # noqa: E402
from tests.support.memory import SEALING  # noqa: E402
from tests.support.postgres import Postgres  # noqa: E402
from tests.support.world import World  # noqa: E402

# A shell that starts us in the background ignores Ctrl-C, and our children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# With none of these, knoot's programs are threads, and the test is part of `make check`.
MARKS = {
    "slow": "threads too, but it takes seconds or starts other programs than git",
    "processes": "the hook is the real one, and the others are forks that can be killed",
    "journey": "every program is started as a user starts it",
}
# A test that starts any other is not for `make check`. `knoot status` tries the hook.
QUICK_PROGRAMS = {"git", "bash", "sh", "cat", "ps", "ldconfig", "knoot-hook"}

gc.set_threshold(50_000)
threads.install()

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every outside program, so there a skip means that something went untested."""
    report = yield
    if report.skipped and os.environ.get("TESTS_MUST_NOT_SKIP"):
        report.outcome = "failed"
    return report


def pytest_configure(config):
    for name, meaning in MARKS.items():
        config.addinivalue_line("markers", f"{name}: {meaning}")


@pytest.hookimpl(tryfirst=True)  # before `-m` chooses
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "clients":
            item.add_marker("journey")
        if item.get_closest_marker("journey"):
            item.add_marker("processes")
        backend = item.callspec.params.get("backend") if hasattr(item, "callspec") else None
        if backend == "postgresql" or {"postgres", "browser"} & {*item.fixturenames}:
            item.add_marker("slow")
    gc.freeze()


@pytest.fixture(autouse=True)
def _starts_only_what_its_marks_allow(request):
    threads.STARTED.clear()
    yield
    is_marked = any(map(request.node.get_closest_marker, ("processes", "slow")))
    if not is_marked and (others := threads.STARTED - QUICK_PROGRAMS):
        pytest.fail(f"It starts {', '.join(others)}: mark it `processes` or `slow`.")


@pytest.fixture(autouse=True)
def _compares_branches_only_when_asked(monkeypatch):
    """In a daemon that is a thread. Its events would land anywhere among a test's own."""
    for name in ("SETTLING_SECONDS", "MAX_SETTLING_SECONDS"):
        monkeypatch.setattr(f"knoot.daemon.foresight.lookout.{name}", 3_600)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call():
    threads.route_streams()


@cache
def _in_memory():
    """A folder where no flush waits for a busy disk. None if it is small or runs no scripts."""
    with suppress(OSError):
        status = os.statvfs("/dev/shm")
        if status.f_bavail * status.f_frsize > 2**31 and not status.f_flag & os.ST_NOEXEC:
            return "/dev/shm"
    return None


@contextmanager
def _threads():
    # pytest's own folders have names too long for the address of a socket.
    scratch = tempfile.TemporaryDirectory(prefix="k", dir=_in_memory(), ignore_cleanup_errors=True)
    with scratch as folder, World(Path(folder), in_process) as made:
        yield made


@pytest.fixture(scope="session")
def shared_world(tmp_path_factory):
    with World(tmp_path_factory.mktemp("shared"), forking) as made:
        yield made


@pytest.fixture(scope="session")
def postgres(shared_world):
    """Only when asked for, since most of its tests repeat what SQLite has shown."""
    if not {"TESTS_PROGRAMS_BIN", "TESTS_DATABASE"} & os.environ.keys():
        pytest.skip("needs TESTS_PROGRAMS_BIN set to PostgreSQL's folder; .ci/run installs it")
    return Postgres(shared_world)


@pytest.fixture
def backend(request):
    """`on_both` sets it for a test, and TESTS_DATABASE=postgresql for all the others."""
    return getattr(request, "param", os.environ.get("TESTS_DATABASE", "sqlite"))


@pytest.fixture
def world(tmp_path, backend, request):
    """Scratch machines, relays and repositories. Whatever runs in it is stopped afterwards."""
    is_marked = request.node.get_closest_marker
    real = World(tmp_path, subprocess if is_marked("journey") else forking, starts_cold=False)
    with real if is_marked("processes") else _threads() as made:
        made.postgres = request.getfixturevalue("postgres") if backend == "postgresql" else None
        yield made


@pytest.fixture(scope="session")
def threaded_relays(shared_world):
    """Closing it stops the shared relays that are threads. The next test starts its own."""
    return shared_world.enter_context(ExitStack())


@pytest.fixture(scope="session")
def shared_relay(shared_world, threaded_relays):
    running = {}

    def on(postgres, launcher, **variables):
        if (key := (postgres, launcher, *variables.items())) not in running:
            if launcher is in_process:
                host = threaded_relays.enter_context(_threads())
                threaded_relays.callback(running.pop, key, None)
            else:
                host = shared_world.enter_context(World(shared_world.place("host"), launcher))
            running[key] = host.relay(postgres and postgres.new_database(), **variables)
        return running[key]

    return on


@pytest.fixture
def sealing_relay(shared_relay, world):
    return shared_relay(None, world.launcher, **SEALING)


@pytest.fixture
def relay(shared_relay, world):
    """Shared by the tests that neither stop it nor change its settings. Each makes its own team."""
    return shared_relay(world.postgres, world.launcher, KNOOT_RELAY_TOKEN="operator-secret")


@pytest.fixture
def team(world, relay):
    return world.team(relay)


@pytest.fixture
def sealed(world, sealing_relay):
    """A team on a relay that seals."""
    return world.team(sealing_relay)


@pytest.fixture
def repo(team):
    """A clone on ash's machine."""
    return team.clone("ash")


@pytest.fixture
def ash(repo):
    return repo.session("ash")


@pytest.fixture
def bo(repo):
    """A second session in the same working tree."""
    return repo.session("bo")


@pytest.fixture
def far(team):
    """A session of another member, on another machine, on the same branch."""
    return team.clone("cy").session("cy")


@pytest.fixture
def browser(chromium):
    yield chromium
    for context in chromium.contexts:
        context.close()


@pytest.fixture(scope="module")  # while it is open, this thread can run no other event loop
def chromium():
    from playwright.sync_api import sync_playwright

    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH; .ci/run installs it")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=quiet)


@pytest.fixture
def cable(relay):
    with closing(Cable(relay.port)) as made:
        yield made

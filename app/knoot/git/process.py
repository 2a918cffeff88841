"""Running git with input, or with more output than is wanted."""

import asyncio
import os
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import IO

from msgspec import Struct

from knoot.git.history import TIMEOUT_SECONDS, GitFailed
from knoot.git.worktree import git_environment

MAX_OUTPUT_BYTES = 4 * 2**20
# A partial clone would otherwise go to the network for what it lacks.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "file"}


class Git(Struct, frozen=True):
    """Each method raises GitFailed."""

    folder: str
    variables: Mapping[str, str] = {}

    async def text(self, *arguments: str, lines: Iterable[str] = (), or_empty: bool = False) -> str:
        """Cut off at MAX_OUTPUT_BYTES. With `or_empty`, git may say no by its exit status."""
        async with self._running(arguments, PIPE, PIPE) as git:
            assert git.stdout
            _feed(git, lines)
            try:
                return os.fsdecode(await git.stdout.readexactly(MAX_OUTPUT_BYTES))
            except asyncio.IncompleteReadError as end:
                if await git.wait() and not or_empty:
                    raise GitFailed(f"git {arguments[0]} exited with {git.returncode}") from None
                return "" if git.returncode else os.fsdecode(end.partial).removesuffix("\n")

    async def into(self, file: IO[bytes], *arguments: str, lines: Iterable[str]) -> None:
        async with self._running(arguments, PIPE, file) as git:
            _feed(git, lines)
            if await git.wait():
                raise GitFailed(f"git {arguments[0]} exited with {git.returncode}")

    async def out_of(self, file: IO[bytes], *arguments: str) -> str:
        async with self._running(arguments, file, PIPE) as git:
            output, _ = await git.communicate()
            if git.returncode:
                raise GitFailed(f"git {arguments[0]} exited with {git.returncode}")
            return os.fsdecode(output).strip()

    @asynccontextmanager
    async def _running(
        self, arguments: tuple[str, ...], source: IO[bytes] | int, sink: IO[bytes] | int
    ) -> AsyncIterator[Process]:
        try:
            git = await asyncio.create_subprocess_exec(
                *("git", "-C", self.folder, *arguments),
                env={**git_environment(), **_OFFLINE, **self.variables},
                stdin=source,
                stdout=sink,
                stderr=DEVNULL,
            )
        except (OSError, ValueError) as error:
            raise GitFailed(f"cannot run git: {error}") from None
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                yield git
        except TimeoutError:
            raise GitFailed(f"git {arguments[0]} took too long") from None
        finally:
            if git.returncode is None:
                with suppress(ProcessLookupError):
                    git.terminate()  # which lets it remove its locks
                _discard_output(git)


def _feed(git: Process, lines: Iterable[str]) -> None:
    assert git.stdin
    with suppress(OSError, RuntimeError):  # it has gone already, and its status will say why
        git.stdin.write(os.fsencode("".join(f"{line}\n" for line in lines)))
    git.stdin.close()


_draining: set[asyncio.Task[bytes]] = set()


def _discard_output(git: Process) -> None:
    """Its pipe stays open until it has been read to the end."""
    if git.stdout:
        _draining.add(task := asyncio.create_task(git.stdout.read()))
        task.add_done_callback(_draining.discard)

"""Running git without blocking, and never over the network."""

import asyncio
import os
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import IO

from msgspec import Struct

from knoot.git.worktree import git_environment

TIMEOUT_SECONDS = 30
MAX_TEXT_BYTES = 4 * 2**20
# A partial clone would otherwise go to the network for what it lacks.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "file"}
_File = IO[bytes] | int
_draining: set[asyncio.Task[bytes]] = set()


class GitFailed(Exception):
    pass


class Git(Struct, frozen=True):
    """Each method raises GitFailed. With `or_empty`, git may say no by its exit status."""

    folder: str
    variables: Mapping[str, str] = {}

    async def output(
        self, *arguments: str, source: _File = DEVNULL, or_empty: bool = False
    ) -> bytes:
        async with self._running(arguments, source, PIPE) as git:
            output, _ = await git.communicate()
            return output if await _succeeds(git, arguments, or_empty) else b""

    async def text(self, *arguments: str, lines: Iterable[str] = (), or_empty: bool = False) -> str:
        """Cut off at MAX_TEXT_BYTES."""
        async with self._running(arguments, PIPE, PIPE) as git:
            assert git.stdout
            _feed(git, lines)
            try:
                return os.fsdecode(await git.stdout.readexactly(MAX_TEXT_BYTES))
            except asyncio.IncompleteReadError as end:
                output = end.partial if await _succeeds(git, arguments, or_empty) else b""
                return os.fsdecode(output).removesuffix("\n")

    async def into(self, file: IO[bytes], *arguments: str, lines: Iterable[str]) -> None:
        async with self._running(arguments, PIPE, file) as git:
            _feed(git, lines)
            await _succeeds(git, arguments, or_empty=False)

    @asynccontextmanager
    async def _running(
        self, arguments: tuple[str, ...], source: _File, sink: _File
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
                if git.stdout:  # its pipe stays open until it has been read to the end
                    _draining.add(task := asyncio.create_task(git.stdout.read()))
                    task.add_done_callback(_draining.discard)


async def _succeeds(git: Process, arguments: tuple[str, ...], or_empty: bool) -> bool:
    if await git.wait() and not or_empty:
        raise GitFailed(f"git {arguments[0]} exited with {git.returncode}")
    return not git.returncode


def _feed(git: Process, lines: Iterable[str]) -> None:
    assert git.stdin
    with suppress(OSError, RuntimeError):  # it has gone already, and its status will say why
        git.stdin.write(os.fsencode("".join(f"{line}\n" for line in lines)))
    git.stdin.close()

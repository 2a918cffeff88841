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
    settings: tuple[str, ...] = ()  # each as NAME=VALUE

    async def output(
        self, *arguments: str, source: _File | bytes = DEVNULL, or_empty: bool = False
    ) -> bytes:
        status, output = await self.outcome(*arguments, source=source)
        return output if _is_success(status, arguments, or_empty) else b""

    async def outcome(self, *arguments: str, source: _File | bytes = DEVNULL) -> tuple[int, bytes]:
        """The exit status, and the output whatever that is."""
        file, content = (PIPE, source) if isinstance(source, bytes) else (source, None)
        async with self._running(arguments, file, PIPE) as git:
            if content is not None:
                _feed(git, content)
            assert git.stdout
            output = await git.stdout.read()
            return await git.wait(), output

    async def text(self, *arguments: str, lines: Iterable[str] = (), or_empty: bool = False) -> str:
        """Cut off at MAX_TEXT_BYTES."""
        status, output = await self._start(arguments, _joined(lines), MAX_TEXT_BYTES)
        is_success = _is_success(status, arguments, or_empty)
        return os.fsdecode(output).removesuffix("\n") if is_success else ""

    async def start_of(self, *arguments: str, most: int) -> bytes | None:
        """No more of the output than that. None if git says no."""
        status, output = await self._start(arguments, b"", most)
        return None if status else output

    async def into(self, file: IO[bytes], *arguments: str, lines: Iterable[str]) -> None:
        async with self._running(arguments, PIPE, file) as git:
            _feed(git, _joined(lines))
            _is_success(await git.wait(), arguments, or_empty=False)

    async def _start(self, arguments: tuple[str, ...], fed: bytes, most: int) -> tuple[int, bytes]:
        async with self._running(arguments, PIPE, PIPE) as git:
            assert git.stdout
            _feed(git, fed)
            try:
                return 0, await git.stdout.readexactly(most)
            except asyncio.IncompleteReadError as end:
                return await git.wait(), end.partial

    @asynccontextmanager
    async def _running(
        self, arguments: tuple[str, ...], source: _File, sink: _File
    ) -> AsyncIterator[Process]:
        settings = [word for setting in self.settings for word in ("-c", setting)]
        try:
            git = await asyncio.create_subprocess_exec(
                *("git", "-C", self.folder, *settings, *arguments),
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


def _is_success(status: int, arguments: tuple[str, ...], or_empty: bool) -> bool:
    if status and not or_empty:
        raise GitFailed(f"git {arguments[0]} exited with {status}")
    return not status


def _joined(lines: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{line}\n" for line in lines))


def _feed(git: Process, content: bytes) -> None:
    assert git.stdin
    with suppress(OSError, RuntimeError):  # it has gone already, and its status will say why
        git.stdin.write(content)
    git.stdin.close()

"""What is staged in one working tree. It needs its own copy once the file has moved on from it."""

from collections.abc import Set

from knoot.daemon.pacing import paced
from knoot.daemon.saving.copies import Copy
from knoot.daemon.saving.vault import MAX_FILE_BYTES, Vault
from knoot.daemon.saving.versions import Versions
from knoot.git import status as git
from knoot.git.index import is_blob_of


class Staging:
    """Its methods raise GitFailed."""

    def __init__(self, root: str, vault: Vault) -> None:
        self._root, self._vault = root, vault
        self.entries: dict[str, git.Staged] = {}  # by real path

    async def read(self) -> set[str]:
        """Returns the files whose entries have changed."""
        listed = await git.staged(self._root)
        before, self.entries = self.entries, {f"{self._root}/{x}": y for x, y in listed.items()}
        return {path for path, _ in before.items() ^ self.entries.items()}

    async def save(self, versions: Versions, changed: Set[str]) -> None:
        async for path in paced(changed & self.entries.keys() | versions.staged.keys()):
            entry = self.entries.get(path)
            if not entry or not entry.mode or self._holds(versions.files.get(path), entry):
                versions.stage(path, None)
            elif path in changed and not self._holds(versions.staged.get(path), entry):
                content = await git.blob_content(self._root, entry.blob, MAX_FILE_BYTES)
                versions.stage(path, content, entry.mode)

    def _holds(self, copy: Copy | None, entry: git.Staged) -> bool:
        content = self._vault.content_of(copy) if copy else None
        return content is not None and is_blob_of(entry.blob, content)

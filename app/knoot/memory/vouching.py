"""Storing this machine's trust graph, syncing it with the relay, and vouching for others."""

import logging
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec

from knoot.core import memory_api as api
from knoot.core.vouches import Key, Kind, Listing, Return, Roll, Vouch
from knoot.machine.home import write_atomically
from knoot.machine.relay_api import Rejected
from knoot.memory.relay_client import RelayClient
from knoot.trust import signing
from knoot.trust.codes import Voucher
from knoot.trust.graph import Pin, TrustGraph, vouch

log = logging.getLogger(__name__)


class Vouching:
    """Anyone may read `graph`. All else is for whoever holds the account's lock."""

    def __init__(
        self, folder: Path, seed: Callable[[], bytes], client: RelayClient, voucher: str = ""
    ) -> None:
        self._path, self._seed, self._client = folder / "circle.json", seed, client
        self.voucher = Voucher.parse(voucher) if voucher else None  # that this machine joined with
        self.listing = Listing([], {})
        self._version = ""

    @cached_property
    def device(self) -> str:
        return signing.public_key(self._seed())

    @cached_property
    def graph(self) -> TrustGraph:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=TrustGraph)
        except FileNotFoundError:
            return TrustGraph()
        except ValueError:
            log.warning("circle.json is damaged; starting again from the relay's vouches")
            return TrustGraph()

    @property
    def is_in_use(self) -> bool:
        return bool(self.voucher or self.graph.vouches)

    @property
    def rolls(self) -> Sequence[Roll]:
        return code.rolls if (code := self._code) else ()

    @property
    def acquaintances(self) -> set[str]:
        """The machines that codes and approvals link this one to."""
        return self.graph.acquaintances(self.graph.lineage(self.device))

    @property
    def introduced(self) -> set[str]:
        """Those whom this machine's join code tells it to trust."""
        if self.voucher is None:
            return set()
        # Where its maker has been in no group, the whole team descends from the first machine.
        rolled = {machine for roll in self.rolls for machine in roll.trusted}
        return {self.voucher.maker, *(rolled or self.graph.lineage(self.voucher.maker))}

    @property
    def outcome(self) -> Literal["bare", "unknown", "used", "vouched"]:
        """What this machine's join code came to."""
        if (code := self._code) is None:
            return "unknown" if self.voucher else "bare"
        return "vouched" if self.graph.user_of(code) == self.device else "used"

    def sync(self, overview: api.Overview) -> None:
        is_news = overview.vouches and f"{overview.run} {overview.vouches}" != self._version
        if is_news:
            self.listing = self._client.vouches()
        self._save(self.graph.learning(self.listing.vouches, overview.keys))
        if self.voucher:
            self._use(self.voucher, overview.keys)
        if is_news and self.graph.vouches:  # a relay that was restored has lost some
            listed = set(self.listing.vouches)
            for lost in (x for x in self.graph.made_by(self.device) if x not in listed):
                with suppress(Rejected):
                    self._client.vouch(lost)
        self._version = f"{overview.run} {overview.vouches}"

    def approve(self, key: str, kind: Kind) -> None:
        self._client.vouch(made := vouch(self._seed(), key, kind))
        self._save(self.graph.adding(made))

    def issue(self, kind: Kind, key_id: str, rolls: Iterable[Roll] = ()) -> Voucher:
        """It vouches for whoever uses it first, with that device key."""
        voucher = Voucher(os.urandom(32), self.device, is_own=kind == "own")
        one_time_key = signing.public_key(voucher.seed)
        self._client.vouch(vouch(self._seed(), one_time_key, kind, key_id, rolls))
        return voucher

    def pin(self, address: str, pin: Pin) -> None:
        self._save(self.graph.pinning(address, pin))

    @property
    def _code(self) -> Vouch | None:
        voucher = self.voucher
        return self.graph.code(voucher.maker, signing.public_key(voucher.seed)) if voucher else None

    def _use(self, voucher: Voucher, keys: Sequence[Key]) -> None:
        if (code := self._code) is None:
            return
        if not self.graph.user_of(code):
            with suppress(Rejected):
                self._client.vouch(vouch(voucher.seed, self.device, code.kind))
            self.listing = self._client.vouches()  # another machine may have been quicker
            self._save(self.graph.learning(self.listing.vouches, keys))
        kind: Return = "own maker" if voucher.is_own and code.kind == "own" else "maker"
        last = vouch(self._seed(), voucher.maker, kind)
        if self.graph.user_of(code) == self.device and last not in self.graph.vouches:
            # The person's other machines too, so that they outlast the maker's key.
            others = self.graph.machines([voucher.maker]) - {self.device, voucher.maker}
            in_turn = [vouch(self._seed(), x, kind) for x in sorted(others) if kind == "own maker"]
            for each in (*in_turn, last):
                self._client.vouch(each)
            self._save(self.graph.learning([*in_turn, last], keys))

    def _save(self, graph: TrustGraph) -> None:
        if graph is not self.graph:
            write_atomically(self._path, msgspec.json.encode(graph), sync=True)
            self.graph = graph

"""The vouches that this machine has seen, and whom they lead to. No I/O.

A relay can keep a vouch back, or say that a key has ended. Either only makes it trust fewer.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

from msgspec import Struct, structs

from knoot.core.vouches import Key, Kind, Return, Roll, Vouch
from knoot.trust import signing


class Pin(Struct, frozen=True):
    """The keys that a member had at one time."""

    devices: frozenset[str] = frozenset()
    unused: frozenset[str] = frozenset()  # device keys, each still to be given its first machine
    browsers: frozenset[str] = frozenset()

    def with_key(self, key: str, *, is_browser: bool) -> "Pin":
        if is_browser:
            return structs.replace(self, browsers=self.browsers | {key})
        return structs.replace(self, devices=self.devices | {key})


class _Edge(Struct, frozen=True):
    key: str
    kind: Kind | Return
    is_by_code: bool


def vouch(
    seed: bytes, key: str, kind: Kind | Return, key_id: str = "", rolls: Iterable[Roll] = ()
) -> Vouch:
    made = Vouch(signing.public_key(seed), key, kind, key_id, tuple(rolls))
    return replace(made, signature=signing.sign(made.statement, seed))


class TrustGraph(Struct, frozen=True, dict=True):
    vouches: tuple[Vouch, ...] = ()  # in the order that they were first seen
    ended: frozenset[str] = frozenset()  # machines whose device key has ended
    void: frozenset[Vouch] = frozenset()  # codes whose device key ended before they were used
    pins: dict[str, Pin] = {}  # by address

    # Learning

    def learning(self, listed: Sequence[Vouch], keys: Sequence[Key]) -> "TrustGraph":
        """What a machine said before its key ended still stands. What it says later does not."""
        seen = dict.fromkeys([*self.vouches, *(x for x in listed if x.by not in self.ended)])
        signers, over = {x.by for x in seen}, {key.id: key for key in keys if not key.is_live}
        unused = {x for x in seen if x.key_id and x.key not in signers}
        # A browser's code is made for every link, and is of no interest until it is used.
        idle = {x for x in unused if x.kind == "browser"}
        void = self.void | {x for x in unused - idle if x.key_id in over}
        newcomers = {key.email for key in keys if key.is_live} - self.pins.keys()
        after = TrustGraph(
            tuple(x for x in seen if x not in void and x not in idle),
            self.ended.union(*(key.devices for key in over.values())),
            void,
            {address: pin_of(address, keys) for address in newcomers}
            | {address: _filled(pin, keys) for address, pin in self.pins.items()},
        )
        return self if after == self else after  # which keeps what has been verified

    def adding(self, made: Vouch) -> "TrustGraph":
        vouches = tuple(dict.fromkeys([*self.vouches, made]))
        return structs.replace(self, vouches=vouches, ended=self.ended - {made.key})

    def pinning(self, address: str, pin: Pin) -> "TrustGraph":
        """One who has no key yet is pinned when they get their first."""
        pins = self.pins | {address: pin}
        return structs.replace(self, pins={x: pin for x, pin in pins.items() if pin != Pin()})

    # Asking

    def acquaintances(self, roots: Iterable[str]) -> set[str]:
        """Every machine that these have ever led to."""
        return self._reach(roots, lambda _, edge: edge.kind in ("member", "own"))

    def teammates(self, roots: Iterable[str], barred: Collection[str]) -> set[str]:
        """The same, but that a machine which has ended or is barred counts for nothing."""
        out = self.ended.union(barred)
        return self._reach(roots, lambda by, x: x.kind in ("member", "own") and by not in out) - out

    def roots_of(self, machines: Iterable[str]) -> tuple[str, ...]:
        """A few of them, whose acquaintances are all the rest."""
        reach = {machine: self.acquaintances([machine]) for machine in sorted(machines)}
        roots: list[str] = []
        for machine in sorted(reach, key=lambda x: -len(reach[x])):
            if not any(machine in reach[root] for root in roots):
                roots.append(machine)
        return tuple(roots)

    def lineage(self, machine: str) -> set[str]:
        """With the machine that printed its code, the one that printed that one's, and so on."""
        return self._reach([machine], lambda _, edge: edge.kind in ("maker", "own maker"))

    def machines(self, roots: Iterable[str]) -> set[str]:
        """All those of whoever has these.

        Of one that has ended, only the codes stand: if it was stolen, their keys end with it.
        """

        def follows(by: str, edge: _Edge) -> bool:
            return edge.kind in ("own", "own maker") and (edge.is_by_code or by not in self.ended)

        return self._reach(roots, follows) - self.ended

    def person(self, roots: Iterable[str]) -> set[str]:
        """Their machines and their browsers."""
        machines = self.machines(roots)
        edges = (edge for machine in machines for edge in self._edges.get(machine, ()))
        return machines | {edge.key for edge in edges if edge.kind == "browser"} - self.ended

    def member(self, address: str) -> set[str]:
        pin = self.pins.get(address, Pin())
        return self.person(pin.devices) | pin.browsers

    def code(self, maker: str, key: str) -> Vouch | None:
        return next((x for x in self._valid if x.key_id and (x.by, x.key) == (maker, key)), None)

    def void_codes(self, makers: Collection[str]) -> list[Vouch]:
        return [x for x in self.void if x.by in makers and _is_valid(x)]

    def user_of(self, code: Vouch) -> str:
        return self._first_signed.get(code.key, "")

    def made_by(self, machine: str) -> list[Vouch]:
        """With its own use of a code, and its browsers' use of theirs."""
        codes = {x.key: x for x in self.vouches if x.key_id}

        def is_ours(each: Vouch) -> bool:
            if code := codes.get(each.by):
                return machine == (code.by if code.kind == "browser" else each.key)
            return False

        return [x for x in self.vouches if x.by == machine or is_ours(x)]

    def _reach(self, roots: Iterable[str], follows: Callable[[str, _Edge], bool]) -> set[str]:
        found = set(roots)
        queue = list(found)
        while queue:
            for edge in self._edges.get(by := queue.pop(), ()):
                if edge.key not in found and follows(by, edge):
                    found.add(edge.key)
                    queue.append(edge.key)
        return found

    @cached_property
    def _valid(self) -> list[Vouch]:
        return [*filter(_is_valid, self.vouches)]

    @cached_property
    def _first_signed(self) -> dict[str, str]:
        return {x.by: x.key for x in reversed(self._valid) if not x.key_id}

    @cached_property
    def _edges(self) -> dict[str, list[_Edge]]:
        edges = defaultdict(list)
        for each in self._valid:
            if key := self.user_of(each) if each.key_id else each.key:
                edges[each.by].append(_Edge(key, each.kind, bool(each.key_id)))
        return edges


@lru_cache(maxsize=20_000)
def _is_valid(each: Vouch) -> bool:
    return signing.is_signed(each.statement, each.by, each.signature)


def pin_of(address: str, keys: Sequence[Key]) -> Pin:
    theirs = frozenset(key.id for key in keys if key.email == address and key.is_live)
    return _filled(Pin(unused=theirs), keys)


def _filled(pin: Pin, keys: Sequence[Key]) -> Pin:
    used = [key for key in keys if key.id in pin.unused and key.devices]
    devices = pin.devices.union(*(key.devices for key in used))
    return Pin(devices, pin.unused - {key.id for key in used}, pin.browsers)

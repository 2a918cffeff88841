"""Judging each side that has changed against the others, and no pair of which neither has."""

import logging
from collections.abc import Awaitable, Collection, Iterable, Mapping

from knoot.core.footprints import Footprint, Side, Verdict
from knoot.daemon.clock import uptime
from knoot.daemon.foresight.findings import Findings
from knoot.daemon.pacing import paced
from knoot.daemon.sync.replica import Replica
from knoot.foresight import judging
from knoot.foresight.judging import Allowance, Finding
from knoot.foresight.work import Work
from knoot.git.process import GitFailed
from knoot.git.refs import remote_of

log = logging.getLogger(__name__)

MERGES_FOR_A_CHANGE = 10


class Comparer:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self.findings = Findings()
        self.failures: dict[Side, str] = {}  # why some of a side's pairs were not judged

    async def compare(
        self,
        works: Mapping[Side, Work],
        abroad: Mapping[Side, Footprint],
        changed: Collection[Side],
    ) -> None:
        """`works` are those of this machine that change anything."""
        judged: set[Side] = set()
        news = [footprint for side, footprint in abroad.items() if side in changed]
        for side, work in works.items():
            if side in changed:
                judged.add(side)
                self.failures.pop(side, None)
                allowance = Allowance(MERGES_FOR_A_CHANGE)
                await self._keep(side, self._against_main(work))
                async for other in paced(x for x in works.values() if x.side not in judged):
                    await self._keep(side, judging.against_work(work, other, allowance))
            async for footprint in paced(abroad.values() if side in changed else news):
                await self._keep(side, judging.against_footprint(work, footprint))

    async def compare_definitions(self, work: Work, works: Mapping[Side, Work]) -> None:
        """With the main line's. What is found is dropped if `works` has a newer one by then."""

        async def judge() -> list[Finding]:
            found = [await judging.definitions_against_main(work, name) for name in work.mains]
            return [x for pair in found for x in pair if works.get(work.side) is work]

        await self._keep(work.side, judge())

    async def speak_for_main(self, work: Work, footprints: Iterable[Footprint]) -> None:
        """Tell sides on other machines of what they will meet there once they have fetched."""
        async for footprint in paced(footprints):
            for name in filter(remote_of, work.mains):  # one that they can fetch
                await self._keep(footprint.side, self._unfetched(work, footprint, name))

    async def forget_fetched(self, work: Work) -> None:
        """What others have said of the main line, once this clone can see for itself."""
        for verdict in self._with_main(work.side):
            is_unfetched = verdict.subject == "unfetched"
            if is_unfetched and await work.objects.contains(work.standing.main, verdict.basis):
                self._put(Finding(Verdict(verdict.first, verdict.second, verdict.subject)))

    async def _against_main(self, work: Work) -> list[Finding]:
        outdated = [
            Finding(Verdict(x.first, x.second, x.subject))
            for x in self._with_main(work.side)
            if x.subject != "unfetched" and min(x.first, x.second).branch not in work.mains
        ]
        return outdated + [await judging.against_main(work, name) for name in work.mains]

    async def _unfetched(self, work: Work, other: Footprint, name: str) -> list[Finding]:
        objects, main = work.objects, work.mains[name]
        key = Verdict(other.side, Side("", name), "unfetched").key
        said = self._replica.state.foresight.verdicts.get(key)
        known = [other.standing.main, *([said.basis] if said else [])]
        if main == other.standing.main or not all([await objects.contains(main, x) for x in known]):
            return []  # they, or an earlier judge, have fetched more than we have
        return [await judging.against_unfetched(objects, other, name, main)]

    def _with_main(self, side: Side) -> list[Verdict]:
        foresight = self._replica.state.foresight
        ours = (finding.verdict for finding in self.findings.of(side, foresight))
        pairs = ((x, (x.first, x.second)) for x in (*ours, *foresight.verdicts.values()))
        return [x for x, pair in pairs if not (x.first.tree and x.second.tree) and side in pair]

    async def _keep(self, side: Side, judgement: Awaitable[list[Finding]]) -> None:
        try:
            for finding in await judgement:
                self._put(finding)
        except GitFailed as error:
            log.info("cannot compare %s: %s", side.branch, error)
            self.failures[side] = str(error)

    def _put(self, finding: Finding) -> None:
        self.findings.put(finding, self._replica.state.foresight, uptime())

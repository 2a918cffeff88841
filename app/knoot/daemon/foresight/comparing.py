"""Judging each side that has changed against the others, and no pair of which neither has."""

import logging
from collections.abc import Awaitable, Collection, Iterable, Mapping

from knoot.core.footprints import Footprint, Side, Verdict
from knoot.daemon.clock import uptime
from knoot.daemon.foresight.findings import Findings
from knoot.daemon.pacing import paced
from knoot.daemon.sync.replica import Replica
from knoot.foresight import judging, unfetched
from knoot.foresight.judging import Allowance, Finding
from knoot.foresight.work import Work
from knoot.git.process import GitFailed

log = logging.getLogger(__name__)

MERGES_FOR_A_CHANGE = 10


class Comparer:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self.findings = Findings()
        self.behind: set[tuple[Side, Side]] = set()  # with a main line that it has not fetched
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
                await self._keep(side, self._against_footprint(work, footprint))

    async def main_definitions(self, work: Work) -> list[Finding]:
        """For the caller to `keep`, unless the work has changed again by then."""
        judgements = (judging.definitions_against_main(work, name) for name in work.mains)
        return [x for each in judgements for x in await self._attempt(work.side, each)]

    def keep(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            self.findings.put(finding, self._replica.state.foresight, uptime())

    async def _against_main(self, work: Work) -> list[Finding]:
        mains = ((x, min(x.first, x.second)) for x in self._with_main(work.side))
        outdated = [
            Finding(Verdict(x.first, x.second, x.subject))
            for x, main in mains
            if main.branch not in work.mains and not unfetched.is_unfetched(main)
        ]
        return outdated + [await judging.against_main(work, name) for name in work.mains]

    async def _against_footprint(self, work: Work, other: Footprint) -> list[Finding]:
        if other.side.tree:
            return await judging.against_footprint(work, other)
        is_behind = await unfetched.is_behind(work, other)
        (self.behind.add if is_behind else self.behind.discard)((work.side, other.side))
        return await unfetched.against(work, other, is_behind=is_behind)

    def _with_main(self, side: Side) -> list[Verdict]:
        foresight = self._replica.state.foresight
        ours = (finding.verdict for finding in self.findings.of(side, foresight))
        pairs = ((x, (x.first, x.second)) for x in (*ours, *foresight.verdicts.values()))
        return [x for x, pair in pairs if not (x.first.tree and x.second.tree) and side in pair]

    async def _keep(self, side: Side, judgement: Awaitable[list[Finding]]) -> None:
        self.keep(await self._attempt(side, judgement))

    async def _attempt(self, side: Side, judgement: Awaitable[list[Finding]]) -> list[Finding]:
        try:
            return await judgement
        except GitFailed as error:
            log.info("cannot compare %s: %s", side.branch, error)
            self.failures[side] = str(error)
            return []

"""One seeded run of a team with bots: chat, asks, tasks and landing under faults, then calm."""

from functools import partial

from tests.simulation import team_checks
from tests.simulation.record import Record
from tests.simulation.schedule import Schedule
from tests.simulation.team_faults import FAULTS, STAGES, kill_daemon
from tests.simulation.teammate import ACTIONS, Teammate
from tests.simulation.workstation import OWNER, Workstation

PAUSES = 0, 0.005, 0.03, 0.1, 0.3, 0.5, 1, 2
CALM_SECONDS = 180  # what is not done by then counts as stuck
# On each of two machines. One bot may run on both.
CREWS = (["kit"], ["max"]), (["kit", "lou"], ["max"]), (["kit"], ["kit"])


class TeamSchedule(Schedule):
    def _populate(self, names):
        self.record = Record(self.kernel)
        self.relays = self._relays_for(frozenset([OWNER]))
        crews, names = self._crews(), names[:2]
        self.machines = [
            Workstation(self.kernel, name, self.relays, self.record, bots)
            for name, bots in zip(names, crews, strict=True)
        ]
        everyone = [*dict.fromkeys([*crews[0], *crews[1]]), *names]
        self.agents = [Teammate(machine, 1, self.ledger, everyone) for machine in self.machines]

    def _crews(self):
        return self.chance.choice(CREWS)

    def open(self):
        for relay in self.relays:
            relay.start()
        for machine in self.machines:
            machine.start_host()
        self._everyone(Teammate.arrive)
        while len(self._state.teamwork.tags) < sum(len(x.bots) for x in self.machines):
            self.kernel.run(0.1)

    def strike(self, fault, machine):
        if not self.record.is_calm:
            self.kernel.note("FAULT", fault.__name__, "at", machine.name)
            fault(self, machine)

    def _storm(self):
        """Most faults lie in wait for a stage of a turn, since each lasts only a moment."""
        chance = self.chance
        weights = [weight * chance.choice([0.2, 1, 3]) for weight in ACTIONS.values()]
        faults = [*chance.sample(FAULTS, 3), kill_daemon]
        self.open()
        for action in chance.choices(list(ACTIONS), weights, k=chance.choice([5, 8, 12])):
            machine, fault, roll = (
                chance.choice(self.machines),
                chance.choice(faults),
                chance.random(),
            )
            if roll < 0.4:
                machine.traps[chance.choice(STAGES)] = partial(self.strike, fault, machine)
            for agent in self.agents if action is Teammate.land else [chance.choice(self.agents)]:
                agent.begin(action)
            if roll > 0.75:
                self.kernel.run(chance.random() * 0.06)
                self.strike(fault, machine)
            self.kernel.run(chance.choice(PAUSES))
        self._work_off(chance.choice([0, 10, 20]))

    def _calm(self):
        self.kernel.note("CALM")
        self.record.is_calm = True
        self._work_off(CALM_SECONDS)
        self._settle()

    def _work_off(self, seconds):
        deadline, pause = self.kernel.now + seconds, 0.5
        while self.kernel.now < deadline:
            for machine in self.machines:
                machine.start()
                machine.start_host()
            if self._is_quiet():
                break
            self._help()
            self.kernel.run(pause := min(1.5 * pause, 5))

    def _is_quiet(self):
        if not all(relay.sequencer for relay in self.relays) or self._laggard():
            return False
        is_at_rest = all(machine.is_at_rest for machine in self.machines)
        return is_at_rest and not team_checks.loose_ends(self._state)

    def _help(self):
        """People and sessions do what only they can."""
        for agent in self.agents:
            if not (replica := agent.machine.replica).is_online:
                continue
            work = replica.state.teamwork
            if work.tickets or work.open_asks():
                agent.begin(Teammate.answer_all)
            elif any(task.status == "review" for task in work.tasks.values()):
                agent.begin(Teammate.review)
            if any(task.awaits_landing for task in work.tasks.values()):
                agent.machine.start_lander()

    def _check(self):
        log = self._log()
        team_checks.check(log, self._state, self.record)
        self._check_log(log)

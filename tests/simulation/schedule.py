"""One seeded run: work under faults, then calm, then the checks."""

import hashlib

from knoot.core import wire
from tests.simulation import checks
from tests.simulation.agent import ACTIONS, Agent
from tests.simulation.database import Database
from tests.simulation.faults import FAULTS, crash_daemon
from tests.simulation.kernel import Kernel, Violation
from tests.simulation.machine import Machine
from tests.simulation.relay import Relay

NAMES = "ana", "bo", "cy"
PAUSES = 0, 0.002, 0.005, 0.01, 0.03, 0.1, 0.5, 1.5
CALM_SECONDS = 120  # what is not done by then counts as stuck


class Schedule:
    """Runs inside `seams.installed()`."""

    def __init__(self, seed):
        self.kernel = kernel = Kernel(seed)
        self.chance = chance = kernel.chance
        self.ledger = checks.Ledger(kernel)
        self.database = Database(kernel, is_shared=chance.random() < 0.25)
        self.furthest_error = 0.0
        self._populate(NAMES[: chance.choice([2, 2, 3])])
        for machine in self.machines:
            machine.clock_error = chance.choice([0, 0, 0, -3600, 3600])
        self.last_active = self.machines[0]

    def _populate(self, names):
        self.relays = self._relays_for(frozenset(f"{name}@example.com" for name in names))
        self.machines = [Machine(self.kernel, name, self.relays) for name in names]
        self.agents = [Agent(self.machines[0], 2, self.ledger, names)]
        self.agents += [Agent(machine, 1, self.ledger, names) for machine in self.machines]

    def _relays_for(self, members):
        numbers = range(2 if self.database.is_shared else 1)
        return [Relay(self.kernel, f"relay{x}", self.database, members) for x in numbers]

    def run(self):
        """Raises Violation."""
        try:
            self._storm()
            self._calm()
            self._check()
        finally:
            self.end()
        if self.kernel.violation:
            raise self.kernel.violation
        return self

    def end(self):
        for machine in self.machines:
            machine.shut_down()
        for relay in self.relays:
            if relay.process:
                relay.process.kill()
        self.kernel.unwind()

    def story(self):
        return "\n".join(
            f"{when:8.3f} "
            + " ".join(x.decode() if isinstance(x, bytes) else str(x) for x in words)
            for when, words in self.kernel.trace
        )

    def digest(self):
        return hashlib.sha256(self.story().encode()).hexdigest()

    def _storm(self):
        """Each run favours a few actions and faults: rare bugs need the same few many times."""
        chance = self.chance
        weights = [weight * chance.choice([0.2, 1, 3]) for weight in ACTIONS.values()]
        faults = [*chance.sample(FAULTS, 4), crash_daemon]
        for relay in self.relays:
            relay.start()
        for action in chance.choices(list(ACTIONS), weights, k=chance.choice([8, 12, 24])):
            agent = chance.choice(self.agents)
            agent.begin(action)
            self.last_active = agent.machine
            self.kernel.run(chance.choice(PAUSES))
            if chance.random() < 0.35:
                fault = chance.choice(faults)
                self.kernel.note("FAULT", fault.__name__)
                fault(self)
            if chance.random() < 0.3:
                chance.choice(self.relays).start()
            self.kernel.run(chance.choice(PAUSES))

    def _calm(self):
        self.kernel.note("CALM")
        self.database.mishap = None
        for relay in self.relays:
            # Or a hold that was taken before a jump back would outlast the run.
            self.ledger.jumped += self.furthest_error - relay.clock_error
            relay.clock_error = self.furthest_error
            relay.start()
        for machine in self.machines:
            machine.start()
            machine.show_mirror(self.ledger)
        self._settle()
        self.ledger.check_leases(self._log(), self._state)
        deadline = self.kernel.now + CALM_SECONDS
        self._finish_work(deadline)
        if checks.open_tasks(self._state):  # a dead daemon's last request may have come only now
            self._finish_work(deadline)

    def _finish_work(self, deadline):
        while checks.open_tasks(self._state) and self.kernel.now < deadline:
            self._everyone(Agent.clear_board)
            self.kernel.run(2 if checks.open_tasks(self._state) else 0)
        self._everyone(Agent.read)
        self._everyone(Agent.read_inbox)

    @property
    def _state(self):
        return self.relays[0].sequencer.state

    def _log(self):
        return wire.decode_events(self.database.bodies)

    def _everyone(self, action):
        for agent in self.agents:
            agent.begin(action)
        self._settle()

    def _settle(self):
        deadline, pause = self.kernel.now + CALM_SECONDS, 0.05
        self.kernel.run(pause)
        while laggard := self._laggard():
            if self.kernel.now > deadline:
                raise Violation(checks.MIRRORS, f"{laggard} never caught up")
            self.kernel.run(pause := min(2 * pause, 1))

    def _laggard(self):
        head = len(self.database.bodies)
        for machine in self.machines:
            replica = machine.replica
            if not replica.is_online or replica.queued or replica.state.seq != head:
                return machine.name
        if self._state.seq != head:
            return self.relays[0].name
        return next((agent.id for agent in self.agents if agent.is_busy), None)

    def _check(self):
        log = self._log()
        self._check_log(log)
        self.ledger.check_mail(log)
        self.ledger.check_tasks(self._state)

    def _check_log(self, log):
        ledger = self.ledger
        for machine in self.machines:
            ledger.copy(machine.name, machine.replica.state)
        for relay in self.relays:
            ledger.copy(relay.name, relay.sequencer.state)
        checks.check_one_holder(log)
        ledger.check_copies(log)
        ledger.check_acknowledged(log)

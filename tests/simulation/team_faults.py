"""What can go wrong for a machine with bots. Each tells the record what it may have cost."""

from tests.simulation import faults
from tests.simulation.workstation import LEASE_SECONDS

# Of a turn, and the last of a landing.
STAGES = "taken", "mid-turn", "answered", "result kept", "reporting", "reported", "merged"
RECONNECT_SECONDS = 6  # the longest pause between two attempts, and one attempt
UNNOTICED_SECONDS = 21  # until a ping has gone out, and has had no answer


def kill_host(schedule, machine):
    if machine.host and machine.host.is_alive:
        machine.host.kill()
        schedule.record.host_is_lost(machine)
        machine.fate.call_later(schedule.chance.choice([0.05, 1, 4]), machine.start_host)


def freeze_host(schedule, machine):
    if machine.host and not machine.host.frozen_until:
        seconds = schedule.chance.choice([2, 6, 26])
        machine.host.freeze(schedule.kernel.now + seconds)
        schedule.record.host_freezes(machine, seconds)


def kill_daemon(schedule, machine):
    if machine.replica and not machine.process.frozen_until:
        machine.show_mirror(schedule.ledger)
        machine.crash()
        seconds = schedule.chance.choice([0.05, 0.3, 2])
        machine.starts_at = schedule.kernel.now + seconds
        schedule.record.trouble([machine], seconds + 1)


def kill_host_and_daemon(schedule, machine):
    kill_daemon(schedule, machine)
    kill_host(schedule, machine)


def freeze_machine(schedule, machine):
    """As a laptop that is shut for a moment, or for longer than a host may be silent."""
    if machine.replica and not machine.process.frozen_until:
        seconds = schedule.chance.choice([3, 24])
        for process in filter(None, [machine.process, machine.host, machine.lander]):
            process.freeze(schedule.kernel.now + seconds)
        schedule.record.trouble([machine], seconds + 1)


def kill_lander(schedule, machine):
    if machine.lander:
        machine.lander.kill()


def stall_relay(schedule, machine):
    for relay in schedule.relays:
        relay.process.freeze(schedule.kernel.now + 2)
    schedule.record.trouble(schedule.machines, 3)


def restart_relay(schedule, machine):
    if (relay := schedule.chance.choice(schedule.relays)).process.is_alive:
        relay.crash()
        machine.fate.call_later(seconds := schedule.chance.choice([0.3, 2]), relay.start)
        schedule.record.trouble(schedule.machines, 2 * seconds + 1)


def cut_off_briefly(schedule, machine):
    _cut_off(schedule, machine, schedule.chance.choice([1.5, 4, 9]))


def cut_off_past_lease(schedule, machine):
    _cut_off(schedule, machine, LEASE_SECONDS + 6)


def lose_messages(schedule, machine):
    schedule.last_active = machine
    faults.lose_messages(schedule)
    schedule.record.trouble(schedule.machines, UNNOTICED_SECONDS)


def _cut_off(schedule, machine, seconds):
    route = machine.route
    route.down_until = max(route.down_until, schedule.kernel.now + seconds)
    schedule.record.trouble([machine], seconds + min(seconds, RECONNECT_SECONDS))


FAULTS = [
    kill_host,
    freeze_host,
    kill_daemon,
    kill_host_and_daemon,
    freeze_machine,
    kill_lander,
    stall_relay,
    restart_relay,
    cut_off_briefly,
    cut_off_past_lease,
    lose_messages,
]

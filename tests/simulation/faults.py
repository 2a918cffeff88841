"""What can go wrong. Each takes the schedule that it happens in."""


def cut_connection(schedule):
    """Both ends notice, and what was on its way may or may not arrive."""
    for socket in _some_machine(schedule).route.sockets:
        socket.abort()


def lose_messages(schedule):
    """In one direction, and neither end is told."""
    if socket := _some_socket(schedule):
        socket.is_losing = True


def delay_messages(schedule):
    """They may arrive after those of a later connection, or a later daemon."""
    if socket := _some_socket(schedule):
        socket.held_until = max(socket.held_until, _soon(schedule))


def repeat_messages(schedule):
    if socket := _some_socket(schedule):
        socket.repeats += 2


def partition(schedule):
    route = _some_machine(schedule).route
    route.down_until = max(route.down_until, _soon(schedule))


def crash_daemon(schedule):
    if (machine := _some_machine(schedule)).replica:
        machine.show_mirror(schedule.ledger)
        machine.crash()


def freeze_daemon(schedule):
    if (machine := _some_machine(schedule)).replica:
        machine.process.freeze(_soon(schedule))


def crash_relay(schedule):
    if (relay := schedule.chance.choice(schedule.relays)).process.is_alive:
        relay.crash()


def freeze_relay(schedule):
    schedule.chance.choice(schedule.relays).process.freeze(_soon(schedule))


def spoil_commit(schedule):
    mishaps = ["fails", "seems to fail", "relay dies before", "relay dies after"]
    schedule.database.mishap = schedule.chance.choice(mishaps)


def jump_clock(schedule):
    host = schedule.chance.choice([*schedule.relays, _some_machine(schedule)])
    seconds = schedule.chance.choice([-3600, -20, -2, 2, 20, 3600])
    schedule.kernel.note(host.name, "clock jumps", seconds)
    host.clock_error += seconds
    schedule.furthest_error = max(
        schedule.furthest_error, *(x.clock_error for x in schedule.relays)
    )
    schedule.ledger.jumped += abs(seconds)


def pass_time(schedule):
    """As for a laptop that sleeps: past a lease, or past a session's life, with no timer firing."""
    seconds = schedule.chance.choice([30, 700, 24 * 3600])
    schedule.kernel.note(seconds, "seconds pass")
    schedule.kernel.slept += seconds
    if seconds > 3600:  # no connection or packet lasts that long
        for relay in schedule.relays:
            for socket in relay.process.sockets:
                socket.vanish()
                socket.peer.vanish()


def _some_machine(schedule):
    """Mostly the one that has just acted, whose messages are in flight."""
    machine = schedule.chance.choice([schedule.last_active] * 3 + schedule.machines)
    schedule.kernel.note("at", machine.name)
    return machine


def _some_socket(schedule):
    sockets = _some_machine(schedule).route.sockets
    return schedule.chance.choice(sockets) if sockets else None


def _soon(schedule):
    return schedule.kernel.now + schedule.chance.choice([0.3, 1.5, 4, 12])


FAULTS = [
    cut_connection,
    lose_messages,
    delay_messages,
    repeat_messages,
    partition,
    crash_daemon,
    freeze_daemon,
    crash_relay,
    freeze_relay,
    spoil_commit,
    jump_clock,
    pass_time,
]

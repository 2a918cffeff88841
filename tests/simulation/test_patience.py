"""How long a hook waits for a relay that does not answer, in simulated time."""

from knoot.daemon.sync.replica import PATIENCE_SECONDS
from tests.simulation.test_found import scene  # noqa: F401


def test_a_frozen_relay_is_waited_for_once(scene):  # noqa: F811
    def seconds_to_join(session):
        began = scene.kernel.now
        scene.join(scene.ana, session)
        return scene.kernel.now - began

    seconds_to_join("early")
    scene.relay.process.freeze(scene.kernel.now + 60)
    waits = [seconds_to_join(session) for session in "abc"]
    assert [seconds >= PATIENCE_SECONDS for seconds in waits] == [True, False, False]

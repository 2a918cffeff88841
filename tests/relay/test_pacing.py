from knoot.relay.pacing import PRESENT_SECONDS, QuietTeams, Share


def spent(share, team, now):
    """Its whole burst."""
    assert {share.wait_for(team, 1, now) for _ in range(100)} == {0}


def test_a_team_that_is_alone_is_never_slowed_and_owes_nothing():
    share = Share(100, 5, QuietTeams())
    assert {share.wait_for("loud", 1, 0) for _ in range(5_000)} == {0}
    share.wait_for("quiet", 1, 0)
    assert share.wait_for("loud", 1, 0) == 0.01


def test_beside_a_quiet_team_it_waits_its_turn_and_then_is_refused():
    share = Share(100, 5, QuietTeams())
    share.wait_for("quiet", 1, 0)
    spent(share, "loud", 0)
    waits = [share.wait_for("loud", 1, 0) for _ in range(200)]
    assert waits == [n / 100 for n in range(1, 102)] + [None] * 99
    assert share.wait_for("quiet", 1, 0) == 0
    assert share.wait_for("loud", 1, 1.02) == 0  # the refusals cost it nothing


def test_it_is_free_again_when_the_quiet_team_has_gone():
    share = Share(100, 5, QuietTeams())
    share.wait_for("quiet", 1, 0)
    spent(share, "loud", PRESENT_SECONDS)
    assert share.wait_for("loud", 1, PRESENT_SECONDS) == 0


def test_two_loud_teams_do_not_slow_each_other():
    share = Share(100, 5, QuietTeams())
    for team in ("one", "two"):
        spent(share, team, 0)
    assert share.wait_for("one", 1, 0) == share.wait_for("two", 1, 0) == 0


def test_what_turned_out_dear_is_paid_for_at_the_next_turn():
    share = Share(100, 5, QuietTeams())
    share.wait_for("quiet", 1, 0)
    share.charge("loud", 549, 0)
    assert share.wait_for("loud", 1, 0) == 0.5


def test_its_savings_pay_for_a_few_big_things_and_not_for_a_rush():
    share = Share(100, 10, QuietTeams())
    share.wait_for("quiet", 1, 0)
    assert [share.wait_for("big", 300, 0) for _ in range(3)] == [0, 0, 0]
    assert [share.wait_for("rush", 30, 0) for _ in range(6)] == [0, 0, 0, 0, 0.01, 0.26]


def test_one_thing_beyond_all_its_savings_is_not_held_up_but_the_next_is_refused():
    share = Share(100, 10, QuietTeams())
    share.wait_for("quiet", 1, 0)
    assert [share.wait_for("big", cost, 0) for cost in (5_000, 1)] == [0, None]


def test_a_teams_busy_console_does_not_cost_its_claims_their_protection():
    commands = Share(100, 5, quiet_teams := QuietTeams())
    requests = Share(100, 5, quiet_teams)
    commands.wait_for("quiet", 1, 0)
    spent(requests, "quiet", 0)
    spent(commands, "loud", 0)
    assert commands.wait_for("loud", 1, 0) == 0.01

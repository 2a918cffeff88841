"""Leases are renewed in claims that the relay will take."""

from datetime import UTC, datetime, timedelta
from unittest.mock import Mock

from knoot.core import wire
from knoot.core.state import Place
from knoot.daemon.hooks.renewal import _renew


def test_a_thousand_long_paths_are_all_renewed_in_claims_that_fit_a_frame():
    now, paths = datetime.now(UTC), [f"{'deep/' * 800}{number}" for number in range(1_000)]
    due = {"agent": "", "place": Place(), "strict": False, "soft": True, "seconds": 600}
    replica = Mock(now=lambda: now)
    replica.state.leases_of.return_value = [
        Mock(path=path, expires=now + timedelta(seconds=5), **due) for path in paths
    ]
    _renew(replica, "one")
    claims = [call.args[0] for call in replica.post.call_args_list]
    assert [path for claim in claims for path in claim.paths] == paths
    assert max(len(wire.encode(claim)) for claim in claims) < wire.MAX_FRAME_BYTES

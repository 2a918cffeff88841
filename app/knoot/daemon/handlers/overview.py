"""Who is in a repository, as `who` and `watch` show it."""

from knoot.core.commands import session_id
from knoot.core.state import Session, State
from knoot.core.teamwork import views
from knoot.core.teamwork.views import Json
from knoot.daemon.workspace.sites import Site


def overview(site: Site, plans: dict[str, str]) -> Json:
    replica = site.replica
    sessions = replica.state.sessions.values()
    return {
        "repo": replica.repo,
        "online": replica.is_online,
        "people": views.people(replica.state),
        "seq": replica.state.seq,
        "sessions": [
            _session_view(replica.state, x, site) | {"plan": plans.get(x.key)} for x in sessions
        ],
    }


def _session_view(state: State, session: Session, site: Site) -> Json:
    now = site.replica.now()
    leases = {lease.path: lease for lease in state.leases_of(session) if lease.expires > now}
    return {
        "handle": session.handle,
        "id": session_id(session.key) if site.replica.context().owns(session.key) else "",
        "name": session.name,
        "author": session.author,
        "client": session.client,
        "branch": session.place.branch,
        "this_checkout": session.place.tree == site.place.tree,
        "intent": session.intent,
        "started": session.started,
        "age_seconds": round((now - session.started).total_seconds()),
        "held": [
            {
                "path": path,
                "branch": lease.place.branch,
                "expires": lease.expires,
                "seconds_left": round((lease.expires - now).total_seconds()),
            }
            for path, lease in leases.items()
        ],
        **views.participant(state, session),
        "waiting_for": sorted({wait.path for wait in state.waits_of(session)}),
    }

"""What `/metrics` reports. No label names a team, a person or a repository."""

from prometheus_client import Counter, Gauge, Histogram

_BUCKETS = 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5

EVENTS = Counter("knoot_events", "Events that this relay committed")
COMMIT_SECONDS = Histogram("knoot_commit_seconds", "To make a batch durable", buckets=_BUCKETS)
OVERTAKEN = Counter("knoot_commits_overtaken", "Commits that lost their position to another relay")
EVENTS_DROPPED = Counter("knoot_events_dropped", "Events that retention removed")
LIMITED = Counter("knoot_limited", "Refusals at a limit", ["limit"])
PACED_SECONDS = Counter("knoot_paced_seconds", "How long teams past their share have waited")
REQUESTS = Counter("knoot_http_requests", "HTTP requests", ["method", "route", "status"])

# These are set when they are asked for.
CONNECTIONS = Gauge("knoot_connections", "Open WebSockets, one for each daemon and repository")
STREAMS = Gauge("knoot_streams_loaded", "Repositories whose state is in memory")
DATABASE_UP = Gauge("knoot_database_up", "1 if the database answers")
LAST_BACKUP = Gauge("knoot_last_backup_timestamp_seconds", "0 if there is none")
LAST_SYNC = Gauge("knoot_last_replica_sync_timestamp_seconds", "0 if replication is off")

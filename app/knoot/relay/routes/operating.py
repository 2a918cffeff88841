"""For load balancers and monitors."""

import asyncio

import prometheus_client
from fastapi import APIRouter, Request, Response

from knoot import __version__
from knoot.core.wire import LOCAL_TEAM
from knoot.relay import auth, metrics
from knoot.relay.dependencies import Relay
from knoot.relay.errors import Denied, Unavailable
from knoot.relay.operating import health, replication
from knoot.relay.tables import Team

router = APIRouter()


@router.get("/healthz")
@router.head("/healthz", include_in_schema=False)
async def healthz() -> dict[str, str]:
    """The process is alive."""
    return {"status": "ok", "service": "knoot", "version": __version__}


@router.get("/readyz")
@router.head("/readyz", include_in_schema=False)
async def readyz(relay: Relay) -> dict[str, str]:
    """Its database answers too. If not, 503."""
    await relay.database.query(lambda db: db.get_one(Team, LOCAL_TEAM))
    return await healthz()


@router.get("/metrics", include_in_schema=False)
async def report(request: Request, relay: Relay) -> Response:
    if not auth.is_operators(auth.bearer_of(request), relay.settings):
        raise Denied(401, "Metrics are for the operator. Send KNOOT_RELAY_TOKEN as a bearer token.")
    metrics.CONNECTIONS.set(len(relay.hub.connected))
    metrics.STREAMS.set(relay.hub.streams_loaded)
    try:
        taken, _ = await asyncio.to_thread(health.last_backup, relay.database)
    except Unavailable:
        metrics.DATABASE_UP.set(0)
    else:
        metrics.DATABASE_UP.set(1)
        metrics.LAST_BACKUP.set(taken.timestamp() if taken else 0)
    replica = replication.report_of(relay.database)
    metrics.LAST_SYNC.set(replica.synced.timestamp() if replica and replica.synced else 0)
    page = prometheus_client.generate_latest()
    return Response(page, media_type=prometheus_client.CONTENT_TYPE_PLAIN_0_0_4)

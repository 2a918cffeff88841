"""`knoot edit` and `knoot present`, which make a person a session."""

from msgspec import Struct

from knoot.api import people as api
from knoot.core.commands import MAX_INTENT_CHARS
from knoot.core.redact import mask_secrets
from knoot.core.state import PERSON
from knoot.core.text import clip, one_line
from knoot.daemon.guard.editors import Editors
from knoot.daemon.handlers.call import Call
from knoot.daemon.handlers.mail import hand_out
from knoot.daemon.handlers.sessions import save_queued
from knoot.daemon.messaging import inbox
from knoot.daemon.workspace.scope import Scope
from knoot.daemon.workspace.sessions import LocalSessions
from knoot.daemon.workspace.sites import Site, Sites


class PeopleHandlers(Struct):
    sites: Sites
    sessions: LocalSessions
    editors: Editors

    async def edit(self, request: api.Edit, call: Call) -> api.Presence:
        """Their mail waits, because the editor has the terminal."""
        site, scope = await self._arrive(request, call)
        files = await self.editors.edit(scope, request.paths)
        await save_queued(site)
        return api.Presence(site.place, files, [])

    async def present(self, request: api.Present, call: Call) -> api.Presence:
        site, scope = await self._arrive(request, call)
        files = await self.editors.present(scope, site, request.paths)
        mail = await hand_out(inbox.waiting(site, request.session), scope.session, call)
        await save_queued(site)
        return api.Presence(site.place, files, mail)

    async def leave(self, request: api.Leave, call: Call) -> api.Presence:
        """Messages go to the person's inbox. Notices would go with the session."""
        site, scope = await self._arrive(request, call)
        notices = [x for x in inbox.waiting(site, request.session) if x.letter.kind != "message"]
        mail = await hand_out(notices, scope.session, call)
        await self.editors.leave(scope)
        await save_queued(site)
        return api.Presence(site.place, [], mail)

    async def _arrive(self, request: api.AsPerson, call: Call) -> tuple[Site, Scope]:
        site, session = await call.site(), self.sessions.get(request.session, call.user)
        session.record.intent = clip(mask_secrets(one_line(request.doing)), MAX_INTENT_CHARS)
        scope = Scope(self.sites, session, call.cwd, call.variables, client=PERSON)
        await scope.arrive()
        return site, scope

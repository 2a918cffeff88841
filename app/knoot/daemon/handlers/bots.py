"""What a host reports of a turn, and what `knoot bot approve` asks."""

import os
import re
from pathlib import Path

import msgspec

from knoot.bots.config import KINDS, OWN
from knoot.bots.protocol import Attending, Job, Report
from knoot.core.proofs import is_handle_of
from knoot.core.teamwork import roster
from knoot.core.teamwork.commands import Step, StopTurn
from knoot.core.teamwork.views import Json
from knoot.daemon.bots import screening
from knoot.daemon.bots.hosted import HostedBot
from knoot.daemon.handlers.callers import Origin
from knoot.daemon.messaging import catching_up
from knoot.daemon.parts import Parts
from knoot.daemon.server import Request
from knoot.machine.home import Problem
from knoot.memory import vetting

BACKGROUND_BYTES = 12_000
MAX_TEAMMATES = 30
WAITING = "waiting for its owner's approval"
_APPROVING = re.compile(r"knoot\b.*\bapprove", re.DOTALL)


class _Approving(msgspec.Struct):
    origin: Origin = msgspec.field(default_factory=Origin)
    ancestors: list[int] = []
    id: str = ""
    is_allowed: bool = False


async def answer(parts: Parts, request: Request) -> object:
    if request.kind == "bot_attend":
        attending = msgspec.json.decode(request.body, type=Attending)
        return await parts.hosts.attend(attending, request.variables)
    if request.kind == "bot_line":
        await parts.hosts.hold_line(msgspec.json.decode(request.body, type=str))
    if request.kind == "bot_approve":
        return _approve(parts, request)
    return await _report(parts, msgspec.json.decode(request.body, type=Report))


async def _report(parts: Parts, report: Report) -> object:
    hosted = parts.hosts.current(report.bot)
    if hosted is None:
        raise Problem("The daemon does not know this bot yet.")
    if (job := hosted.job) is None or job.id != report.job:
        return {"is_known": False, "has_fired": False}
    match report.action:
        case "started":
            hosted.note_process(report.process)
        case "material":
            return await _material(parts, hosted, job, report.heard)
        case "hooked":
            return {"is_known": _is_hook_known(hosted), "has_fired": hosted.is_hooked}
        case "verdict":
            return parts.hosts.referrals(report.bot, job).verdicts.get(report.text, "")
        case "referred":
            return {"calls": parts.hosts.referrals(report.bot, job).take()}
        case "approved":
            parts.hosts.referrals(report.bot, job).approve(report.call)
        case "step" if not _awaits_approval(parts, hosted):
            await _step(hosted, job, report.text, report.path)
        case "approval":
            parts.hosts.set_approval(hosted, report.approval, settled=report.text)
            await _step(hosted, job, WAITING if _awaits_approval(parts, hosted) else "think")
        case "stop" if me := hosted.me:
            await hosted.site.replica.attempt(
                StopTurn(name=hosted.owner.partition("@")[0], bot=me.handle)
            )
        case "done" | "failed":
            parts.hosts.clear_approvals(hosted)
            await hosted.finish(report.text, is_done=report.action == "done")
            parts.hosts.nudge(hosted)
    return None


def _awaits_approval(parts: Parts, hosted: HostedBot) -> bool:
    return any(approval.bot == hosted.bot.name for approval in parts.hosts.approvals())


async def _step(hosted: HostedBot, job: Job, kind: str, path: str = "") -> None:
    """The path goes along only if it is one that a lease could show anyway."""
    checkout = hosted.site.checkout
    real = os.path.realpath(os.path.join(hosted.bot.workspace, path.replace("\0", "")))
    shown = checkout.leasable(real) if path and real.startswith(f"{checkout.root}/") else None
    if shown and (vetting.is_secret_file(shown) or not os.path.isdir(os.path.dirname(real))):
        shown = None
    kind = kind if kind in (*KINDS, OWN, WAITING) else "other"
    step = Step(session=hosted.bot.session, thread=job.thread, kind=kind, path=(shown or "")[:256])
    if hosted.site.replica.is_online and hosted.me and not hosted.is_withdrawn:
        await hosted.site.replica.tell(step)


async def _material(parts: Parts, hosted: HostedBot, job: Job, heard: int) -> Json:
    """Without the words of anyone whom it may not hear, or that its session has heard."""
    replica, me = hosted.site.replica, hosted.me
    name = hosted.bot.name
    handle = me.handle if me and is_handle_of(me.handle, name) else name
    whole = await catching_up.fetch(
        replica, [handle, job.sender], job.text, job.thread, job.message
    )
    newest = max((said["seq"] for said in whole.found["recap"]), default=0)
    background = screening.background(verifier := hosted.verifier, whole)
    background.found["recap"] = [
        said
        for said in background.found["recap"]
        if not heard or (said["seq"] > heard and said["from"] != handle)
    ]
    others = [x.key for x in roster.agents(replica.state) if x is not me][:MAX_TEAMMATES]
    teammates, text = (
        screening.teammates(verifier, parts.sessions, others),
        background.text(BACKGROUND_BYTES),
    )
    return {"handle": handle, "teammates": teammates, "background": text, "newest": newest}


def _is_hook_known(hosted: HostedBot) -> bool:
    if hosted.is_hooked:
        return True
    from knoot.agents import registry as install

    return install.is_proven_by_any_hook(hosted.client, Path(hosted.site.checkout.root))


def _approve(parts: Parts, request: Request) -> object:
    asked = msgspec.json.decode(request.body, type=_Approving)
    commands = (line for x in parts.sessions.loaded.values() for line in x.open_commands.values())
    if (
        asked.origin.client_sessions
        or request.variables.keys() & {"KNOOT_BOT", "KNOOT_SESSION"}
        or any(x.process in asked.ancestors for x in parts.hosts.hosted_bots.values())
        or (not asked.origin.has_terminal and any(map(_APPROVING.search, commands)))
    ):
        raise Problem(
            "Only a bot's owner approves, and not from inside an agent. Use a terminal of your own."
        )
    if asked.id:
        parts.hosts.answer(asked.id, asked.is_allowed)
    return parts.hosts.approvals()

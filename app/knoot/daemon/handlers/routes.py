"""The function that carries out each operation of `knoot.api.operations`."""

from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any

from msgspec import Struct

from knoot.api import (
    bots,
    chat,
    conflicts,
    gateways,
    mail,
    memory,
    needs,
    people,
    rescue,
    sessions,
    status,
    tasks,
    trust,
    work,
)
from knoot.daemon.bots.hosts import Hosts
from knoot.daemon.foresight.lookouts import Lookouts
from knoot.daemon.guard.editors import Editors
from knoot.daemon.handlers import chat as in_chat
from knoot.daemon.handlers import gateways as of_gateways
from knoot.daemon.handlers import sessions as of_sessions
from knoot.daemon.handlers import tasks as on_board
from knoot.daemon.handlers.bots import BotHandlers
from knoot.daemon.handlers.call import Call
from knoot.daemon.handlers.conflicts import ConflictHandlers
from knoot.daemon.handlers.dispatch import Q, Route
from knoot.daemon.handlers.landing import LandingHandlers
from knoot.daemon.handlers.mail import MailHandlers
from knoot.daemon.handlers.memory import MemoryHandlers
from knoot.daemon.handlers.needs import NeedHandlers
from knoot.daemon.handlers.participant import Participant
from knoot.daemon.handlers.people import PeopleHandlers
from knoot.daemon.handlers.rescue import RescueHandlers
from knoot.daemon.handlers.rooms import RoomHandlers
from knoot.daemon.handlers.status import StatusHandlers
from knoot.daemon.handlers.trust import TrustHandlers
from knoot.daemon.memory.syncer import Syncers
from knoot.daemon.needs.reporter import Reporter
from knoot.daemon.tasks.followers import Followers
from knoot.daemon.workspace.sessions import LocalSessions
from knoot.daemon.workspace.sites import Sites


def routes(
    sites: Sites,
    local: LocalSessions,
    syncers: Syncers,
    hosts: Hosts,
    followers: Followers,
    editors: Editors,
    lookouts: Lookouts,
    rescuer: RescueHandlers,
    reporter: Reporter,
    pause: Callable[[], Awaitable[None]],
) -> list[Route[Any]]:
    daemon, overview = StatusHandlers(sites, pause), of_sessions.OverviewHandlers(syncers)
    person, letters = PeopleHandlers(sites, local, editors), MailHandlers(sites, local)
    entries, hosted = MemoryHandlers(syncers, local), BotHandlers(hosts, sites, local)
    keys, rooms = TrustHandlers(syncers), RoomHandlers(syncers)
    looking, landing = on_board.Looking(followers), LandingHandlers(followers)
    waiting, ports = (
        NeedHandlers(sites, reporter),
        of_gateways.GatewayHandlers(sites, syncers, hosts),
    )

    def in_team(request: type[Q], act: Callable[[Q, Participant], Awaitable[Struct]]) -> Route[Q]:
        @wraps(act)
        async def handler(asked: Q, call: Call) -> Struct:
            site = await call.site()
            session = (await call.identify(site)).session
            return await act(asked, Participant(call, site, session, local, syncers))

        return Route(request, handler)

    return [
        Route(status.GetStatus, daemon.status),
        Route(status.Settle, daemon.settle),
        Route(status.Pause, daemon.pause),
        Route(needs.ListNeeds, waiting.list_needs),
        Route(needs.Dismiss, waiting.dismiss),
        # Sessions and their files
        Route(sessions.Who, overview.who),
        Route(sessions.Watch, overview.watch),
        Route(conflicts.FindConflicts, ConflictHandlers(lookouts).find),
        Route(sessions.Release, of_sessions.release),
        Route(sessions.EndOwnSession, of_sessions.end_own),
        Route(people.Edit, person.edit),
        Route(people.Present, person.present),
        Route(people.Leave, person.leave),
        Route(rescue.Rescue, rescuer.rescue),
        # Mail and chat
        Route(mail.SendMail, letters.send),
        Route(mail.ReadInbox, letters.read),
        Route(mail.WaitForMail, letters.wait),
        in_team(chat.Say, in_chat.say),
        in_team(chat.Ask, in_chat.ask),
        in_team(chat.Reply, in_chat.reply),
        in_team(chat.CancelAsk, in_chat.cancel_ask),
        in_team(chat.CollectReplies, in_chat.collect),
        in_team(chat.Introduce, in_chat.introduce),
        in_team(chat.StopTurn, in_chat.stop_turn),
        # Tasks
        in_team(tasks.GetBoard, looking.board),
        in_team(tasks.GetStory, looking.story),
        in_team(tasks.AddTasks, on_board.add),
        in_team(tasks.EditTask, on_board.edit),
        in_team(tasks.ClaimTask, on_board.claim),
        in_team(tasks.Bid, on_board.bid),
        in_team(tasks.Assign, on_board.assign),
        in_team(tasks.Conclude, on_board.conclude),
        in_team(tasks.SetPolicy, on_board.set_policy),
        in_team(work.GetQueue, landing.queue),
        in_team(work.HoldLanding, landing.hold),
        in_team(work.ReportLanding, landing.report),
        # Memory
        Route(memory.Recall, entries.recall),
        Route(memory.Publish, entries.publish),
        Route(memory.Forget, entries.forget),
        Route(memory.GetMemoryStatus, entries.status),
        # Trust
        Route(trust.GetMembership, keys.membership),
        Route(trust.IssueVoucher, keys.issue_voucher),
        Route(trust.ListUnvouched, keys.unvouched),
        Route(trust.PinMember, keys.pin),
        Route(trust.Vouch, keys.vouch),
        Route(trust.ListDevices, rooms.devices),
        Route(trust.ApproveDevice, rooms.approve),
        Route(trust.GetApproval, rooms.approval),
        Route(trust.SetApproval, rooms.approval),
        # Gateways
        Route(gateways.JoinChannel, ports.join),
        Route(gateways.LeaveChannel, ports.leave),
        in_team(gateways.ListChannels, of_gateways.list_channels),
        in_team(gateways.MakeCode, of_gateways.make_code),
        in_team(gateways.Unlink, of_gateways.unlink),
        Route(gateways.Follow, ports.follow),
        Route(gateways.Forward, ports.forward),
        Route(gateways.UseCode, ports.use_code),
        Route(gateways.PressButton, ports.press),
        # Hosted bots
        Route(bots.ListApprovals, hosted.list_approvals),
        Route(bots.AnswerApproval, hosted.answer_approval),
        Route(bots.Poll, hosted.poll),
        Route(bots.StayConnected, hosted.stay_connected),
        Route(bots.ReportProcess, hosted.note_process),
        Route(bots.GetBriefing, hosted.briefing),
        Route(bots.CheckHook, hosted.check_hook),
        Route(bots.GetHookVerdict, hosted.hook_verdict),
        Route(bots.TakeDeferred, hosted.take_deferred),
        Route(bots.AllowDeferred, hosted.allow_deferred),
        Route(bots.ReportStep, hosted.step),
        Route(bots.OpenApproval, hosted.open_approval),
        Route(bots.CloseApproval, hosted.close_approval),
        Route(bots.StopAsOwner, hosted.stop_as_owner),
        Route(bots.ReportReadiness, hosted.note_readiness),
        Route(bots.ReportErrand, hosted.note_errand),
        Route(bots.ReportAnswer, hosted.note_answer),
        Route(bots.FinishTurn, hosted.finish_turn),
    ]

"""Every operation of the daemon: its request, its result, and who may call it."""

from collections.abc import Mapping
from enum import Flag, auto
from typing import Any, Generic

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
from knoot.api.base import Done, R, Request
from knoot.core.teamwork.view_types import AskView


class Caller(Flag):
    PERSON = auto()
    SESSION = auto()  # a command or an MCP tool that someone's agent runs
    BOT = auto()  # the same, of a bot in a turn for its owner
    GUEST = auto()  # of a bot in a turn for a guest, who may conclude that turn's task alone
    IDLE_BOT = auto()  # of a bot between turns
    HOST = auto()  # `knoot bot run`


PERSON, HOST = Caller.PERSON, Caller.HOST
NO_BOTS = Caller.PERSON | Caller.SESSION
NO_GUESTS = NO_BOTS | Caller.BOT
GUESTS_TOO = NO_GUESTS | Caller.GUEST
ANYONE = GUESTS_TOO | Caller.IDLE_BOT

NOT_IN_A_TURN = "This bot is not in a turn, so it can do nothing."
NOT_FOR_GUESTS = "This turn was started by a guest, so it cannot do that. Say so in your reply."
NOT_FOR_YOU = "Only `knoot bot run` can make that request, and it can make no other kind."
ONLY_THE_OWNER = (
    "Only a bot's owner approves, and not from inside an agent. Use a terminal of your own."
)

# What a caller who is refused is told, where there is more to say than the above.
_NO_INBOX = {
    Caller.BOT | Caller.GUEST: (
        "A bot has no inbox. End your turn, and you will be woken for what comes."
    )
}
_ONE_TASK = {Caller.BOT: "A bot is given one task at a time. End your turn to get the next."}
_NO_STORY = {Caller.BOT: "A bot is told what it needs of a task. `knoot task ls` lists the others."}
_NO_LANDING = {
    Caller.BOT: ("A bot cannot run `knoot land`. End your turn, and knoot handles the rest.")
}
_NO_VOUCHING = {
    Caller.BOT: ("A bot cannot approve machines or browsers. Its owner does that, in a terminal.")
}
_A_PERSON = {NO_GUESTS: "Only a person approves, and not from inside an agent. Use a terminal."}
_NO_NEEDS = {NO_GUESTS: "Only a person can use that list, in a terminal or in the console."}
_NO_GATEWAYS = {NO_GUESTS: "Only a person does that, and not from inside an agent. Use a terminal."}
_THE_OWNER = {ANYONE: ONLY_THE_OWNER}
_USUAL = {Caller.IDLE_BOT: NOT_IN_A_TURN, Caller.GUEST: NOT_FOR_GUESTS}


class Operation(Struct, Generic[R], frozen=True):
    request: type[Request[R]]
    result: type[R]
    callers: Caller
    refusals: Mapping[Caller, str] = {}
    waits: bool = False  # it ends when its client goes; others finish what they began
    while_paused: bool = False

    def refusal(self, caller: Caller) -> str:
        """Empty if it is allowed."""
        if caller in self.callers:
            return ""
        reasons = (*self.refusals.items(), *_USUAL.items())
        return next((text for callers, text in reasons if caller in callers), NOT_FOR_YOU)


_TABLE: list[Operation[Any]] = [
    Operation(status.GetStatus, status.Status, ANYONE),
    Operation(status.Settle, Done, ANYONE),
    Operation(status.Pause, Done, ANYONE, while_paused=True),
    Operation(needs.ListNeeds, needs.Needs, NO_BOTS, _NO_NEEDS),
    Operation(needs.Dismiss, Done, PERSON, _NO_NEEDS),
    # Sessions and their files
    Operation(sessions.Who, sessions.Overview, ANYONE),
    Operation(sessions.Watch, sessions.Overview, NO_GUESTS, waits=True),
    Operation(conflicts.FindConflicts, conflicts.Conflicts, NO_GUESTS),
    Operation(sessions.Release, sessions.Released, NO_GUESTS),
    Operation(sessions.EndOwnSession, Done, NO_GUESTS),
    Operation(people.Edit, people.Presence, NO_GUESTS),
    Operation(people.Present, people.Presence, NO_GUESTS),
    Operation(people.Leave, people.Presence, NO_GUESTS),
    Operation(rescue.Rescue, rescue.Rescued, NO_GUESTS),
    # Mail and chat
    Operation(mail.SendMail, mail.Sent, NO_GUESTS),
    Operation(mail.ReadInbox, mail.Inbox, NO_BOTS, _NO_INBOX),
    Operation(mail.WaitForMail, mail.Inbox, NO_BOTS, _NO_INBOX, waits=True),
    Operation(chat.Say, chat.Posted, GUESTS_TOO),
    Operation(chat.Ask, chat.Posted, GUESTS_TOO),
    Operation(chat.Reply, chat.Posted, GUESTS_TOO),
    Operation(chat.CancelAsk, AskView, GUESTS_TOO),
    Operation(chat.CollectReplies, AskView, ANYONE, waits=True),
    Operation(chat.Introduce, chat.Introduction, NO_GUESTS),
    Operation(chat.StopTurn, chat.Stopped, NO_GUESTS),
    # Tasks
    Operation(tasks.GetBoard, tasks.Board, ANYONE),
    Operation(tasks.GetStory, tasks.Story, NO_BOTS, _NO_STORY),
    Operation(tasks.AddTasks, tasks.Added, GUESTS_TOO),
    Operation(tasks.EditTask, tasks.TaskChanged, NO_GUESTS),
    Operation(tasks.ClaimTask, tasks.TaskChanged, NO_BOTS, _ONE_TASK),
    Operation(tasks.Bid, tasks.TaskChanged, NO_GUESTS),
    Operation(tasks.Assign, tasks.TaskChanged, NO_GUESTS),
    Operation(tasks.Conclude, tasks.TaskChanged, GUESTS_TOO),
    Operation(tasks.SetPolicy, tasks.PolicyChanged, NO_GUESTS),
    Operation(work.GetQueue, work.Queue, NO_BOTS, _NO_LANDING, waits=True),
    Operation(work.HoldLanding, work.Turn, NO_BOTS, _NO_LANDING),
    Operation(work.ReportLanding, Done, NO_BOTS, _NO_LANDING),
    # Memory
    Operation(memory.Recall, memory.Recalled, GUESTS_TOO),
    Operation(memory.Publish, memory.Published, NO_GUESTS),
    Operation(memory.Forget, memory.Forgotten, NO_GUESTS),
    Operation(memory.GetMemoryStatus, memory.MemoryStatus, NO_GUESTS),
    # Trust
    Operation(trust.GetMembership, trust.Membership, NO_BOTS, _NO_VOUCHING),
    Operation(trust.IssueVoucher, trust.Voucher, NO_BOTS, _NO_VOUCHING),
    Operation(trust.ListUnvouched, trust.Candidates, NO_BOTS, _NO_VOUCHING),
    Operation(trust.PinMember, trust.Pinned, NO_BOTS, _NO_VOUCHING),
    Operation(trust.Vouch, trust.Candidate, PERSON, _NO_VOUCHING | _A_PERSON),
    Operation(trust.ListDevices, trust.Devices, NO_GUESTS),
    Operation(trust.ApproveDevice, trust.Admitted, PERSON, _A_PERSON),
    Operation(trust.GetApproval, trust.RoomApproval, NO_GUESTS),
    Operation(trust.SetApproval, trust.RoomApproval, PERSON, _A_PERSON),
    # Gateways
    Operation(gateways.JoinChannel, gateways.Position, PERSON, _NO_GATEWAYS),
    Operation(gateways.LeaveChannel, Done, PERSON, _NO_GATEWAYS),
    Operation(gateways.ListChannels, gateways.Channels, NO_GUESTS),
    Operation(gateways.MakeCode, gateways.Code, PERSON, _NO_GATEWAYS),
    Operation(gateways.Unlink, Done, PERSON, _NO_GATEWAYS),
    Operation(gateways.Follow, gateways.News, HOST, waits=True),
    Operation(gateways.Forward, gateways.Outcome, HOST),
    Operation(gateways.UseCode, gateways.Outcome, HOST),
    Operation(gateways.PressButton, gateways.Outcome, HOST),
    # Hosted bots
    Operation(bots.ListApprovals, bots.Approvals, PERSON, _THE_OWNER),
    Operation(bots.AnswerApproval, Done, PERSON, _THE_OWNER),
    Operation(bots.Poll, bots.HostStatus, HOST, waits=True),
    Operation(bots.StayConnected, Done, HOST, waits=True),
    Operation(bots.ReportProcess, Done, HOST),
    Operation(bots.GetBriefing, bots.Briefing, HOST),
    Operation(bots.CheckHook, bots.HookStatus, HOST),
    Operation(bots.GetHookVerdict, bots.HookVerdict, HOST),
    Operation(bots.TakeDeferred, bots.Deferred, HOST),
    Operation(bots.AllowDeferred, Done, HOST),
    Operation(bots.ReportStep, Done, HOST),
    Operation(bots.OpenApproval, Done, HOST),
    Operation(bots.CloseApproval, Done, HOST),
    Operation(bots.StopAsOwner, Done, HOST),
    Operation(bots.ReportReadiness, Done, HOST),
    Operation(bots.ReportErrand, Done, HOST),
    Operation(bots.ReportAnswer, Done, HOST),
    Operation(bots.FinishTurn, Done, HOST),
]
OPERATIONS = {operation.request.__name__: operation for operation in _TABLE}

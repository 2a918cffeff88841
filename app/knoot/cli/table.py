"""Every command, in the order of `--help`. To add one, write its function and list it here."""

from typing import NamedTuple


class Command(NamedTuple):
    name: str
    module: str  # in `knoot.cli.commands`, imported only when the command is wanted
    function: str = ""  # if it is not `name`
    takes_text: bool = False  # which may start with a dash


class Group(NamedTuple):
    name: str
    help: str
    commands: list[Command]


_TASK = Group(
    "task",
    "Add, claim and finish tasks on the repository's shared board.\n\nExample: knoot task ls",
    [
        Command("add", "tasks"),
        Command("import", "importing", "import_plan"),
        Command("ls", "tasks", "list_tasks"),
        Command("show", "tasks", "show_task"),
        Command("edit", "tasks"),
        Command("claim", "tasks"),
        Command("bid", "tasks"),
        Command("assign", "tasks"),
        Command("done", "tasks"),
        Command("fail", "tasks"),
        Command("stop", "tasks"),
        Command("accept", "tasks"),
        Command("cancel", "tasks"),
        Command("retry", "tasks"),
    ],
)
_BOT = Group(
    "bot",
    "Set up and run bots: agents that start when they get a message or a task.\n\nExample: knoot "
    "bot ls",
    [
        Command("add", "bot_settings"),
        Command("ls", "bots", "list_bots"),
        Command("rm", "bots", "remove"),
        Command("guest", "bots"),
        Command("prompt", "bots"),
        Command("run", "bots"),
        Command("stop", "bots"),
        Command("approve", "bots"),
    ],
)
_NOTIFY = Group(
    "notify",
    "Get a notification when something is waiting for you.\n\nExample: knoot notify add "
    "ntfy://my-topic",
    [
        Command("add", "needs"),
        Command("ls", "needs", "list_addresses"),
        Command("rm", "needs", "remove"),
        Command("test", "needs", "try_out"),
    ],
)
_GATEWAY = Group(
    "gateway",
    "Connect a repository's chat to Slack or Discord.\n\nExample: knoot gateway ls",
    [
        Command("add", "gateways"),
        Command("ls", "gateways", "list_gateways"),
        Command("rm", "gateways", "remove"),
        Command("link", "gateways"),
        Command("unlink", "gateways"),
        Command("trust", "gateways"),
        Command("manifest", "gateways"),
    ],
)
_MEMBER = Group(
    "member",
    "Add, list and remove the people in your team.\n\nExample: knoot member add bo@example.com",
    [
        Command("add", "team", "add_member"),
        Command("invite", "team"),
        Command("invitations", "team", "list_invitations"),
        Command("withdraw", "team"),
        Command("ls", "team", "list_members"),
        Command("role", "team", "set_role"),
        Command("rm", "team", "remove_member"),
    ],
)
_KEY = Group(
    "key",
    "Manage device keys, with which each machine signs in to the relay.\n\nExample: knoot key ls",
    [
        Command("add", "team", "add_key"),
        Command("ls", "team", "list_keys"),
        Command("revoke", "team", "revoke_key"),
    ],
)
_ROOM = Group(
    "room",
    "Manage rooms, which decide who can see which repositories.\n\nExample: knoot room ls",
    [
        Command("add", "rooms"),
        Command("ls", "rooms", "list_rooms"),
        Command("admit", "rooms"),
        Command("dismiss", "rooms"),
        Command("move", "rooms"),
        Command("rm", "rooms", "remove"),
        Command("devices", "rooms"),
        Command("approve", "rooms"),
        Command("approval", "rooms"),
        Command("reset", "rooms"),
    ],
)
_SERVICE = Group(
    "service",
    "Keep the daemon running, under systemd or launchd.\n\nExample: knoot service install",
    [Command("install", "service"), Command("remove", "service")],
)
_ADMIN = Group(
    "admin",
    "Back up, restore and administer a relay, on the machine that runs it.\n\nExample: knoot "
    "admin status",
    [
        Command("status", "safekeeping"),
        Command("backup", "safekeeping"),
        Command("restore", "safekeeping"),
        Command("readmit", "safekeeping"),
        Command("copy", "safekeeping"),
        Command("quota", "admin"),
        Command("reset-password", "admin", "reset_password"),
        Command("key", "admin"),
    ],
)

SECTIONS: dict[str, list[Command | Group]] = {
    "Starting and stopping": [
        Command("demo", "processes"),
        Command("up", "processes"),
        Command("status", "setup"),
        Command("init", "setup"),
        Command("down", "processes"),
        Command("off", "processes"),
        Command("on", "processes"),
        _SERVICE,
    ],
    "Seeing what is happening": [
        Command("who", "looking"),
        Command("conflicts", "looking"),
        Command("watch", "looking"),
        Command("log", "looking"),
        Command("why", "looking"),
        Command("console", "team"),
    ],
    "Notifications and gateways": [Command("needs", "needs"), _NOTIFY, _GATEWAY],
    "Messages and files": [
        Command("msg", "talking", takes_text=True),
        Command("inbox", "talking"),
        Command("wait", "talking"),
        Command("release", "talking"),
        Command("edit", "files"),
        Command("present", "files"),
        Command("rescue", "files"),
    ],
    "Team memory": [
        Command("remember", "memory", takes_text=True),
        Command("cache", "memory", takes_text=True),
        Command("plan", "memory", takes_text=True),
        Command("recall", "memory"),
        Command("forget", "memory"),
    ],
    "Chat, tasks and bots": [
        Command("say", "chat", takes_text=True),
        Command("thread", "chat"),
        Command("ask", "chat"),
        Command("reply", "chat", takes_text=True),
        Command("introduce", "chat"),
        Command("wake", "chat"),
        _TASK,
        Command("land", "landing"),
        Command("policy", "tasks"),
        _BOT,
    ],
    "Your team": [
        Command("register", "registering"),
        Command("join", "joining"),
        Command("login", "joining"),
        Command("approve", "joining"),
        _MEMBER,
        _KEY,
        _ROOM,
        Command("audit", "team"),
    ],
    "Servers and hooks": [
        Command("relay", "serving"),
        _ADMIN,
        Command("daemon", "serving"),
        Command("hook", "setup"),
        Command("mcp", "serving"),
    ],
}

"""Where each command is, in the order of `--help`.

`module.function` is in `knoot.cli.commands`, and is imported only if it is wanted. The command
has the function's name, unless another comes before `=`. A bare word is one of `GROUPS`.
"""

SECTIONS = {
    "Starting and stopping": """processes.demo processes.up setup.status setup.init processes.down
        processes.off processes.on service""",
    "Looking": "looking.who looking.watch looking.log looking.why team.console",
    "Files and mail": """talking.msg talking.inbox talking.wait talking.release files.edit
        files.present files.rescue""",
    "Memory": "memory.remember memory.cache memory.plan memory.recall memory.forget",
    "Teamwork": """chat.say chat.thread chat.ask chat.reply chat.introduce chat.wake task
        tasks.policy bot""",
    "Your team": """registering.register joining.join joining.login joining.approve member key room
        team.audit""",
    "Servers and hooks": "serving.relay admin serving.daemon serving.hook serving.mcp",
}
# Their text may start with a dash.
TAKE_TEXT = ("msg", "say", "reply", "remember", "cache", "plan")

GROUPS = {
    "task": (
        "The task board.\n\nExample: knoot task ls",
        """tasks.add import=tasks.import_checklist ls=tasks.list_tasks tasks.claim tasks.bid
        tasks.assign tasks.done tasks.fail tasks.cancel tasks.retry""",
    ),
    "bot": (
        "Coding agents that sleep until spoken to.\n\nExample: knoot bot add docs --agent claude",
        """bots.add ls=bots.list_bots rm=bots.remove bots.guest bots.prompt bots.run bots.stop
        bots.approve""",
    ),
    "member": (
        "The people in your team.\n\nExample: knoot member add bo@example.com",
        """add=team.add_member team.invite invitations=team.list_invitations team.withdraw
        ls=team.list_members role=team.set_role rm=team.remove_member""",
    ),
    "key": (
        "Device keys: one for each machine.\n\nExample: knoot key ls",
        "add=team.add_key ls=team.list_keys revoke=team.revoke_key",
    ),
    "room": (
        "Rooms: who may see which repositories.\n\nExample: knoot room ls",
        """rooms.add ls=rooms.list_rooms rooms.admit rooms.dismiss rooms.move rm=rooms.remove
        rooms.devices rooms.approve rooms.approval rooms.reset""",
    ),
    "service": (
        "Keep the daemon running, under systemd or launchd.\n\nExample: knoot service install",
        "service.install service.remove",
    ),
    "admin": (
        "For the relay's operator, on its host.\n\n"
        "Example: knoot admin reset-password ana@example.com",
        """safekeeping.status safekeeping.backup safekeeping.restore safekeeping.readmit
        safekeeping.copy admin.quota reset-password=admin.reset_password admin.key""",
    ),
}


def places(entries: str) -> dict[str, str]:
    """Each entry, by its command's name."""
    pairs = (entry.rpartition("=") for entry in entries.split())
    return {name or place.rpartition(".")[2]: place for name, _, place in pairs}


def sections() -> dict[str, list[str]]:
    return {title: list(places(entries)) for title, entries in SECTIONS.items()}

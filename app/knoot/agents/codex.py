"""Codex."""

import json
import os
import pwd
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from knoot.agents import base, grants
from knoot.agents.base import File, Flaw, HookCall, Installed, Json, Moment, Tool, Variables, each
from knoot.git.files import read_bytes
from knoot.git.worktree import Worktree, find_root
from knoot.machine.home import Problem
from knoot.shell import RUNNING_PROGRAM

HOOKS_FILE = ".codex/hooks.json"  # of the main checkout, in a linked worktree too
RULES_FILE = ".codex/rules/knoot.rules"
CONFIG_FILE = ".codex/config.toml"
MANAGED = Path("/etc/codex")

_SHELL = Tool("shell", ("command", "cmd"), folder="workdir")
_HARMLESS = """
    close_agent create_goal followup_task get_goal interrupt_agent list_agent_models list_agents
    list_mcp_resource_templates list_mcp_resources read_mcp_resource request_permissions
    request_user_input resume_agent send_input send_message spawn_agent update_goal wait_agent
    web_search
"""
_TOOLS = {
    "apply_patch": Tool("patch", ("command",)),
    **dict.fromkeys(("exec_command", "shell_command", "shell", "local_shell"), _SHELL),
    "write_stdin": Tool("shell", ("chars",), dialect=RUNNING_PROGRAM, may_only_listen=True),
    "view_image": Tool("read"),
    **each("think", "tool_search update_plan"),
    **each("harmless", _HARMLESS),
}

# Only commands that coordinate: a rule for all of `knoot` would be a hole in the sandbox. A rule
# sees only how a command starts, so one that any option makes harmful is asked about as a whole.
RULES = f"""\
# Written by `knoot init`. Codex's sandbox blocks sockets, so these commands run outside it.
prefix_rule(
    pattern = ["knoot", {json.dumps(grants.COORDINATING)}],
    decision = "allow",
)
prefix_rule(
    pattern = ["knoot", "task", {json.dumps(grants.TASK_VERBS)}],
    decision = "allow",
)

# These write or send files, or undo the work of others, so a person is asked first.
prefix_rule(pattern = ["knoot", {json.dumps(grants.ASKED_FIRST)}], decision = "prompt")
prefix_rule(
    pattern = ["knoot", "task", {json.dumps(grants.TASK_VERBS_ASKED_FIRST)}],
    decision = "prompt",
)
prefix_rule(pattern = ["knoot", "release", "--force"], decision = "prompt")
"""
# It gives a server a bare environment, and cancels a call that nobody is there to approve.
_SERVER = {
    "default_tools_approval_mode": "approve",
    "tool_timeout_sec": grants.CALL_TIMEOUT_SECONDS,
    "env_vars": ["KNOOT_HOME", "KNOOT_USER", "KNOOT_BOT", "KNOOT_TOKEN", "KNOOT_RELAY_URL"],
}
# It starts its first turn without the tools of a server that has taken more than a second. To
# mark ours `required` would make it wait too, but then it does not start where knoot is missing.
_GRACE = "mcp_optional_startup_grace_ms"
_TRUST_STEP = (
    "start `codex` in this repository once, trust the folder, and approve the hooks when it asks "
    "(or under /hooks). Until then it skips them without a word."
)


class Codex(base.Client, frozen=True):
    def recognises(self, payload: Json) -> bool:
        return (
            "turn_id" in payload
            or payload.get("tool_name") == "apply_patch"
            or os.path.basename(base.text_in(payload, "transcript_path")).startswith("rollout-")
            or (payload.get("hook_event_name") == "SessionStart" and "permission_mode" in payload)
        )

    def interpret_tool(self, tool: Tool, arguments: Json, payload: Json) -> Tool:
        is_remote = tool.kind == "patch" and payload.get("tool_target_is_remote") is True
        return Tool("unknown") if is_remote else tool

    def usual_shell(self, variables: Variables) -> str:
        return base.known_shell(_login_shell())

    def refine(self, call: HookCall, payload: Json, variables: Variables) -> HookCall:
        is_patched = call.moment is Moment.AFTER_TOOL and payload.get("tool_name") == "apply_patch"
        if is_patched and re.match("Exit code: [^0]", base.text_in(payload, "tool_response")):
            call = replace(call, moment=Moment.TOOL_FAILED)
        is_ephemeral = payload.get("transcript_path", "") is None
        return replace(call, is_ephemeral=True) if is_ephemeral else call

    def files(self) -> Sequence[File]:
        from knoot.agents import install

        hooks = install.hooks_for(self)
        return [
            install.JsonFile(HOOKS_FILE, install.Hooks(hooks)),
            install.OwnFile(RULES_FILE, RULES),
            install.TomlFile(CONFIG_FILE, "mcp_servers", _SERVER, defaults={_GRACE: 10_000}),
        ]

    def notes(self, worktree: Worktree, changed: list[str]) -> list[str]:
        elsewhere = f"Codex reads hooks from {worktree.main_root}: run `knoot init` there too."
        is_linked = worktree.main_root != worktree.root
        return [f"Codex needs your trust: {_TRUST_STEP}", *[elsewhere] * is_linked]

    def hooks_in(self, worktree: Worktree) -> Installed:
        return self.files()[0].hooks(Path(worktree.main_root))

    def switch_off(self, worktree: Worktree) -> base.Setting | None:
        from knoot.agents.install.switches import deciding

        required, managed = MANAGED / "requirements.toml", MANAGED / "managed_config.toml"
        project = Path(worktree.root, CONFIG_FILE)
        files = [required, managed, project, _own_config(), MANAGED / "config.toml"]
        off = deciding(files, "features.hooks", "features.codex_hooks", off=False)
        return off or deciding([required], "allow_managed_hooks_only", off=True)

    def flaw(self, worktree: Worktree) -> Flaw | None:
        rules = read_bytes(f"{worktree.root}/{RULES_FILE}").splitlines()
        if rules and rules != RULES.encode().splitlines():
            return Flaw("has other rules for what it runs unasked", "Run `knoot init`.")
        if shutil.which("codex") and (what := _untrusted(worktree)):
            return Flaw(f"does not trust {what} yet", f"To trust it, {_TRUST_STEP}")
        return None


class Adapter(base.BotAdapter, frozen=True):
    def variables(self, workspace: str, inherited: Variables) -> Variables:
        """A bot is prompted at once, so it has to wait longer for our server. Codex skips hooks
        that nobody has approved, and ours are all that checks a bot's reads.
        """
        settings: Json = {_GRACE: 20_000}
        with suppress(Problem):  # the turn then says that the hook does not fire
            if root := find_root(os.path.realpath(workspace)):
                hashes = _hook_hashes(Worktree(root)).items()
                settings["hooks"] = {"state": {key: {"trusted_hash": x} for key, x in hashes}}
        with suppress(ValueError, TypeError):  # the adapter says what is wrong with its owner's
            owners = json.loads(inherited.get("CODEX_CONFIG") or "{}")
            return {"CODEX_CONFIG": json.dumps(settings | owners)}
        return {}

    def will_run_hooks(self, workspace: str) -> bool:
        """It fires nothing before its first prompt."""
        if not (root := find_root(workspace := os.path.realpath(workspace))):
            return False
        worktree = Worktree(root)
        is_installed = CODEX.hooks_in(worktree) is Installed.ALL
        # The adapter trusts the workspace, but no folder above it.
        is_trusted = workspace == root or _trusts_folder(worktree)
        return is_installed and is_trusted and not CODEX.switch_off(worktree)


@cache
def _login_shell() -> str:
    """Codex goes by this, and not by SHELL."""
    try:
        return pwd.getpwuid(os.getuid()).pw_shell
    except KeyError:
        return ""


def _queue(session: str, notice: str, variables: Variables) -> base.WakeCommand:
    own = {name: variables[name] for name in ("PATH", "CODEX_HOME") if name in variables}
    inherited = {name: value for name, value in os.environ.items() if name != "CODEX_HOME"}
    arguments = ["codex", "queue", f"--thread={session}", f"--message={notice}"]
    return base.WakeCommand(arguments, inherited | own)


# Trust, which worktrees share


def _own_config() -> Path:
    return Path(os.environ.get("CODEX_HOME") or "~/.codex", "config.toml").expanduser()


def _trusts_folder(worktree: Worktree) -> bool:
    from knoot.agents.install.switches import read, value_at

    config, roots = read(_own_config()), (worktree.root, worktree.main_root)
    return any(value_at(config, "projects", root, "trust_level") == "trusted" for root in roots)


def _untrusted(worktree: Worktree) -> str:
    from knoot.agents.install.switches import read, value_at

    if not _trusts_folder(worktree):
        return "this folder"
    states = value_at(read(_own_config()), "hooks", "state")
    for key, wanted in _hook_hashes(worktree).items():
        stored, is_enabled = (value_at(states, key, x) for x in ("trusted_hash", "enabled"))
        if stored != wanted or is_enabled is False:
            return "knoot's hooks"
    return ""


def _hook_hashes(worktree: Worktree) -> dict[str, str]:
    """What Codex stores once our hooks are approved. A test holds this against the real one."""
    import hashlib

    from knoot.agents import install
    from knoot.agents.install.switches import read
    from knoot.core.events import snake_case

    path, hashes = Path(worktree.main_root, HOOKS_FILE), {}
    hooks = install.hooks_for(CODEX)
    is_there = CODEX.hooks_in(worktree) is not Installed.NONE  # which checks the file
    positions = install.Hooks(hooks).positions(read(path)) if is_there else {}
    for event, [hook] in hooks.items():
        group, index = positions.get(event, (0, 0))
        identity = {"event_name": snake_case(event), "hooks": [hook | {"async": False}]}
        canonical = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        digest = hashlib.sha256(canonical.encode()).hexdigest()
        hashes[f"{path}:{snake_case(event)}:{group}:{index}"] = f"sha256:{digest}"
    return hashes


CODEX = Codex(
    name="codex",
    title="Codex",
    tools=_TOOLS,
    hook_variables=("CODEX_HOME",),
    wake_command=_queue,
    is_default=True,
    settings_paths=(".codex",),
    session_variables=("CODEX_SESSION_ID",),
    sandbox_variables=("CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED"),
    home_variables=("CODEX_HOME",),
    unasking_mcp_name="codex",
    grants_by_prefix=True,
    bot=Adapter("codex-acp", "@agentclientprotocol/codex-acp", reads_unasked=True),
)

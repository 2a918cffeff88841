"""The clients' built-in tools, by what they can do to files. Any other tool may do anything."""

from knoot.shell.effects import TYPED

EDITS = frozenset({"Edit", "MultiEdit", "NotebookEdit", "replace"})
OVERWRITES = frozenset({"Write", "write_file"})
READS = frozenset({"Read", "read_file", "read_many_files"})
OWN = frozenset({"who", "send_message", "reply", "release", "tasks", "memory"})  # of `knoot mcp`

# Those that run a command, each with its shell if that is not the client's usual one.
SHELLS = {
    **dict.fromkeys(("Bash", "Monitor", "run_shell_command"), ""),
    **dict.fromkeys(("exec_command", "shell_command", "shell", "local_shell"), ""),
    "PowerShell": "pwsh",
    "write_stdin": TYPED,
}

# A tool that starts or steers a subagent is here, since the subagent's own calls are hooked. Not
# here: Skill, which runs the commands in a skill's text, and CronCreate, which writes in `.claude`.
_OF_CLAUDE = """
    Agent AskUserQuestion BashOutput CronList EnterPlanMode ExitPlanMode Glob Grep KillShell LS LSP
    ListAgents ListMcpResourcesTool NotebookRead PushNotification ReadMcpResourceDirTool
    ReadMcpResourceTool ReadNotifications ReportFindings ScheduleWakeup SendMessage SendUserMessage
    StructuredOutput Task TaskCreate TaskGet TaskList TaskOutput TaskStop TaskUpdate TodoWrite
    ToolSearch WaitForMcpServers WebFetch WebSearch Workflow
"""
_OF_CODEX = """
    close_agent create_goal followup_task get_goal interrupt_agent list_agent_models list_agents
    list_mcp_resource_templates list_mcp_resources read_mcp_resource request_permissions
    request_user_input resume_agent send_input send_message spawn_agent tool_search update_goal
    update_plan view_image wait_agent web_search
"""
_OF_GEMINI = """
    activate_skill ask_user complete_task enter_plan_mode exit_plan_mode get_internal_docs glob
    google_web_search grep_search invoke_agent list_background_processes list_directory
    read_background_output search_file_content tracker_add_dependency tracker_create_task
    tracker_get_task tracker_list_tasks tracker_update_task tracker_visualize update_topic web_fetch
    write_todos
"""
READ_ONLY = READS.union((_OF_CLAUDE + _OF_CODEX + _OF_GEMINI).split())

# Those that look at files: at the names in a folder, at the contents of all in it, or at one.
LISTS = frozenset({"Glob", "LS", "glob", "list_directory"})
SEARCHES = frozenset({"Grep", "grep_search", "search_file_content"})
LOOKS = READS | LISTS | SEARCHES | {"NotebookRead", "view_image"}
_KINDS = {
    **dict.fromkeys(LOOKS, "read"),
    **dict.fromkeys(LISTS | SEARCHES, "search"),
    **dict.fromkeys((*EDITS, *OVERWRITES, "apply_patch"), "edit"),
    **dict.fromkeys(SHELLS, "execute"),
    **dict.fromkeys(("TodoWrite", "ToolSearch", "tool_search", "update_plan"), "think"),
    "write_todos": "think",
    **dict.fromkeys(("WebFetch", "WebSearch", "web_fetch", "google_web_search"), "fetch"),
}


def kind_of(name: str) -> str:
    """As the Agent Client Protocol, and so a bot's rules, call it."""
    return _KINDS.get(name, "other")

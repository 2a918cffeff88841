"""What `init` lets an agent do: run these commands outside its sandbox, and call our tools."""

MAX_CALL_SECONDS = 3_600  # that a tool of `knoot mcp` may wait
CALL_TIMEOUT_SECONDS = MAX_CALL_SECONDS + 60  # that an agent is told to wait for one

# Without asking anyone.
COORDINATING = (
    *("who", "conflicts", "why", "log", "status", "msg", "inbox", "wait", "release"),
    *("remember", "cache", "plan", "recall", "say", "thread", "ask", "reply", "introduce"),
)
TASK_VERBS = ("ls", "show", "add", "claim", "bid", "done", "fail")

# Once a person has said yes. These write files, send one to the team, or undo what others did.
ASKED_FIRST = ("rescue", "forget")
TASK_VERBS_ASKED_FIRST = ("import", "edit", "assign", "stop", "cancel", "retry", "accept")

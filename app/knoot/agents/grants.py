"""What `init` lets an agent do: run these commands outside its sandbox, and call our tools."""

MAX_CALL_SECONDS = 3_600  # that a tool of `knoot mcp` may wait

# Without asking anyone.
COORDINATING = (
    *("who", "why", "log", "status", "msg", "inbox", "wait", "release"),
    *("remember", "cache", "plan", "recall", "say", "thread", "ask", "reply", "introduce"),
)
TASK_VERBS = ("ls", "add", "claim", "bid", "done", "fail")

# Once a person has said yes. These write files, send one to the team, or undo what others did.
ASKED_FIRST = ("rescue", "forget")
TASK_VERBS_ASKED_FIRST = ("import", "assign", "cancel", "retry")

"""OpenCode. It has plugins in place of hooks, so knoot installs one that runs the hook."""

import json
import re
from collections.abc import Sequence

from knoot.agents import base, grants
from knoot.agents.base import File, Moment, Tool, each

_PLUGIN = r"""
import { exec } from "node:child_process"

// `opencode run` has no screen, and exits as soon as its session is idle.
const isHeadless = process.argv.includes("run")

export const Knoot = async ({ client, directory }) => {
  const sessions = new Map() // by id, a promise of the fields that name it to knoot
  const speakers = new Map() // by id, the agent and model of its latest prompt
  const endings = new Map() // by id, the event with which its turn is about to end
  let backlog = Promise.resolve() // OpenCode does not wait for events, so we keep their order

  // It never fails, since an error in a plugin would stop the tool call.
  async function hook(event, session, fields) {
    try {
      const payload = { hook_event_name: event, cwd: directory, ...(await session), ...fields }
      const printed = await new Promise((resolve) => {
        const command = event === "SessionStart" ? FIRST_COMMAND : COMMAND
        const { stdin } = exec(command, { timeout: TIMEOUT_MS }, (_, out) => resolve(out))
        stdin.on("error", () => {}).end(JSON.stringify(payload))
      })
      const { systemMessage: message, reason, hookSpecificOutput } = JSON.parse(printed || "{}")
      if (message) tellPerson(message)
      return { reason, ...hookSpecificOutput }
    } catch {
      return {}
    }
  }

  function tellPerson(message) {
    if (isHeadless) console.error(message)
    else client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {})
  }

  // A subagent is a session of its own, with a parent.
  function sessionOf(id) {
    const lookUp = async () => {
      const parent = (await client.session.get({ path: { id } }).catch(() => ({}))).data?.parentID
      return parent ? { ...(await sessionOf(parent)), agent_id: id } : { session_id: id }
    }
    if (!sessions.has(id)) sessions.set(id, lookUp())
    return sessions.get(id)
  }

  async function toolHook(event, { sessionID, callID, tool }, args) {
    const fields = { tool_use_id: callID, tool_name: tool, tool_input: args }
    return hook(event, sessionOf(sessionID), fields)
  }

  async function endTurn(id, ending) {
    const session = await sessionOf(id)
    if (!session.agent_id && isHeadless) return // mail would be used up with nobody to read it
    const { reason: text } = await hook(session.agent_id ? "SubagentStop" : ending, session)
    const body = { ...speakers.get(id), parts: [{ type: "text", text }] }
    if (text) await client.session.promptAsync({ path: { id }, body })
  }

  async function endSession(id) {
    const session = await sessionOf(id)
    if (speakers.delete(id) && !session.agent_id) await hook("SessionEnd", session)
  }

  function later(step) {
    backlog = backlog.then(step).catch(() => {})
  }

  return {
    async config(config) {
      config.mcp = { knoot: SERVER, ...config.mcp }
    },

    async "shell.env"({ sessionID }, { env }) {
      if (sessionID) env.OPENCODE_SESSION_ID = (await sessionOf(sessionID)).session_id
    },

    async "chat.message"({ sessionID: id }, { message, parts }) {
      await backlog
      const session = await sessionOf(id), isNew = !speakers.has(id), answers = []
      const { agent, model } = message
      speakers.set(id, { agent, model, variant: model?.variant })
      if (session.agent_id) {
        answers.push(await hook("SubagentStart", session))
      } else {
        const prompt = parts.filter((x) => x.type === "text" && !x.synthetic).map((x) => x.text)
        if (isNew) answers.push(await hook("SessionStart", session, { source: "startup" }))
        answers.push(await hook("UserPromptSubmit", session, { prompt: prompt.join("\n") }))
      }
      const text = answers.flatMap((x) => x.additionalContext ?? []).join("\n")
      // Parts are ordered by id. One that is synthetic is shown to the model alone.
      const ids = { id: `${parts.at(-1)?.id ?? "prt_" + message.id}k`, messageID: message.id }
      if (text) parts.push({ ...ids, sessionID: id, type: "text", text, synthetic: true })
    },

    async "tool.execute.before"(call, { args }) {
      await backlog
      const { permissionDecisionReason: refusal } = await toolHook("PreToolUse", call, args)
      if (refusal) throw new Error(refusal)
    },

    async "tool.execute.after"(call, result) {
      if (!result) return // a subagent that failed
      const { additionalContext: text } = await toolHook("PostToolUse", call, call.args)
      // An MCP tool's result has yet to be cut to length, from its end.
      if (text && result.content) result.content.unshift({ type: "text", text })
      else if (text) result.output += `\n\n${text}`
    },

    async event({ event: { type, properties } }) {
      const { sessionID: id, part, status, error, info } = properties ?? {}
      if (type === "message.part.updated" && part.state?.status === "error") {
        const isLive = speakers.has(part.sessionID) // and not being copied into a fork
        if (isLive) later(() => toolHook("PostToolUseFailure", part, part.state.input))
      } else if (type === "session.status" && status.type === "busy") {
        endings.set(id, "Stop")
      } else if (type === "session.error" && endings.has(id)) {
        endings.set(id, error?.name === "MessageAbortedError" ? "Interrupt" : "StopFailure")
      } else if (type === "session.idle" && endings.has(id)) {
        const ending = endings.get(id)
        endings.delete(id)
        later(() => endTurn(id, ending))
      } else if (type === "session.compacted") {
        later(() => hook("PostCompact", sessionOf(id)))
      } else if (type === "session.deleted") {
        later(() => endSession(info.id))
      }
    },

    async dispose() {
      later(() => Promise.all([...speakers.keys()].map(endSession)))
      await backlog
    },
  }
}
"""


class OpenCode(base.Client, frozen=True):
    def files(self) -> Sequence[File]:
        from knoot.agents import install

        patience = grants.CALL_TIMEOUT_SECONDS * 1000
        constants = {
            "COMMAND": install.command(self.name, "PreToolUse"),
            "FIRST_COMMAND": install.command(self.name, "SessionStart"),
            "TIMEOUT_MS": install.TIMEOUT_SECONDS * 1000,
            "SERVER": {"type": "local", "command": ["knoot", "mcp"], "timeout": patience},
        }
        lines = ["// Passes OpenCode's events to knoot. `knoot init` undoes any change to it."]
        lines += [f"const {name} = {json.dumps(value)}" for name, value in constants.items()]
        return [install.OwnFile(".opencode/plugins/knoot.js", "\n".join([*lines, _PLUGIN]))]


OPENCODE = OpenCode(
    name="opencode",
    title="OpenCode",
    moments={
        **base.MOMENTS,
        "PostToolUseFailure": Moment.TOOL_FAILED,
        "StopFailure": Moment.TURN_FAILED,
    },
    tools={
        "edit": Tool("edit", ("filePath",)),
        "write": Tool("write", ("filePath",)),
        "apply_patch": Tool("patch", ("patchText",)),
        "bash": Tool("shell", ("command",), folder="workdir"),
        "read": Tool("read", ("filePath",)),
        "glob": Tool("list"),
        "grep": Tool("search"),
        "todowrite": Tool("think"),
        **each("fetch", "webfetch websearch"),
        **each("harmless", "invalid lsp plan_exit question skill task"),
    },
    own_tool=re.compile(r"knoot_(\w+)"),
    reports_failed_writes=True,
    uses_shell_variable=True,
    # A plugin can add to a tool's result, but not before it and not to an error.
    context_events=base.CONTEXT_EVENTS - {"PreToolUse"},
    settings_paths=(".opencode", "opencode.json", "opencode.jsonc"),
    session_variables=("OPENCODE_SESSION_ID",),
)

/** The Claude Code mod. It passes the host's events to a bridge, which does all the work on memory. */

import { inOurWords, Link } from "./link.js";
import TOOLS from "./tools.js";

const GUARD_MS = 2000;
const LAST_PASS_SECONDS = 6; // within the deadline of any request
const WHY_MS = 60_000; // it replays the session
const PREFIX = "mcp__contemplator__";
const PROBE_LEAD = "From the contemplator, a background second opinion (not the user). Weigh it, then carry on:\n";
const CONVERSATION_DOORS = ["prompt", "response", "tool-result", "compaction"];
/** Their answers are the bridge's own sentences. The others quote the conversation, which must stay as it is. */
const WORDED_FOR_PI = ["status", "settings", "dream"];

let link;
let isOneShot = false;
/** The project's memory, by session. It stays the same throughout, so that the provider's cache holds. */
const sections = new Map();

export function register(on) {
  on("session.start", async ($, e, next) => {
    link = new Link(hostOf($), e.isInteractive);
    isOneShot = (await $.env.get("CLAUDE_CODE_ENTRYPOINT")) === "sdk-cli";
    link.sync();
    await $.command.register({
      name: "om",
      description: "Show memory, backlog and spend, or run another of contemplator's commands",
      argumentHint: "[status|report|view|remember|memory|forget|why|reflect|dream|settings|off|on]",
    });
    for (const tool of TOOLS) await $.tool.register({ ...tool, isDeferred: false, isConcurrencySafe: true });
    return next(e);
  });

  // The command hook and the MCP server are for a Claude Code that runs no mods. These two make them stand aside.
  on("classic.SessionStart", async ($, e, next) => {
    await $.env.set("CLAUDE_CONTEMPLATOR_MOD", "1");
    return next(e);
  });

  on("mcp.connect", { server: "plugin:contemplator:tools" }, () => ({ deny: "The mod serves these tools." }));

  on("session.append", async ($, e, next) => {
    const stored = await next(e);
    if (link && !e.agentId && CONVERSATION_DOORS.includes(e.door)) {
      link.through = stored.uuid;
      if (e.door === "compaction" && e.message.type === "user") $.session.waitUntil(link.whenReady("sync"));
    }
    return stored;
  });

  on("session.load", async ($, e, next) => {
    const loaded = await next(e);
    if (!loaded.skip) Object.assign(link, { through: "", hasMoved: true });
    return loaded;
  });

  on("prompt.compose", async ($, e, next) => {
    const composed = await next(e);
    const session = await $.session.id();
    if (!sections.has(session)) sections.set(session, (await link.attempt("prompt", { wantsSection: true })).section);
    const text = projectMemory(sections.get(session));
    const ours = text ? [{ id: "contemplator:project_memory", text, scope: "session" }] : [];
    return { sections: [...composed.sections, ...ours] };
  });

  on("prompt.submit", async ($, e, next) => {
    const session = await $.session.id();
    // If the bridge was late for the system prompt, the project's memory comes with a prompt.
    const wantsSection = sections.has(session) && sections.get(session) === undefined;
    const { section, relevant } = await link.attempt("prompt", { text: e.text, wantsSection, speaks: true });
    if (section !== undefined) sections.set(session, "");
    const context = [projectMemory(section), relevant].filter(Boolean);
    return next(context.length ? { ...e, context: [...(e.context ?? []), ...context] } : e);
  });

  on("turn.step", async function* ($, e, next) {
    if (!e.agentId) {
      link.isSettled = false;
      await deliverProbes($);
      link.sync();
    }
    return yield* next(e);
  });

  on("turn.complete", async ($, e, next) => {
    const completed = await next(e);
    if (e.agentId) return completed;
    link.isSettled = true;
    // Once the run has ended, Claude Code refuses the requests of a last pass.
    if (isOneShot) await link.attempt("shutdown", { seconds: LAST_PASS_SECONDS });
    else $.session.waitUntil(link.whenReady("sync"));
    return completed;
  });

  on("session.compact", async ($, e, next) => {
    if (e.agentId) return next(e);
    if (e.trigger === "precompute") return link.isWorking ? { skip: "contemplator has the summary ready" } : next(e);
    const { summary, firstKept } = await link.attempt("compact", { reason: "host", focus: e.instructions });
    const kept = summary && keptFrom(firstKept, await $.session.messages({ last: 4096 }), e.messages);
    return kept ? { messages: [{ role: "user", text: summary, toolUses: [] }, ...kept] } : next(e);
  });

  on("tool.call", async ($, e, next) => {
    const { tool, tool_use_id, agentId, ...given } = e;
    const isOurs = TOOLS.some(({ name }) => tool === PREFIX + name);
    const outcome = isOurs ? await lookUp(tool.slice(PREFIX.length), given) : await guarded(tool, given, () => next(e));
    // On some models a row joins a tool's result, and the next step is too late for that.
    if (!agentId) await deliverProbes($);
    return outcome;
  });

  on("command.run", { command: "om" }, async ($, e) => {
    const [, word, text] = e.args.trim().match(/^(\S*)\s*(.*)$/s);
    const name = word || "status";
    try {
      const method = name === "off" || name === "on" ? "switch" : "command";
      const answer = await link.call(method, { name, text, speaks: false }, name === "why" ? WHY_MS : undefined);
      // Before the first prompt, a change to the notes can still reach the system prompt.
      if (!link.through && sections.delete(await $.session.id())) $.ui.invalidate("prompt.section");
      return { text: WORDED_FOR_PI.includes(name) ? inOurWords(answer.text) : answer.text, isTextDisplayOnly: true };
    } catch ({ message }) {
      return { text: inOurWords(message), isTextDisplayOnly: true, exitCode: 1 };
    }
  });
}

function projectMemory(section) {
  return section ? `<project_memory>\n${section}\n</project_memory>` : "";
}

async function deliverProbes($) {
  for (const { id, text } of link.takeProbes()) {
    const content = [{ type: "text", text: PROBE_LEAD + text }];
    await $.session.append({ message: { type: "user", name: "contemplator.probe", data: { id }, content } });
  }
}

function lookUp(name, given) {
  return link.call("tool", { name, arguments: given }).then(
    ({ text }) => ({ result: text }),
    ({ message }) => ({ deny: `contemplator: ${message}` }),
  );
}

/** Runs a call, unless one of the project's rules blocks it. */
async function guarded(name, given, run) {
  if (!link.hasRules) return run();
  const { warn = [], block = [] } = await link.attempt("checkTool", { name, arguments: given, through: "" }, GUARD_MS);
  if (block.length) return { deny: block.join("\n") };
  const ran = await run();
  return warn.length && ran.deny === undefined ? { ...ran, context: [...(ran.context ?? []), ...warn] } : ran;
}

/** What the link needs of Claude Code. It is made at the session's start, so no turn's end cuts its calls short. */
function hostOf($) {
  const window = async () => (await $.session.usage()).context.window;
  return {
    open: () => $.process.open({ argv: ["sh", `${$.plugin.root}/plugins/launch.sh`, "claude-code"] }),
    read: (token) => $.process.read({ token }),
    send: (token, text) => $.process.send({ token, text }),
    close: (token) => $.process.close({ token }),
    after: (milliseconds, act) => $.clock.after(milliseconds, act),
    complete: (request) => $.model.complete(request),
    log: (text) => $.ui.log(text),
    status: (text) => $.ui.status(text),
    model: () => $.session.model(),
    window,
    place: async () => ({
      session: await $.session.id(),
      file: (await $.session.info()).transcriptPath,
      cwd: await $.session.root(),
      model: await $.session.model(),
      window: await window(),
    }),
  };
}

/** The messages from a row on. Only `listed` has uuids, and only `given` the handles by which messages are kept. */
function keptFrom(uuid, listed, given) {
  let start = listed.findIndex((message) => message.uuid === uuid);
  if (start < 0) return undefined;
  while (listed[start].role === "assistant" && listed[start - 1]?.role === "assistant") start--;
  const { role, text, toolUses } = listed[start];
  const isFirst = (message) =>
    message.role === role && message.text === text && message.toolUses[0]?.tool_use_id === toolUses[0]?.tool_use_id;
  const index = given.length - (listed.length - start);
  return index >= 0 && isFirst(given[index]) ? given.slice(index) : undefined;
}

/** Delivers reminders: transient ones at the very end of one request, durable ones once, into the session. */

import type { ContextWithSystemEvent, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { COLLECT, REGISTER, type Reminder } from "../reminders.ts";
import { type Host, messageOf } from "./host.ts";
import type { Link } from "./link.ts";

const CONTENT_MS = 1000;
const RULE_MS = 2000;
const EDGES = ["turn:start", "call:every", "tool:error", "session:start"];

export function deliverReminders(host: Host, link: Link): void {
  const { pi } = host;
  const registered = new Map<string, Reminder>();
  let declared: Reminder[] = [];
  let budget = 1000;
  let hasRules = false;
  let warnings: string[] = [];
  let heldForPayload: string | undefined;
  /** The durable reminders that have been delivered; undefined in a session that was resumed. */
  let delivered: Set<string> | undefined;

  async function texts(reminders: Reminder[], messages: readonly unknown[]): Promise<(string | undefined)[]> {
    const textOf = async ({ id, content }: Reminder) => {
      let timer: NodeJS.Timeout | undefined;
      const late = new Promise<never>((_, reject) => (timer = setTimeout(reject, CONTENT_MS, "it took too long")));
      try {
        const text =
          typeof content === "string" ? content : await Promise.race([content({ messages, ctx: host.context }), late]);
        return text?.trim() || undefined;
      } catch (error) {
        host.warn(`reminder ${id}`, `the reminder ${id} was left out: ${messageOf(error)}`);
        return undefined;
      } finally {
        clearTimeout(timer);
      }
    };
    return Promise.all(reminders.map(textOf));
  }

  const all = () => [
    ...new Map([
      ...(link.paused ? [] : declared).map((reminder) => [reminder.id, reminder] as const),
      ...registered,
    ]).values(),
  ];

  const stop = pi.events.on(REGISTER, (data) => {
    const reminder = data as Reminder;
    if (typeof reminder?.id === "string" && EDGES.includes(reminder.on)) registered.set(reminder.id, reminder);
    else host.warn("reminder", `a reminder was left out: it needs an id, and "on" must be one of ${EDGES.join(", ")}`);
  });
  link.listeners.push((update) => ({ reminders: declared, reminderBudget: budget, hasRules } = update));
  pi.on("session_shutdown", () => stop());
  pi.on("session_start", (_event, ctx) => {
    pi.events.emit(COLLECT, undefined);
    const replied = ctx.sessionManager
      .getEntries()
      .some((entry) => entry.type === "message" && entry.message.role === "assistant");
    delivered = replied ? undefined : new Set();
  });

  pi.on("before_agent_start", async (event, ctx) => {
    const waiting = all().filter(
      (reminder) => reminder.on === "session:start" && delivered?.has(reminder.id) === false,
    );
    if (!waiting.length) return undefined;
    const messages = ctx.sessionManager
      .getBranch()
      .flatMap((entry) => (entry.type === "message" ? [entry.message] : []));
    const prompt = event.messageType === "user" ? [{ role: "user", content: event.prompt }] : [];
    const found = await texts(waiting, [...messages, ...prompt]);
    waiting.forEach((reminder, index) => found[index] && delivered?.add(reminder.id));
    const content = block(found, Infinity);
    return content ? { message: { customType: "contemplator.reminder", content, display: false } } : undefined;
  });

  pi.on("tool_call", async ({ toolName, input }) => {
    if (!hasRules) return undefined;
    const verdict = await link.call("checkTool", { name: toolName, arguments: input }, RULE_MS).catch(() => undefined);
    warnings.push(...(verdict?.warn ?? []));
    return verdict?.block.length ? { block: true, reason: `Blocked. ${verdict.block.join(" ")}` } : undefined;
  });

  /** Only the very end of the request may differ from the one before, or the provider's cache would miss. */
  async function appendToContext({ messages }: ContextWithSystemEvent, ctx: ExtensionContext) {
    const sinceReply = messages.slice(messages.findLastIndex((message) => message.role === "assistant") + 1);
    const results = sinceReply.filter((message) => message.role === "toolResult");
    const edges = ["turn:start", results.length && "call:every", results.at(-1)?.isError && "tool:error"];
    const due = all().filter((reminder) => edges.includes(reminder.on));
    const text = block([...warnings, ...(await texts(due, messages))], budget);
    warnings = [];
    // There, Pi would put its cache marker on our message, which no later request repeats.
    heldForPayload = ctx.model?.api === "anthropic-messages" ? text : undefined;
    if (!text || heldForPayload) return undefined;
    const reminder = { role: "user" as const, content: [{ type: "text" as const, text }], timestamp: Date.now() };
    return { messages: [...messages, reminder] };
  }

  function appendToPayload({ payload }: { payload: unknown }) {
    const text = heldForPayload;
    const { messages } = payload as { messages?: { role: string; content: string | object[] }[] };
    // For some models the list ends with system messages that set the effort.
    const index = messages?.findLastIndex((message) => message.role !== "system") ?? -1;
    const last = messages?.[index];
    heldForPayload = undefined;
    if (!text || !messages || last?.role !== "user") return undefined;
    const content = typeof last.content === "string" ? [{ type: "text", text: last.content }] : last.content;
    const extended = { ...last, content: [...content, { type: "text", text }] };
    return { ...(payload as object), messages: messages.with(index, extended) };
  }

  // These hooks cost Pi time on every request, so they come only with the first use for them.
  const stopWaiting = pi.on("turn_start", () => {
    if (!hasRules && all().every((reminder) => reminder.on === "session:start")) return;
    stopWaiting();
    pi.on("context_with_system", appendToContext);
    pi.on("before_provider_request", appendToPayload);
  });
}

/** The distinct texts that fit the budget, in one envelope. A token is reckoned as four bytes. */
function block(texts: (string | undefined)[], tokens: number): string | undefined {
  let room = tokens * 4;
  const fitting = [...new Set(texts)].filter(
    (text) => text && Buffer.byteLength(text) <= room && (room -= Buffer.byteLength(text)) >= 0,
  );
  const body = fitting.join("\n\n").replace(/<(?=\/?system_reminder)/gi, "&lt;");
  return body ? `<system_reminder>\n${body}\n</system_reminder>` : undefined;
}

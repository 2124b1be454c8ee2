/** The slash commands. The bridge works out each answer; this shows it. */

import { copyToClipboard, type ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import { ALIASES, type Alias } from "./aliases.ts";
import type { Compactor } from "./compaction.ts";
import { type Host, messageOf } from "./host.ts";
import { INSTALLING, type Link } from "./link.ts";
import type { Relay } from "./relay.ts";
import type { Switch } from "./switch.ts";
import { keepNote } from "./waiting.ts";

const SCOPES = ["session", "project", "everywhere"];
const WHY_MS = 60_000; // it replays the session, and starts a process to rebuild the request

const COMMANDS: Record<string, { command: string; description: string; forms?: string[] }> = {
  "om:status": { command: "status", description: "Show memory, backlog, spend and errors" },
  "om:report": { command: "report", description: "Show what was asked, done, verified and left open" },
  "om:view": {
    command: "view",
    description: "Show and copy the memory, or another view of it",
    forms: ["visible", "full", "memory", "probes", "reviews", "observer", "summarizer", "contemplator", "reviewer"],
  },
  "om:settings": {
    command: "settings",
    description: "Change memory settings on this branch",
    forms: ["on", "off", "messages", "summarizer", "reviewer", "compaction", "passive"],
  },
  "om:reflect": { command: "reflect", description: "Condense the memory now, with an optional focus" },
  "om:forget": { command: "forget", description: "Retract a memory or a note by its id" },
  "om:why": { command: "why", description: "Tell where a memory came from, and what became of it" },
  "om:off": { command: "off", description: "Store nothing in this session, this project or anywhere", forms: SCOPES },
  "om:on": { command: "on", description: "Undo /om:off", forms: SCOPES },
  remember: { command: "remember", description: "Store a note for every later session in this project" },
  memory: {
    command: "memory",
    description: "Show or search the project's memory",
    forms: ["approve", "reject", "pin", "unpin", "guard", "unguard", "adopt"],
  },
  dream: { command: "dream", description: "Distil this project's sessions into notes now" },
  "dream-auto": { command: "dream-auto", description: "Turn automatic dreaming on or off", forms: ["on", "off"] },
};

interface MenuRow {
  name: string;
  label: string;
  choices: string[];
}

export function registerCommands(host: Host, link: Link, relay: Relay, compactor: Compactor, power: Switch): void {
  let afterReflection: (() => void) | undefined;
  let reflecting = false;

  link.listeners.push((update) => {
    reflecting = update.reflecting;
    if (reflecting && !update.trouble) return;
    const finish = afterReflection;
    afterReflection = undefined;
    finish?.();
  });

  async function ask(name: string, text: string): Promise<any> {
    if (name === "off" || name === "on") return { text: power.turn(name === "off", text) };
    if (name === "why") {
      host.tell("Replaying the session…");
      return link.call("command", { name, text }, WHY_MS);
    }
    const known = name === "settings" ? host.context.modelRegistry.getAvailable() : [];
    try {
      return await link.call("command", { name, text, models: known.map(({ provider, id }) => `${provider}/${id}`) });
    } catch (error) {
      if (name !== "remember" || !text || messageOf(error) !== INSTALLING) throw error;
      keepNote(host.context.cwd, text);
      return { text: "Kept. It is remembered as soon as the install is done." };
    }
  }

  async function run(alias: Alias, text: string, ctx: ExtensionCommandContext): Promise<void> {
    const answer = await ask(alias.command, alias.words?.(text) ?? text);
    compactor.recheck();
    if (answer.menu && !alias.shown && ctx.hasUI) return menu(answer.menu, ctx);
    let shown: string = alias.shown?.(answer.text, text) ?? answer.text;
    const writing = alias.command === "view" ? relay.live.get(text) : undefined;
    if (writing) shown += `\n\nIts model is writing:\n${writing.replace(/[^\P{Cc}\n]/gu, "")}`;
    if (answer.copy && !alias.shown && ctx.mode === "tui") {
      shown += await copyToClipboard(shown).then(
        () => "\n(Copied to the clipboard.)",
        () => "",
      );
    }
    show(ctx, shown, "info");
    if (answer.reflecting) {
      const finish = () =>
        alias.thenCompact ? compactor.request() : reflecting || host.tell("The memory has been condensed.");
      if (reflecting) afterReflection = finish;
      else finish();
    }
  }

  async function menu(rows: MenuRow[], ctx: ExtensionCommandContext): Promise<void> {
    const label = await ctx.ui.select(
      "Memory settings on this branch",
      rows.map((row) => row.label),
    );
    const row = rows.find((row) => row.label === label);
    if (!row) return;
    const value = row.choices.length
      ? await ctx.ui.select(row.label, [...row.choices, "default"])
      : await ctx.ui.input(row.label, 'a value, or "default"');
    if (value) show(ctx, (await ask("settings", `${row.name} ${value}`)).text, "info");
  }

  function register(name: string, alias: Alias, description: string, forms: string[] = []): void {
    host.pi.registerCommand(name, {
      description,
      getArgumentCompletions: (prefix) =>
        forms
          .filter((form) => form.startsWith(prefix) && form !== prefix)
          .map((form) => ({ value: form, label: form })),
      handler: (text, ctx) =>
        run(alias, text.trim(), ctx).catch((error) =>
          host.safely(() => show(ctx, `contemplator: ${messageOf(error)}`, "error")),
        ),
    });
  }

  for (const [name, { command, description, forms }] of Object.entries(COMMANDS))
    register(name, { command }, description, forms);
  for (const [name, alias] of Object.entries(ALIASES)) register(name, alias, `Another name for /om:${alias.command}`);
}

function show(ctx: ExtensionCommandContext, text: string, level: "info" | "error"): void {
  if (ctx.hasUI) ctx.ui.notify(text, level);
  else process.stderr.write(`${text}\n`);
}

/** Puts probes and review notices into the agent's next request, once. Only `finish_turn` lets one cause a turn. */

import { setTimeout as sleep } from "node:timers/promises";
import { Box, Text } from "@earendil-works/pi-tui";
import type { Host } from "./host.ts";
import type { Link, Update } from "./link.ts";

const POLL_MS = 50;
const TYPE = "contemplator.probe";
const LEAD = "From the contemplator, a background second opinion (not the user). Weigh it, then carry on:\n";

export function deliverProbes(host: Host, link: Link): void {
  const { pi } = host;
  const sent = new Set<string>();
  let latest: Update | undefined;
  /** True while another request is sure to follow. A message after the final answer would hide it from `pi -p`. */
  let requestFollows = false;

  /** The pending probes that have not been sent, as messages. They count as sent from here on. */
  function take() {
    const fresh = latest?.moves === link.moves ? latest.probes.filter((probe) => !sent.has(probe.id)) : [];
    return fresh.map(({ id, kind, text, atFinish }) => {
      sent.add(id);
      return { customType: TYPE, content: LEAD + text, display: latest!.showProbes, details: { id, kind, atFinish } };
    });
  }

  function deliver(): void {
    const { hasUI, isIdle } = host.context;
    if (!requestFollows && !(hasUI && isIdle())) return;
    for (const message of take()) pi.sendMessage(message, { triggerTurn: false });
  }

  function window(open: boolean): void {
    requestFollows = open;
    host.safely(deliver);
  }

  link.listeners.push((update) => {
    latest = update;
    deliver();
  });
  pi.on("before_agent_start", () => {
    window(true);
    window(false);
  });
  pi.on("tool_execution_start", () => window(true));
  pi.on("turn_start", () => window(false));
  pi.on("agent_before_settle", async (event, ctx) => {
    if (!latest?.finishWaitSeconds || event.continue) return undefined;
    const until = Date.now() + latest.finishWaitSeconds * 1000;
    const isWanted = () => !ctx.hasPendingMessages() && !ctx.signal?.aborted;
    // The update that tells of this reply comes before the answer to a request.
    let synced: boolean | undefined;
    link.call("ping").then(
      () => (synced = true),
      () => (synced = false),
    );
    while ((synced === undefined || (synced && latest.finishing)) && isWanted() && Date.now() < until)
      await sleep(POLL_MS);
    if (!isWanted() || !latest.probes.some((probe) => probe.atFinish && !sent.has(probe.id))) return undefined;
    const entries = take().map((message) => ({ type: "custom_message" as const, ...message }));
    return entries.length ? { entries: [...event.entries, ...entries], continue: true } : undefined;
  });
  pi.on("agent_settled", () => window(false));
  pi.on("session_tree", () => sent.clear());

  pi.registerMessageRenderer<{ kind: string; atFinish?: boolean }>(TYPE, (message, { outputPad }) => {
    // The colours are our own, since a theme need not have a purple.
    const card = new Box(outputPad, 1, (line) => `\x1b[48;5;54m${line}\x1b[49m`);
    const name = message.details?.kind === "review" ? "REVIEW" : "PROBE";
    const title = `◆ CONTEMPLATOR ${name}${message.details?.atFinish ? ", AT THE FINISH" : ""}`;
    const text = String(message.content).replace(LEAD, "");
    card.addChild(new Text(`\x1b[1;38;5;183m${title}\x1b[22;39m\n\n\x1b[38;5;255m${text}\x1b[39m`, 0, 0));
    return card;
  });
}

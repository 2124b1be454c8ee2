/** Puts probes and review notices into the agent's next request, once, without causing a turn. */

import { Box, Text } from "@earendil-works/pi-tui";
import type { Host } from "./host.ts";
import type { Link, Update } from "./link.ts";

const TYPE = "contemplator.probe";
const LEAD = "From the contemplator, a background second opinion (not the user). Weigh it, then carry on:\n";

export function deliverProbes(host: Host, link: Link): void {
  const { pi } = host;
  const sent = new Set<string>();
  let latest: Update | undefined;
  /** True while another request is sure to follow. A message after the final answer would hide it from `pi -p`. */
  let requestFollows = false;

  function deliver(): void {
    const { hasUI, isIdle } = host.context;
    if (latest?.moves !== link.moves || !(requestFollows || (hasUI && isIdle()))) return;
    for (const { id, kind, text } of latest.probes.filter((probe) => !sent.has(probe.id))) {
      sent.add(id);
      const message = { customType: TYPE, content: LEAD + text, display: latest.showProbes, details: { id, kind } };
      pi.sendMessage(message, { triggerTurn: false });
    }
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
  pi.on("agent_settled", () => window(false));
  pi.on("session_tree", () => sent.clear());

  pi.registerMessageRenderer<{ kind: string }>(TYPE, (message, { outputPad }) => {
    // The colours are our own, since a theme need not have a purple.
    const card = new Box(outputPad, 1, (line) => `\x1b[48;5;54m${line}\x1b[49m`);
    const title = message.details?.kind === "review" ? "◆ CONTEMPLATOR REVIEW" : "◆ CONTEMPLATOR PROBE";
    const text = String(message.content).replace(LEAD, "");
    card.addChild(new Text(`\x1b[1;38;5;183m${title}\x1b[22;39m\n\n\x1b[38;5;255m${text}\x1b[39m`, 0, 0));
    return card;
  });
}

/** The project's memory in each prompt: one system section for the whole session, and the notes that bear on it. */

import { setTimeout } from "node:timers/promises";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Host } from "./host.ts";
import type { Link } from "./link.ts";

const SECTION = "project_memory";
const MAX_WAIT_MS = 100;

/** Its request also brings the bridge's latest update, so register it before the handlers that use that. */
export function recallProject(host: Host, link: Link): void {
  let section: string | undefined;
  let searched = false;
  /** The bridge offers a note until it is in the session, and a message enters that only after the turn. */
  let isSent = false;

  host.pi.on("before_agent_start", async (event, ctx) => {
    if (!searched) section = storedSection(ctx);
    searched = true;
    const text = event.messageType === "user" ? event.prompt : "";
    const answer = await link.call("prompt", { text, wantsSection: section === undefined }).catch(() => ({}));
    section ??= answer.section;
    // Leaving it out or changing it would rewrite the start of the request, and the provider's cache would miss.
    if (section && !answer.off) event.systemPromptOptions.sections[SECTION] = section;
    return answer.relevant ? { message: recalled(answer.relevant) } : undefined;
  });

  // A note that the user adds while the agent is at work goes with the next request, and not the next prompt.
  // A turn_end handler would make Pi rebuild the whole branch at each turn.
  host.pi.on("turn_start", () => void (isSent = false));
  host.pi.on("tool_execution_end", async (_event, ctx) => {
    if (!ctx.hasUI || isSent) return;
    const answer = link.call("prompt", { text: "", wantsSection: false }).catch(() => ({}));
    const { relevant } = await Promise.race([answer, setTimeout(MAX_WAIT_MS, {}, { ref: false })]);
    if (!relevant || isSent) return;
    isSent = true;
    host.pi.sendMessage(recalled(relevant), { triggerTurn: false });
  });
}

function recalled(content: string) {
  return { customType: "contemplator.recall", content, display: false };
}

/** What a resumed session already has. */
function storedSection(ctx: ExtensionContext): string | undefined {
  for (const entry of ctx.sessionManager.getBranch().toReversed()) {
    const stored =
      entry.type === "message" && entry.message.role === "system" ? entry.message.sections?.[SECTION] : undefined;
    if (stored !== undefined) return stored?.slice(`<${SECTION}>\n`.length, -`\n</${SECTION}>`.length);
  }
  return undefined;
}

/** The Pi extension: hooks and UI. All memory logic is behind the bridge (docs/bridge.md). */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { registerFlags } from "./src/aliases.ts";
import { registerCommands } from "./src/commands.ts";
import { Compactor } from "./src/compaction.ts";
import { Host } from "./src/host.ts";
import { Link } from "./src/link.ts";
import { deliverProbes } from "./src/probes.ts";
import { recallProject } from "./src/recall.ts";
import { keepRecords } from "./src/records.ts";
import { Relay } from "./src/relay.ts";
import { deliverReminders } from "./src/reminders.ts";
import { Switch } from "./src/switch.ts";
import { registerTools } from "./src/tools.ts";
import { storeWaitingNotes } from "./src/waiting.ts";

export default function (pi: ExtensionAPI): void {
  const host = new Host(pi);
  const relay = new Relay(host);
  const flags = registerFlags(pi);
  let toolNames: Record<string, string> | undefined;
  const link = new Link(host, relay, () => ({ ...flags(), tool_names: toolNames }));
  const compactor = new Compactor(host, link);
  const power = new Switch(host, link, () => (toolNames ??= registerTools(pi, link, compactor)));

  pi.on("session_start", (_event, ctx) => {
    host.attach(ctx, () => link.abandon());
    power.start();
  });
  pi.on("before_agent_start", () => host.safely(() => power.check()));
  pi.on("turn_start", () => link.publish());
  pi.on("agent_settled", () => link.publish());
  pi.on("model_select", () => link.publish());
  pi.on("session_compact", () => link.publish());
  pi.on("session_tree", () => {
    host.safely(() => power.moved());
    link.moved();
  });
  pi.on("session_shutdown", async (event) => {
    await link.close(event.reason);
    host.detach();
  });

  keepRecords(host, link);
  recallProject(host, link);
  deliverReminders(host, link);
  deliverProbes(host, link);
  storeWaitingNotes(host, link);
  registerCommands(host, link, relay, compactor, power);
}

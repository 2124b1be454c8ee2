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
import { registerTools } from "./src/tools.ts";

export default function (pi: ExtensionAPI): void {
  const host = new Host(pi);
  const relay = new Relay(host);
  const link = new Link(host, relay, registerFlags(pi));
  const compactor = new Compactor(host, link);

  pi.on("session_start", (_event, ctx) => {
    host.attach(ctx);
    link.publish();
  });
  pi.on("turn_start", () => link.publish());
  pi.on("agent_settled", () => link.publish());
  pi.on("model_select", () => link.publish());
  pi.on("session_compact", () => link.publish());
  pi.on("session_tree", () => link.moved());
  pi.on("session_shutdown", async (event) => {
    await link.close(event.reason);
    host.detach();
  });

  keepRecords(host, link);
  recallProject(host, link);
  deliverReminders(host, link);
  deliverProbes(host, link);
  registerTools(pi, link, compactor);
  registerCommands(host, link, relay, compactor);
}

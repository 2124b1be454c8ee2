/** What each update leaves in Pi: mirrored results, spend, the footer, and a warning if a model fails. */

import { VERSION } from "@earendil-works/pi-coding-agent";
import type { Host } from "./host.ts";
import type { Link } from "./link.ts";
import { usageOf } from "./relay.ts";

export function keepRecords(host: Host, link: Link): void {
  link.listeners.push((update) => {
    for (const event of update.mirror) host.pi.appendEntry("contemplator.event", event);
    for (const { provider, model, note, ...spent } of update.usage) {
      if (typeof host.pi.appendUsage === "function") {
        host.pi.appendUsage({ kind: "contemplator", provider, model, note, usage: usageOf(spent) });
      } else {
        host.warn(
          "old Pi",
          `Pi ${VERSION} leaves our spend out of its totals: see /om:status, or update Pi to 1.8 or newer.`,
        );
      }
    }
    host.showStatus(update.footer);
    if (update.notice) host.tell(update.notice);
    if (update.trouble) host.warn(`trouble ${update.trouble.kind}`, update.trouble.text);
  });
}

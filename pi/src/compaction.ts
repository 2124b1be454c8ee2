/** Compaction and branch summaries from the ledger. Where the bridge gives none, Pi writes its own. */

import type { TurnEndEvent } from "@earendil-works/pi-coding-agent";
import type { Host } from "./host.ts";
import type { Link } from "./link.ts";

export class Compactor {
  private readonly host: Host;
  private readonly link: Link;
  /** About how many tokens may be added before the bridge should be asked whether to compact. */
  private room = 0;
  private agentAsked = false;
  private unsubscribe: (() => void) | undefined;

  constructor(host: Host, link: Link) {
    this.host = host;
    this.link = link;
    const { pi } = host;

    pi.on("session_before_compact", async ({ preparation, customInstructions }) => {
      const params = {
        reason: "host",
        firstKept: preparation.firstKeptEntryId,
        focus: customInstructions,
        tentative: true,
      };
      const { compaction } = await link.call("compact", params).catch(() => ({}));
      return compaction && { compaction: { ...compaction, tokensBefore: preparation.tokensBefore } };
    });
    pi.on("session_before_tree", async ({ preparation }) => {
      link.publish(); // the walk from the leaf will not pass this branch again
      if (!preparation.userWantsSummary || !preparation.oldLeafId || preparation.customInstructions) return undefined;
      const params = { left: preparation.oldLeafId, shared: preparation.commonAncestorId };
      const summary = await link.call("summarizeBranch", params).catch(() => ({}));
      return summary.summary ? { summary } : undefined;
    });
    pi.on("message_end", ({ message }) => {
      this.room -= Buffer.byteLength(JSON.stringify("content" in message ? message.content : message)) / 3;
      if (this.room <= 0 && !link.paused) this.watchTurnEnd();
    });
    pi.on("session_tree", () => this.recheck());
    pi.on("model_select", () => this.recheck());
  }

  /** The threshold or the context may have changed. */
  recheck(): void {
    this.room = 0;
  }

  /** Compact as soon as that interrupts nothing. */
  request(): void {
    if (this.host.context.isIdle()) {
      this.host.context.compact({ onError: (error) => this.host.tell(`Not compacted: ${error.message}`) });
    } else {
      this.agentAsked = true;
      this.watchTurnEnd();
    }
  }

  /** Any turn_end handler makes Pi rebuild the whole branch, so there is one only while it is needed. */
  private watchTurnEnd(): void {
    this.unsubscribe ??= this.host.pi.on("turn_end", (event) => this.atTurnEnd(event));
  }

  /** An entry that is returned here compacts in the middle of a run, with no abort and no new prompt. */
  private async atTurnEnd(event: TurnEndEvent) {
    if (event.outcome !== "completed") return undefined;
    const reason = this.agentAsked ? "agent" : "threshold";
    this.unsubscribe?.();
    this.unsubscribe = undefined;
    this.agentAsked = false;
    const { room = 0, compaction } = await this.link.call("compact", { reason, tentative: true }).catch(() => ({}));
    this.room = room;
    return compaction && { entries: [...event.entries, { type: "compaction" as const, ...compaction }] };
  }
}

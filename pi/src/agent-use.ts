/** Follows the agent's own requests, so that background calls can give way on a server with one slot. */

import type { Host } from "./host.ts";

const KEPT_WAITING_MS = 500; // a server with a slot to spare has begun to answer by then
const FIRST_QUIET_MS = 2000;
const LONGEST_QUIET_MS = 60_000;
const CHECK_MS = 100;

export class AgentUse {
  private readonly host: Host;
  private readonly watchers = new Set<() => void>();
  private asking = false;
  private unansweredSince: number | undefined;
  private freeSince = 0;
  /** How long a pause of the agent's must have lasted to be used. It grows with each call that is given up. */
  private quietMs = 0;

  constructor(host: Host) {
    this.host = host;
    host.pi.on("before_provider_request", () => {
      this.asking = true;
      this.unansweredSince = Date.now();
    });
    host.pi.on("message_update", () => void (this.unansweredSince = undefined));
    host.pi.on("message_end", (event) => void (event.message.role === "assistant" && this.answered()));
    host.pi.on("agent_settled", () => {
      this.quietMs = 0;
      this.answered();
    });
  }

  /** Resolves to true once the server is free for background work, or once the agent is kept waiting. */
  until(state: "free" | "waiting", milliseconds: number): Promise<boolean> {
    return new Promise((resolve) => {
      const end = (reached: boolean) => {
        clearTimeout(timer);
        unwatch();
        resolve(reached);
      };
      const timer = setTimeout(end, milliseconds, false);
      const reached = () => end(true);
      const unwatch = state === "free" ? this.when(() => this.isFree(), reached) : this.whenKeptWaiting(reached);
    });
  }

  /** Calls `giveWay` at most once. Returns what ends the watch. */
  whenKeptWaiting(giveWay: () => void): () => void {
    return this.when(
      () => this.isAsking() && Date.now() - (this.unansweredSince ?? Infinity) >= KEPT_WAITING_MS,
      () => {
        this.quietMs = Math.min(Math.max(2 * this.quietMs, FIRST_QUIET_MS), LONGEST_QUIET_MS);
        giveWay();
      },
    );
  }

  private when(condition: () => boolean, action: () => void): () => void {
    const check = () => {
      if (!this.watchers.has(check) || !condition()) return;
      unwatch();
      action();
    };
    const timer = setInterval(check, CHECK_MS).unref();
    const unwatch = () => {
      clearInterval(timer);
      this.watchers.delete(check);
    };
    this.watchers.add(check);
    queueMicrotask(check);
    return unwatch;
  }

  private isFree(): boolean {
    return !this.isAsking() && Date.now() - this.freeSince >= this.quietMs;
  }

  /** Pi also sends requests while it is idle, to keep a cache warm, and no message ends those. */
  private isAsking(): boolean {
    let asking = false;
    this.host.safely((ctx) => (asking = this.asking && !ctx.isIdle()));
    return asking;
  }

  private answered(): void {
    this.asking = false;
    this.unansweredSince = undefined;
    this.freeSince = Date.now();
    for (const check of [...this.watchers]) check();
  }
}

/** Keeps a bridge running and level with the session, and puts a deadline on every wait for it. */

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Reminder } from "../reminders.ts";
import { Bridge, BridgeError, FAILED, REINITIALIZE } from "./bridge.ts";
import { type Host, messageOf } from "./host.ts";
import { bridgeCommand } from "./python.ts";
import type { Relay } from "./relay.ts";

const PROTOCOL = 1;
export const DEADLINE_MS = 8000;
const QUIT_MARGIN_MS = 1500;
const SILENT_MS = 120_000; // a bridge that takes longer than this over one request is replaced
const LONGEST_BACKOFF_MS = 30_000;
export const INSTALLING = "its Python environment is still being installed";

export interface Update {
  moves: number;
  footer: string;
  probes: { id: string; kind: "probe" | "review"; text: string; atFinish: boolean }[];
  showProbes: boolean;
  finishing: boolean;
  finishWaitSeconds: number;
  reflecting: boolean;
  trouble: { kind: string; text: string } | null;
  reminders: Reminder[];
  reminderBudget: number;
  hasRules: boolean;
  notice?: string;
  mirror: unknown[];
  usage: {
    provider: string;
    model: string;
    note: string;
    input: number;
    output: number;
    cached: number;
    usd: number;
  }[];
}

export class Link {
  /** How often the user has moved in the tree. An update from before the last move is about another branch. */
  moves = 0;
  readonly listeners: ((update: Update) => void)[] = [];
  /** Called if the bridge finds that we are off. */
  onOff: (cause: string) => void = () => {};
  /** Why no bridge may run. There is none until the session has started, and the switch has been read. */
  paused: string | undefined = "the session has not started";
  private readonly host: Host;
  private readonly relay: Relay;
  private readonly flags: () => object;
  private bridge: Bridge | undefined;
  private sent: Set<string> | undefined; // undefined until the bridge is initialized
  private queue: Promise<unknown> = Promise.resolve();
  private readonly callers = new Set<(error: Error) => void>();
  private publishing = false;
  /** Why nobody should wait for the bridge just now. */
  private absent: string | undefined;
  private ended = false;
  private failures = 0;
  private retryAt = 0;
  private retry: NodeJS.Timeout | undefined;
  private quitMs = DEADLINE_MS;

  constructor(host: Host, relay: Relay, flags: () => object) {
    this.host = host;
    this.relay = relay;
    this.flags = flags;
  }

  /** Send what is new, without waiting. */
  publish(): void {
    if (this.paused || this.publishing || Date.now() < this.retryAt) return;
    this.publishing = true;
    this.enqueue(undefined, () => (this.publishing = false)).catch(() => {});
  }

  moved(): void {
    this.moves++;
    this.publish();
  }

  /** Send what is new, then make a request. It rejects at the deadline. */
  async call(method: string, params: object | (() => object) = {}, deadline = DEADLINE_MS): Promise<any> {
    const refusal = this.paused ?? this.absent;
    if (refusal) throw new BridgeError(refusal);
    let late = false;
    let reject: (error: Error) => void;
    const expiry = new Promise<never>((_, fail) => (reject = fail));
    const stopWaiting = (error: Error) => {
      late = true;
      reject(error);
    };
    const timer = setTimeout(() => {
      this.absent ??= "the bridge is slow to answer";
      if (!this.ended && deadline >= DEADLINE_MS) this.warn(this.absent);
      stopWaiting(new BridgeError(this.absent));
    }, deadline);
    const request = (bridge: Bridge) =>
      late ? Promise.resolve() : bridge.request(method, typeof params === "function" ? params() : params);
    this.callers.add(stopWaiting);
    try {
      return await Promise.race([this.enqueue(request), expiry]);
    } finally {
      clearTimeout(timer);
      this.callers.delete(stopWaiting);
    }
  }

  /** A request with no deadline, for work that nobody waits for. */
  whenReady(method: string, params: object): Promise<any> {
    return this.enqueue((bridge) => bridge.request(method, params));
  }

  /** End the bridge with no last pass, and start none until `resume`. */
  pause(cause: string): void {
    this.paused = cause;
    this.stop(Boolean(this.sent));
    this.host.showStatus("◆ off");
  }

  resume(): void {
    if (!this.paused) return;
    this.paused = undefined;
    if (this.retryAt !== Infinity) {
      this.absent = undefined;
      this.retryAt = 0;
    }
    this.host.showStatus(undefined);
    this.publish();
  }

  /** The session is gone, and did not say so. */
  abandon(): void {
    this.ended = true;
    this.paused = "the session has ended";
    this.stop(Boolean(this.sent));
  }

  async close(reason: string): Promise<void> {
    const until = Date.now() + (reason === "quit" ? this.quitMs : DEADLINE_MS / 4);
    const params = () => ({ reason, seconds: Math.max(until - Date.now(), 0) / 1000 });
    const said = this.bridge && this.host.context.sessionManager.getLeafId() !== null;
    this.ended = true;
    let answered = false;
    if (said) {
      this.host.showStatus("◆ saving memory");
      answered = await this.call("shutdown", params, until - Date.now() + QUIT_MARGIN_MS).then(Boolean, () => false);
    }
    this.paused = "the session has ended";
    this.stop(answered);
    this.host.showStatus(undefined);
  }

  private stop(gently: boolean): void {
    clearTimeout(this.retry);
    if (gently) this.bridge?.end();
    else this.bridge?.kill();
    this.bridge = this.sent = undefined;
    this.relay.abortAll();
  }

  /** One thing at a time, so that entries reach the bridge in order. */
  private enqueue(request?: (bridge: Bridge) => Promise<unknown>, starting?: () => void): Promise<unknown> {
    const done = this.queue.then(() => {
      starting?.();
      return this.attempt(request);
    });
    this.queue = done.catch(() => {});
    return done;
  }

  private async attempt(request?: (bridge: Bridge) => Promise<unknown>, again = true): Promise<unknown> {
    if (this.paused) throw new BridgeError(this.paused);
    if (this.retryAt === Infinity) throw new BridgeError(this.absent!);
    const watchdog = setInterval(() => this.absent === INSTALLING || this.bridge?.kill(), SILENT_MS).unref();
    let synced = false;
    try {
      const bridge = await this.sync();
      synced = true;
      this.absent = undefined;
      this.failures = this.retryAt = 0;
      this.host.settled("link");
      return await request?.(bridge);
    } catch (error) {
      const code = error instanceof BridgeError ? error.code : 0;
      if (synced && code === FAILED) throw error; // the request's own refusal
      if (this.paused) throw new BridgeError(this.paused);
      this.sent = undefined;
      if (again && code === REINITIALIZE) return await this.attempt(request, false);
      this.failed(messageOf(error));
      throw error;
    } finally {
      clearInterval(watchdog);
    }
  }

  private async sync(): Promise<Bridge> {
    if (this.bridge?.alive === false && !this.ended)
      this.host.warn("link", "the bridge had stopped, and is restarting.");
    const bridge = this.bridge?.alive ? this.bridge : this.start();
    const entries = this.sent ? this.unsent(this.sent) : await this.initialize(bridge);
    const { sessionManager, model } = this.host.context;
    for (const entry of entries) this.sent!.add(entry.id);
    await bridge.request("sync", {
      entries,
      leaf: sessionManager.getLeafId(),
      window: model?.contextWindow,
      model: model && `${model.provider}/${model.id}`,
      moves: this.moves,
    });
    return bridge;
  }

  /** The walk ends at the first entry that was sent, so its cost depends on the new entries alone. */
  private unsent(sent: Set<string>): SessionEntry[] {
    const { sessionManager } = this.host.context;
    const entries: SessionEntry[] = [];
    let entry = sessionManager.getLeafEntry();
    while (entry && !sent.has(entry.id)) {
      entries.push(entry);
      entry = entry.parentId ? sessionManager.getEntry(entry.parentId) : undefined;
    }
    return entries.reverse();
  }

  private start(): Bridge {
    this.sent = undefined;
    this.relay.abortAll();
    const command = bridgeCommand();
    if (!command) {
      this.giveUp("it needs Python 3.11 or newer, and found none on PATH. Install one, then /reload.");
      throw new BridgeError(this.absent!);
    }
    this.bridge = new Bridge(command, (method, params) => this.handle(method, params));
    return this.bridge;
  }

  /** Returns the entries that the bridge did not find in the session's file. */
  private async initialize(bridge: Bridge): Promise<SessionEntry[]> {
    const { sessionManager } = this.host.context;
    const { last, problems, quitSeconds, off } = await bridge.request("initialize", {
      protocol: PROTOCOL,
      header: sessionManager.getHeader(),
      file: sessionManager.getSessionFile(),
      settings: this.host.pi.getSettings(),
      flags: this.flags(),
      cwd: this.host.context.cwd,
      trusted: this.host.context.isProjectTrusted(),
      subagent: this.host.isSubagent,
      saved: Boolean(sessionManager.getSessionFile()),
      interactive: this.host.context.hasUI && !this.host.isSubagent,
    });
    if (off) {
      this.onOff(off);
      throw new BridgeError(off);
    }
    if (problems.length) this.host.warn("settings", `these settings were left out:\n${problems.join("\n")}`);
    this.quitMs = quitSeconds * 1000;
    const entries = this.host.context.sessionManager.getEntries();
    const read = entries.findLastIndex((entry) => entry.id === last) + 1;
    this.sent = new Set(entries.slice(0, read).map((entry) => entry.id));
    return entries.slice(read);
  }

  private handle(method: string, params: any): unknown {
    if (method === "describeModel") return this.relay.describe(params);
    if (method === "complete") return this.relay.complete(params);
    if (method === "update") {
      for (const listener of this.listeners) this.host.safely(() => listener(params));
    } else if (method === "warning") {
      this.host.warn(params.text, params.text);
    } else if (method === "installing") {
      // The first says what is going on. The others are its progress, which stays out of the conversation.
      const isProgress = this.absent === INSTALLING;
      if (!isProgress) this.host.tell(`contemplator: ${params.text}`);
      this.host.showStatus(isProgress ? `◆ installing: ${params.text}` : "◆ installing");
      this.absent = INSTALLING;
      for (const stopWaiting of this.callers) stopWaiting(new BridgeError(INSTALLING));
    } else if (method === "unusable") {
      this.giveUp(params.text);
    } else {
      throw new Error(`there is no method ${method}`);
    }
    return undefined;
  }

  private giveUp(cause: string): void {
    this.absent = cause;
    this.retryAt = Infinity;
    this.host.warn("link", `${cause} Until then, Pi works as it does without it.`);
    this.host.showStatus(undefined);
  }

  private failed(cause: string): void {
    if (this.retryAt === Infinity || this.ended || !this.host.isAttached()) return;
    this.absent = cause;
    this.warn(cause);
    const wait = Math.min(500 * 2 ** this.failures++, LONGEST_BACKOFF_MS);
    this.retryAt = Date.now() + wait;
    clearTimeout(this.retry);
    this.retry = setTimeout(() => {
      this.retryAt = 0;
      this.publish();
    }, wait).unref();
  }

  private warn(cause: string): void {
    if (this.absent === INSTALLING) return;
    this.host.warn("link", `${cause}. Pi carries on with its own compaction, and memory catches up later.`);
    this.host.showStatus("◆ offline");
  }
}

/** Pi, as the rest of the extension may use it from callbacks. */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { startsAsSubagent } from "./subagents.ts";

const DISPOSAL_CHECK_MS = 1000;

export class Host {
  readonly pi: ExtensionAPI;
  isSubagent = false;
  private watch: NodeJS.Timeout | undefined;
  private ctx: ExtensionContext | undefined;
  private readonly warned = new Set<string>();

  constructor(pi: ExtensionAPI) {
    this.pi = pi;
  }

  /** A session of Pi's SDK can be disposed of with no event. Its context going stale is the only sign. */
  attach(ctx: ExtensionContext, whenDisposed: () => void): void {
    this.detach();
    this.ctx = ctx;
    this.isSubagent = startsAsSubagent(this, ctx);
    this.watch = setInterval(() => {
      if (this.isAttached()) return;
      this.detach();
      whenDisposed();
    }, DISPOSAL_CHECK_MS).unref();
  }

  detach(): void {
    clearInterval(this.watch);
    this.ctx = undefined;
  }

  isAttached(): boolean {
    try {
      return Boolean(this.ctx?.sessionManager);
    } catch {
      return false;
    }
  }

  /** Throws once the session has ended. */
  get context(): ExtensionContext {
    if (!this.ctx) throw new Error("the session has ended");
    return this.ctx;
  }

  /** After /new, /fork or /reload the old context throws, and one uncaught error would exit Pi. */
  safely(action: (ctx: ExtensionContext) => void): void {
    try {
      if (this.ctx) action(this.ctx);
    } catch {
      // The session is gone. Whatever this was for is taken up when it is resumed.
    }
  }

  tell(text: string): void {
    this.safely((ctx) => ctx.ui.notify(text, "info"));
  }

  /** Our part of the footer. */
  showStatus(text: string | undefined): void {
    this.safely(({ ui, mode }) =>
      ui.setStatus("contemplator", text && mode === "tui" ? ui.theme.fg("dim", text) : text),
    );
  }

  /** Each topic is warned of once, until it is `settled`. */
  warn(topic: string, text: string): void {
    if (this.warned.has(topic)) return;
    this.warned.add(topic);
    this.safely((ctx) => {
      if (ctx.hasUI) ctx.ui.notify(`contemplator: ${text}`, "warning");
      else process.stderr.write(`contemplator: ${text}\n`);
    });
  }

  settled(topic: string): void {
    this.warned.delete(topic);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

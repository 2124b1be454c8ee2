/** Pi, as the rest of the extension may use it from callbacks. */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

export class Host {
  readonly pi: ExtensionAPI;
  private ctx: ExtensionContext | undefined;
  private readonly warned = new Set<string>();

  constructor(pi: ExtensionAPI) {
    this.pi = pi;
  }

  attach(ctx: ExtensionContext): void {
    this.ctx = ctx;
  }

  detach(): void {
    this.ctx = undefined;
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

/** A Pi that another Pi has started inherits that one's mark. Other tools' subagents mark themselves. */
export function isSubagent(): boolean {
  process.env.PI_CONTEMPLATOR_TOP ??= String(process.pid);
  return process.env.PI_CONTEMPLATOR_TOP !== String(process.pid) || process.env.PI_SUBAGENT_CHILD === "1";
}

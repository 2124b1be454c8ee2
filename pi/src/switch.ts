/** The off switch. It leaves marks in Pi's session, by which the bridge later skips what was said while off. */

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Host } from "./host.ts";
import type { Link } from "./link.ts";
import { storeSwitch, whyOff } from "./off.ts";

const MARK = "contemplator.switch";
const FOR_SESSION = "for this session";
const WAYS_ON: Record<string, string> = {
  [FOR_SESSION]: "/om:on",
  "for this project": "/om:on project",
  everywhere: "/om:on everywhere",
};

export class Switch {
  private readonly host: Host;
  private readonly link: Link;
  private readonly whenOn: () => void;
  private sessionIsOff = false;
  private bridgeSaid: string | undefined;
  /** What the latest mark on this branch says. */
  private marked: string | undefined;

  constructor(host: Host, link: Link, whenOn: () => void) {
    this.host = host;
    this.link = link;
    this.whenOn = whenOn;
    link.onOff = (cause) => {
      this.bridgeSaid = cause;
      this.check();
    };
  }

  /** The session's own switch is its latest mark, on whichever branch. */
  start(): void {
    this.sessionIsOff = latestMark(this.host.context.sessionManager.getEntries()) === FOR_SESSION;
    this.moved();
  }

  moved(): void {
    this.marked = latestMark(this.host.context.sessionManager.getBranch());
    this.check(this.sessionIsOff !== (latestMark(this.host.context.sessionManager.getEntries()) === FOR_SESSION));
  }

  /** Follow the switches as they stand now, which another Pi may have changed. Returns why it is off. */
  check(markAnyway = false): string | undefined {
    const cause = this.cause();
    if (markAnyway || cause !== this.marked) this.host.pi.appendEntry(MARK, { off: cause ?? null });
    this.marked = cause;
    if (!this.host.isSubagent) process.env.PI_CONTEMPLATOR_OFF = cause ? "1" : "";
    if (cause) {
      this.link.pause(explained(cause));
    } else {
      this.whenOn();
      this.link.resume();
    }
    return cause;
  }

  /** `/om:off` and `/om:on`. Returns what to tell the user. */
  turn(off: boolean, scope: string): string {
    if (scope === "project" || scope === "everywhere") storeSwitch(scope, off, this.host.context.cwd);
    else if (scope === "" || scope === "session") this.sessionIsOff = off;
    else throw new Error(`there is no scope "${scope}": choose from session, project, everywhere`);
    this.bridgeSaid = undefined;
    const cause = this.check();
    if (!cause) return "contemplator is on. What was said while it was off stays out of its memory.";
    if (!off) return `contemplator: ${explained(cause)}`;
    const where = scope === "everywhere" ? scope : `for this ${scope || "session"}`;
    return `contemplator is off ${where}, and stores nothing from here on. ${WAYS_ON[where]} turns it on again.`;
  }

  private cause(): string | undefined {
    if (this.sessionIsOff) return FOR_SESSION;
    if (this.host.isSubagent && process.env.PI_CONTEMPLATOR_OFF) return "in the session that started this one";
    const { cwd, sessionManager } = this.host.context;
    const ours = (this.host.pi.getSettings() as Record<string, unknown>)["observational-memory"];
    return whyOff(cwd, Boolean(sessionManager.getSessionFile()), ours ?? {}) ?? this.bridgeSaid;
  }
}

function explained(cause: string): string {
  return `it is off ${cause}.${WAYS_ON[cause] ? ` ${WAYS_ON[cause]} turns it on.` : ""}`;
}

function latestMark(entries: readonly SessionEntry[]): string | undefined {
  const mark = entries.findLast((entry) => entry.type === "custom" && entry.customType === MARK);
  return (mark as { data?: { off?: string | null } } | undefined)?.data?.off ?? undefined;
}

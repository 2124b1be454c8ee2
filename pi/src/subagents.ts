/** Tells a session that another agent has started from the user's own. */

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";

/** Each session loads its own copy of this module, so they meet in the process's globals. */
const TOP = Symbol.for("contemplator.top-session");
const shared = globalThis as { [TOP]?: { isAttached(): boolean } };

/** Ask once, as the session starts. The user's own session is noted, so that later ones can tell. */
export function startsAsSubagent(session: { isAttached(): boolean }, ctx: ExtensionContext): boolean {
  // A Pi that another Pi has started inherits that one's mark. Other tools' subagents mark themselves.
  process.env.PI_CONTEMPLATOR_TOP ??= String(process.pid);
  if (process.env.PI_CONTEMPLATOR_TOP !== String(process.pid) || process.env.PI_SUBAGENT_CHILD === "1") return true;
  // Pi itself has one user at a time. A program built on its SDK may have several, each with a UI.
  const couldBeAUser = ctx.hasUI && process.env.PI_CODING_AGENT !== "true";
  if (shared[TOP] !== session && shared[TOP]?.isAttached() && !couldBeAUser) return true;
  shared[TOP] = session;
  return false;
}

/** For other extensions: reminders that contemplator delivers. See docs/reminders.md. */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

export const REGISTER = "contemplator:register-reminder";
export const COLLECT = "contemplator:collect-reminders";

export interface ReminderContext {
  /** The messages of the coming request; for a durable reminder, those of the session so far. */
  messages: readonly unknown[];
  ctx: ExtensionContext;
}

export type Reminder = {
  id: string;
  label?: string;
  /** Null, or nothing but white space, means "not now". */
  content: string | ((context: ReminderContext) => string | null | undefined | Promise<string | null | undefined>);
} & (
  | { lifetime: "transient"; on: "turn:start" | "call:every" | "tool:error" }
  | { lifetime: "durable"; on: "session:start" }
);

/** It works whichever extension loads first. A later reminder with the same id takes the earlier one's place. */
export function registerReminder(pi: ExtensionAPI, reminder: Reminder): void {
  const register = () => pi.events.emit(REGISTER, reminder);
  register();
  const stop = pi.events.on(COLLECT, register);
  pi.on("session_shutdown", () => stop());
}

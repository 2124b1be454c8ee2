/** Notes from `/remember` that wait for the first install. They are files, since Pi may quit before it ends. */

import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { BridgeError, FAILED } from "./bridge.ts";
import { type Host, messageOf } from "./host.ts";
import type { Link } from "./link.ts";

const folder = () => join(getAgentDir(), "contemplator-waiting");

export function keepNote(cwd: string, text: string): void {
  mkdirSync(folder(), { recursive: true, mode: 0o700 });
  writeFileSync(join(folder(), `${Date.now()}-${randomUUID()}.json`), JSON.stringify({ cwd, text }));
}

/** The first update shows that the bridge is ready. */
export function storeWaitingNotes(host: Host, link: Link): void {
  let looked = false;

  async function store(file: string): Promise<void> {
    const { cwd, text } = JSON.parse(readFileSync(file, "utf8"));
    if (cwd !== host.context.cwd) return;
    try {
      host.tell((await link.whenReady("command", { name: "remember", text })).text);
    } catch (error) {
      if (!(error instanceof BridgeError && error.code === FAILED)) return; // it waits for the next session
      host.warn(file, `this was not remembered, since ${messageOf(error)}: ${text}`);
    }
    rmSync(file, { force: true });
  }

  link.listeners.push(() => {
    if (looked || host.isSubagent) return;
    looked = true;
    for (const name of existsSync(folder()) ? readdirSync(folder()).sort() : []) {
      const file = join(folder(), name);
      store(file).catch((error) => host.warn(file, `cannot read the waiting note ${file}: ${messageOf(error)}`));
    }
  });
}

/** The primary agent's tools. `make schema` writes tools.json from their definitions in Python. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { TSchema } from "typebox";
import type { Compactor } from "./compaction.ts";
import type { Link } from "./link.ts";
import definitions from "./tools.json" with { type: "json" };

const PREFIX = "om_";

/**
 * Returns the names that had to change, ours to Pi's. Call it once the session has started: only then are the
 * other extensions' tools known, and Pi exits if two extensions register one name while they load.
 */
export function registerTools(pi: ExtensionAPI, link: Link, compactor: Compactor): Record<string, string> {
  async function run(name: string, args: any): Promise<string> {
    if (name !== "compact_context") return (await link.call("tool", { name, arguments: args })).text;
    await link.call("ping"); // fails, and says why, if there is no memory to compact to
    compactor.request();
    return `The context is compacted at the end of this turn, if it can be. Carry on: ${args.short_continuation_prompt}`;
  }

  const taken = new Set(pi.getAllTools().map((tool) => tool.name));
  const renamed: Record<string, string> = {};
  for (const { name: ours, description, parameters } of definitions) {
    let name = ours;
    while (taken.has(name)) name = renamed[ours] = PREFIX + name;
    pi.registerTool({
      name,
      label: name,
      description,
      parameters: parameters as TSchema,
      execute: async (_id, args) => answer(await run(ours, args)),
    });
  }
  return renamed;
}

function answer(text: string) {
  return { content: [{ type: "text" as const, text }], details: undefined };
}

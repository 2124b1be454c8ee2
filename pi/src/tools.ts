/** The primary agent's tools. `make schema` writes tools.json from their definitions in Python. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { TSchema } from "typebox";
import type { Compactor } from "./compaction.ts";
import type { Link } from "./link.ts";
import definitions from "./tools.json" with { type: "json" };

export function registerTools(pi: ExtensionAPI, link: Link, compactor: Compactor): void {
  async function run(name: string, args: any): Promise<string> {
    if (name !== "compact_context") return (await link.call("tool", { name, arguments: args })).text;
    await link.call("ping"); // fails, and says why, if there is no memory to compact to
    compactor.request();
    return `The context is compacted at the end of this turn, if it can be. Carry on: ${args.short_continuation_prompt}`;
  }

  for (const { name, description, parameters } of definitions) {
    pi.registerTool({
      name,
      label: name,
      description,
      parameters: parameters as TSchema,
      execute: async (_id, args) => answer(await run(name, args)),
    });
  }
}

function answer(text: string) {
  return { content: [{ type: "text" as const, text }], details: undefined };
}

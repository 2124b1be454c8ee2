/** The primary agent's tools. */

import { StringEnum } from "@earendil-works/pi-ai";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { type TObject, Type } from "typebox";
import type { Compactor } from "./compaction.ts";
import type { Link } from "./link.ts";

const QUERY = {
  query: Type.String({ description: "Keywords, identifiers or paths." }),
  limit: Type.Optional(Type.Number({ description: "How many results: 8 by default, 20 at most." })),
};
const SEARCH = Type.Object({
  ...QUERY,
  scope: Type.Optional(
    StringEnum(["session", "project"], { description: '"project" takes in its past sessions too.' }),
  ),
});

export function registerTools(pi: ExtensionAPI, link: Link, compactor: Compactor): void {
  function lookup(name: string, description: string, parameters: TObject): void {
    pi.registerTool({
      name,
      label: name,
      description,
      parameters,
      execute: async (_id, params) => answer((await link.call("tool", { name, arguments: params })).text),
    });
  }

  lookup(
    "recall",
    "Read a memory with its exact sources and its links, or an entry of the conversation, by id. " +
      "Use it before you rely on a remembered detail.",
    Type.Object({
      id: Type.String({ description: "An id from memory or from a search." }),
      offset: Type.Optional(Type.Number({ description: "Read a long result in pages, from this character on." })),
    }),
  );
  lookup("search_memories", "Search the memories of this session, including those that were condensed away.", SEARCH);
  lookup(
    "memory_search",
    "Search the lasting notes of this project: preferences, lessons and decisions.",
    Type.Object(QUERY),
  );
  lookup(
    "conversation_search",
    "Search the whole conversation and its tool output, including what was compacted.",
    SEARCH,
  );

  pi.registerTool({
    name: "compact_context",
    label: "compact_context",
    description:
      "Replace your context with its memory, then carry on. Use it between tasks, when the context is full of " +
      "detail that you no longer need.",
    parameters: Type.Object({
      short_continuation_prompt: Type.String({ description: "A sentence or two that tell you what to do next." }),
    }),
    async execute(_id, { short_continuation_prompt }) {
      await link.call("ping"); // fails, and says why, if there is no memory to compact to
      compactor.request();
      return answer(
        `The context is compacted at the end of this turn, if it can be. Carry on: ${short_continuation_prompt}`,
      );
    },
  });
}

function answer(text: string) {
  return { content: [{ type: "text" as const, text }], details: undefined };
}

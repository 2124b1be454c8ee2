/** Keeps a background request from paying for a cache write that no later request can read. */

import type { Model, SimpleStreamOptions } from "@earendil-works/pi-ai";

interface Turn {
  role: string;
  text: string;
  cached?: boolean;
}

const MARKED_APIS = ["anthropic-messages", "bedrock-converse-stream"];

/** Pi marks the last message. That suits a transcript that grows, but not a last message that is never repeated. */
export function cacheOptions(model: Model<any>, turns: Turn[]): SimpleStreamOptions {
  const last = turns.findLast((turn) => turn.cached);
  if (last === turns.at(-1)) return { cacheRetention: "short" };
  const hasMarks = MARKED_APIS.includes(model.api) || (model.api === "openai-completions" && /claude/.test(model.id));
  if (hasMarks && !last) return { cacheRetention: "none" };
  if (!hasMarks && model.cost.cacheWrite > 0) return { cacheRetention: "none" };
  return { cacheRetention: "short", onPayload: (payload) => moveMark(payload, last?.text) };
}

/** Move the mark among the messages to the block with this text. Those on the tools and the system prompt stay. */
function moveMark(payload: any, text: string | undefined): unknown {
  const messages: any[] = Array.isArray(payload?.messages) ? payload.messages : [];
  const spoken = messages.filter((message) => message.role !== "system" && message.role !== "developer");
  const blocks: any[] | undefined = spoken.at(-1)?.content;
  const end = Array.isArray(blocks) ? blocks.at(-1) : undefined;
  const control = end?.cache_control;
  const point = end?.cachePoint && blocks?.pop();
  if (control) delete end.cache_control;
  for (const { content } of spoken) {
    const index = Array.isArray(content) ? content.findIndex((block) => text && block.text === text) : -1;
    if (index < 0) continue;
    if (control) content[index].cache_control = control;
    if (point) content.splice(index + 1, 0, point);
    break;
  }
  return payload;
}

/** Answers the workers' model requests with Pi's own models and logins. */

import type { AssistantMessage, Message, Model, ThinkingLevel, Tool, ToolCall } from "@earendil-works/pi-ai";
import type { Host } from "./host.ts";

const LIVE_CHARACTERS = 2000;

interface Choice {
  provider: string;
  id: string;
  thinking: string;
}

interface Turn {
  role: "system" | "user" | "assistant" | "tool";
  text: string;
  calls: Omit<ToolCall, "type">[];
  call_id: string;
  original: AssistantMessage | null;
}

interface Request {
  model: Choice;
  role: string;
  messages: Turn[];
  tools: Tool[];
  maxOutput: number;
  seconds: number;
}

export class Relay {
  /** The end of what each role's model is writing right now. */
  readonly live = new Map<string, string>();
  private readonly host: Host;
  private running = new AbortController();

  constructor(host: Host) {
    this.host = host;
  }

  describe(choice: Choice): object {
    const { provider, id, contextWindow, maxTokens, cost } = this.find(choice);
    return { provider, id, window: contextWindow, maxOutput: maxTokens, rates: cost };
  }

  async complete(request: Request): Promise<object> {
    const model = this.find(request.model);
    const { thinking } = request.model;
    const stopped = this.running.signal;
    let retryAfter: string | undefined;
    const stream = this.host.context.modelRegistry.streamSimple(model, contextOf(request, model), {
      reasoning: thinking && thinking !== "off" ? (thinking as ThinkingLevel) : undefined,
      maxTokens: request.maxOutput,
      maxRetries: 0,
      signal: AbortSignal.any([stopped, AbortSignal.timeout(Math.ceil(request.seconds * 1000) + 1000)]),
      onResponse: (response) => void (retryAfter = response.headers["retry-after"]),
    });
    try {
      this.live.set(request.role, "");
      for await (const event of stream) {
        if ("delta" in event)
          this.live.set(request.role, (this.live.get(request.role) + event.delta).slice(-LIVE_CHARACTERS));
      }
    } finally {
      this.live.delete(request.role);
    }
    const reply = await stream.result();
    if (stopped.aborted) return { aborted: true };
    if (reply.stopReason === "error" || reply.stopReason === "aborted") {
      return { error: reply.errorMessage || reply.stopReason, retryAfter };
    }
    const { input, output, cacheRead, cacheWrite, cost } = reply.usage;
    return {
      text: reply.content.map((block) => (block.type === "text" ? block.text : "")).join(""),
      calls: reply.content.filter((block) => block.type === "toolCall"),
      cutOff: reply.stopReason === "length",
      usage: { input: input + cacheRead + cacheWrite, output, cached: cacheRead, usd: cost.total },
      original: reply,
    };
  }

  abortAll(): void {
    this.running.abort();
    this.running = new AbortController();
  }

  private find({ provider, id }: Choice): Model<any> {
    const { modelRegistry, model: current } = this.host.context;
    const model = id ? modelRegistry.find(provider || current?.provider || "", id) : current;
    if (!model) throw new Error(id ? `Pi has no model ${provider}/${id}` : "no model is selected in Pi");
    return model;
  }
}

function contextOf({ messages: turns, tools }: Request, model: Model<any>) {
  const timestamp = Date.now();
  const calls = turns.flatMap((turn) => turn.calls);
  const messages = turns.flatMap((turn): Message[] => {
    const content = turn.text ? [{ type: "text" as const, text: turn.text }] : [];
    if (turn.role === "system") return [];
    if (turn.role === "user") return [{ role: "user", content, timestamp }];
    if (turn.role === "tool") {
      const toolName = calls.find((call) => call.id === turn.call_id)?.name ?? "";
      return [{ role: "toolResult", toolCallId: turn.call_id, toolName, content, isError: false, timestamp }];
    }
    return [
      turn.original ?? {
        role: "assistant",
        content: [...content, ...turn.calls.map((call) => ({ type: "toolCall" as const, ...call }))],
        api: model.api,
        provider: model.provider,
        model: model.id,
        usage: usageOf({ input: 0, output: 0, cached: 0, usd: 0 }),
        stopReason: turn.calls.length ? "toolUse" : "stop",
        timestamp,
      },
    ];
  });
  return { systemPrompt: turns.find((turn) => turn.role === "system")?.text, messages, tools };
}

export function usageOf({
  input,
  output,
  cached,
  usd,
}: {
  input: number;
  output: number;
  cached: number;
  usd: number;
}) {
  const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: usd };
  return { input: input - cached, output, cacheRead: cached, cacheWrite: 0, totalTokens: input + output, cost };
}

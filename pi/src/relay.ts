/** Answers the workers' model requests with Pi's own models and logins. */

import { createHash } from "node:crypto";
import type { AssistantMessage, Message, Model, ModelThinkingLevel, Tool, ToolCall } from "@earendil-works/pi-ai";
import * as ai from "@earendil-works/pi-ai";
import { AgentUse } from "./agent-use.ts";
import { cacheOptions } from "./cache-marks.ts";
import type { Host } from "./host.ts";

const LIVE_CHARACTERS = 2000;
const DELAY_HEADERS = ["retry-after", "retry-after-ms", "date"];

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
  cached?: boolean;
}

interface Request {
  model: Choice;
  role: string;
  messages: Turn[];
  tools: Tool[];
  maxOutput: number;
  seconds: number;
  yields?: boolean;
}

export class Relay {
  /** The end of what each role's model is writing right now. */
  readonly live = new Map<string, string>();
  private readonly host: Host;
  private readonly agent: AgentUse;
  private running = new AbortController();

  constructor(host: Host) {
    this.host = host;
    this.agent = new AgentUse(host);
  }

  /** With `until`, it first waits up to `seconds` for the agent to be in that state, and says if it `reached` it. */
  async describe(choice: Choice & { until?: "free" | "waiting"; seconds?: number }): Promise<object> {
    const reached = choice.until && (await this.agent.until(choice.until, (choice.seconds ?? 0) * 1000));
    const model = this.find(choice);
    const { provider, id, contextWindow, maxTokens, cost, baseUrl } = model;
    const hostname = URL.canParse(baseUrl) ? new URL(baseUrl).hostname : "";
    const thinking = thinkingOf(model, choice);
    return { provider, id, thinking, window: contextWindow, maxOutput: maxTokens, rates: cost, hostname, reached };
  }

  async complete(request: Request): Promise<object> {
    const model = this.find(request.model);
    const thinking = thinkingOf(model, request.model);
    const stopped = this.running.signal;
    const yielding = new AbortController();
    const unwatch = request.yields ? this.agent.whenKeptWaiting(() => yielding.abort()) : undefined;
    const timeout = AbortSignal.timeout(Math.ceil(request.seconds * 1000) + 1000);
    let response: { status: number; headers: Record<string, string> } | undefined;
    let reply: AssistantMessage;
    try {
      const stream = this.host.context.modelRegistry.streamSimple(model, contextOf(request, model), {
        reasoning: thinking === "off" ? undefined : thinking,
        maxTokens: request.maxOutput,
        maxRetries: 0,
        sessionId: this.sessionId(request.role),
        ...cacheOptions(model, request.messages),
        signal: AbortSignal.any([stopped, yielding.signal, timeout]),
        onResponse: (received) => void (response = received),
      });
      this.live.set(request.role, "");
      for await (const event of stream) {
        if ("delta" in event)
          this.live.set(request.role, (this.live.get(request.role) + event.delta).slice(-LIVE_CHARACTERS));
      }
      reply = await stream.result();
    } finally {
      this.live.delete(request.role);
      unwatch?.();
    }
    if (stopped.aborted) return { aborted: true };
    const { input, output, cacheRead, cacheWrite, cost } = reply.usage;
    const usage = { input: input + cacheRead + cacheWrite, output, cached: cacheRead, usd: cost.total };
    if (reply.stopReason === "error" || reply.stopReason === "aborted") {
      if (yielding.signal.aborted) return { yielded: true };
      return {
        error: reply.errorMessage || reply.stopReason,
        status: response && response.status >= 400 ? response.status : undefined,
        headers: Object.fromEntries(DELAY_HEADERS.map((name) => [name, response?.headers[name]])),
        overflow: ai.isContextOverflow(reply),
        retryable: ai.isRetryableAssistantError?.(reply),
        usage,
      };
    }
    return {
      text: reply.content.map((block) => (block.type === "text" ? block.text : "")).join(""),
      calls: reply.content.filter((block) => block.type === "toolCall"),
      cutOff: reply.stopReason === "length",
      usage,
      original: reply,
    };
  }

  abortAll(): void {
    this.running.abort();
    this.running = new AbortController();
  }

  /** Some providers route or cache by it, and one insists on it. Pi's own keys its thread state and its socket. */
  private sessionId(role: string): string {
    const session = this.host.context.sessionManager.getSessionId();
    const hex = createHash("sha256").update(`contemplator ${role} ${session}`).digest("hex");
    return hex.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-4$3-8$4-$5");
  }

  private find({ provider, id }: Choice): Model<any> {
    const { modelRegistry, model: current } = this.host.context;
    const model = id ? modelRegistry.find(provider || current?.provider || "", id) : current;
    if (!model) throw new Error(id ? `Pi has no model ${provider}/${id}` : "no model is selected in Pi");
    return model;
  }
}

/** A model that cannot stop thinking gets its lowest level. Asked for none, it would use its highest. */
function thinkingOf(model: Model<any>, choice: Choice): ModelThinkingLevel {
  return ai.clampThinkingLevel(model, (choice.thinking || "off") as ModelThinkingLevel);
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
  return {
    systemPrompt: turns.find((turn) => turn.role === "system")?.text,
    messages,
    tools: tools.length ? tools : undefined,
  };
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

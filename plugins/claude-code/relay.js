/** Answers the workers' model requests with Claude Code's own model and login. */

const USUAL_WINDOW_TOKENS = 200_000;
const MAX_OUTPUT_TOKENS = 32_000;
const EFFORTS = { minimal: "low", low: "low", medium: "medium", high: "high", xhigh: "xhigh" };
const CACHED = { cache_control: { type: "ephemeral" } };

export async function describeModel(host, { provider, id, thinking }) {
  if (provider && provider !== "anthropic") throw new Error(`Claude Code has no model ${provider}/${id}`);
  const current = await host.model();
  const window = !id || id === current ? await host.window() : USUAL_WINDOW_TOKENS;
  return { provider: "anthropic", id: id || current, thinking, window, maxOutput: MAX_OUTPUT_TOKENS, reached: true };
}

export async function complete(host, { model, messages, tools, maxOutput, seconds }) {
  const system = messages.find((turn) => turn.role === "system");
  const effort = EFFORTS[model.thinking];
  const request = {
    model: model.id,
    ...(system && { system: [{ text: system.text, ...(system.cached && { cache: true }) }] }),
    prompt: promptOf(messages.filter((turn) => turn.role !== "system")),
    ...(tools.length && {
      tools: tools.map(({ name, description, parameters }) => ({ name, description, inputSchema: parameters })),
    }),
    ...(effort && { effort, thinking: true }),
    maxTokens: maxOutput,
    timeoutMs: Math.ceil(seconds * 1000) + 1000,
  };
  const reply = await host.complete(request).catch((error) => {
    if (!error.message.includes("no session")) throw error;
  });
  if (!reply || reply.reason === "aborted") return { aborted: true };
  const { input_tokens, output_tokens, cache_read_input_tokens, cache_creation_input_tokens } = reply.usage;
  const usage = {
    input: input_tokens + cache_read_input_tokens + cache_creation_input_tokens,
    output: output_tokens,
    cached: cache_read_input_tokens,
  };
  if (reply.reason === "api-error") return { error: reply.error, status: reply.status, usage };
  const content = reply.content ?? [];
  return {
    text: reply.text ?? "",
    calls: content
      .filter(({ type }) => type === "tool_use")
      .map(({ id, name, input }) => ({ id, name, arguments: input })),
    cutOff: output_tokens >= maxOutput,
    usage,
    original: { content },
  };
}

/** Anthropic's messages. Results and the user's words that follow each other are one message. */
function promptOf(turns) {
  const prompt = [];
  for (const turn of turns) {
    const role = turn.role === "assistant" ? "assistant" : "user";
    const blocks = [...(turn.original?.content ?? blocksOf(turn))];
    if (!blocks.length) continue;
    if (turn.cached && role === "user") blocks.push({ ...blocks.pop(), ...CACHED });
    if (prompt.at(-1)?.role === role) prompt.at(-1).content.push(...blocks);
    else prompt.push({ role, content: blocks });
  }
  return prompt;
}

function blocksOf({ role, text, calls, call_id }) {
  if (role === "tool") return [{ type: "tool_result", tool_use_id: call_id, content: text }];
  const uses = calls.map(({ id, name, arguments: input }) => ({ type: "tool_use", id, name, input }));
  return [...(text ? [{ type: "text", text }] : []), ...uses];
}

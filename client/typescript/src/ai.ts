// The Vercel AI SDK's tools. They are described here by their shape, so that nothing of the SDK is imported.
import { type GuardOptions, guard } from "./guard.js";
import type { Args } from "./models.js";

interface ModelOutput {
  type: string;
  value?: unknown;
}

interface Tool {
  execute?: (input: Args, options: { toolCallId: string; abortSignal?: AbortSignal }) => unknown;
  toModelOutput?: (call: { toolCallId: string; output: unknown }) => ModelOutput | PromiseLike<ModelOutput>;
}

/**
 * The same tools, each behind the policy under its own name. What the guard throws, the SDK gives to the model as
 * text: a refusal with its reason, or the address of a gate that outlasted `wait`.
 */
export function guardTools<Tools extends Record<string, object>>(tools: Tools, options: GuardOptions = {}): Tools {
  const run = options.run ?? `run-${crypto.randomUUID()}`;
  const guarded = Object.entries(tools).map(([name, tool]) => [name, guardTool(name, tool, { ...options, run })]);
  return Object.fromEntries(guarded);
}

function guardTool(name: string, tool: Tool, options: GuardOptions): Tool {
  const { execute, toModelOutput = plainly } = tool;
  if (!execute) {
    throw new TypeError(`The tool '${name}' has no \`execute\`, so it cannot be guarded. Add it beside the others.`);
  }
  const edits = new Map<string, string>();
  return {
    ...tool,
    execute(input, call) {
      const make = (approved: Args) => {
        if (Object.keys(input).some((key) => JSON.stringify(input[key]) !== JSON.stringify(approved[key]))) {
          edits.set(call.toolCallId, `A reviewer edited this call. It ran with ${JSON.stringify(approved)}.`);
        }
        return lastOf(execute.call(tool, approved, call));
      };
      return guard(name, make, options)(input, { callId: call.toolCallId, signal: call.abortSignal });
    },
    async toModelOutput(call) {
      const [said, note] = [await toModelOutput.call(tool, call), edits.get(call.toolCallId)];
      if (!note) return said;
      const text = typeof said.value === "string" ? said.value : JSON.stringify(said.value);
      const parts = said.type === "content" ? (said.value as unknown[]) : undefined;
      if (parts) return { ...said, value: [{ type: "text", text: note }, ...parts] };
      return { type: "text", value: `${note}\n${text}` };
    },
  };
}

function plainly({ output }: { output: unknown }): ModelOutput {
  return typeof output === "string" ? { type: "text", value: output } : { type: "json", value: output ?? null };
}

/** A tool may stream its progress. Its call has ended only when the stream has. */
async function lastOf(output: unknown): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(output))) return output;
  let last: unknown;
  for await (last of output as AsyncIterable<unknown>);
  return last;
}

// The Vercel AI SDK's tools. They are described here by their shape, so that nothing of the SDK is imported.
import { withFeedback } from "./feedback.js";
import { type GuardOptions, guard } from "./guard.js";
import type { Args, Feedback } from "./models.js";
import { recorded, shown } from "./values.js";

interface ModelOutput {
  type: string;
  value?: unknown;
}

interface Message {
  content?: string | { type: string; input: object }[];
}

interface Execution {
  toolCallId: string;
  messages?: Message[];
  abortSignal?: AbortSignal;
}

interface Tool {
  execute?: (input: Args, options: Execution) => unknown;
  toModelOutput?: (call: { input: Args; output: unknown }) => ModelOutput | PromiseLike<ModelOutput>;
}

/**
 * The same tools, each behind the policy under its own name. What the guard throws, the SDK gives to the model as
 * text: a refusal with its reason, or the address of a gate that outlasted `wait`.
 */
export function guardTools<Tools extends Record<string, object>>(tools: Tools, options: GuardOptions = {}): Tools {
  const conversations = new Conversations();
  const guarded = Object.entries(tools).map(([name, tool]) => [name, guardTool(name, tool, options, conversations)]);
  return Object.fromEntries(guarded);
}

/** The SDK gives a conversation no id. But its messages hold the very objects that its earlier calls came with. */
class Conversations {
  readonly #runs = new WeakMap<object, string | null>();
  readonly #withoutMessages = newRun();

  runOf(messages: Message[], input: Args): string {
    const last = messages.at(-1);
    if (!last) return this.#withoutMessages;
    // Each earlier call is known by its input or, once the SDK has copied that, by the message that led to it.
    const traces = messages.flatMap((message, at) => inputsOf(message).flatMap((each) => [messages[at - 1], each]));
    const run = [messages, ...traces.reverse()].map((each) => each && this.#runs.get(each)).find(Boolean) ?? newRun();
    // One prompt may start many conversations, and then tells none of them apart.
    const isShared = this.#runs.has(last) && this.#runs.get(last) !== run;
    this.#runs.set(messages, run).set(input, run);
    this.#runs.set(last, isShared ? null : run);
    return run;
  }
}

function inputsOf({ content }: Message): object[] {
  return Array.isArray(content) ? content.filter((part) => part.type === "tool-call").map((part) => part.input) : [];
}

function guardTool(name: string, tool: Tool, options: GuardOptions, conversations: Conversations): Tool {
  const { execute, toModelOutput = plainly } = tool;
  if (!execute) {
    throw new TypeError(`The tool '${name}' has no \`execute\`, so it cannot be guarded. Add it beside the others.`);
  }
  const edits = new WeakMap<Args, string>();
  const feedback = new WeakMap<Args, Feedback[]>();
  return {
    ...tool,
    async execute(input, call) {
      const make = (approved: Args) => {
        if (Object.keys(input).some((key) => JSON.stringify(input[key]) !== JSON.stringify(approved[key]))) {
          edits.set(input, `A reviewer edited this call. It ran with ${JSON.stringify(approved)}.`);
        }
        return lastOf(execute.call(tool, approved, call));
      };
      const messages = call.messages ?? [];
      const run = options.run ?? conversations.runOf(messages, input);
      // Some models number their calls afresh in each turn.
      const callId = `${call.toolCallId} ${await digest([name, shown(input), messages])}`;
      const onFeedback = (said: Feedback[]) => {
        feedback.set(input, said);
        options.onFeedback?.(said);
      };
      try {
        return await guard(name, make, { ...options, run, onFeedback })(input, { callId, signal: call.abortSignal });
      } catch (error) {
        // Of a call that failed, the SDK gives the model only the error's message.
        if (error instanceof Error && feedback.has(input))
          error.message = withFeedback(error.message, feedback.get(input));
        throw error;
      }
    },
    async toModelOutput(call) {
      const said = await toModelOutput.call(tool, call);
      const note = withFeedback(edits.get(call.input) ?? "", feedback.get(call.input));
      if (!note) return said;
      const text = typeof said.value === "string" ? said.value : JSON.stringify(said.value);
      const parts = said.type === "content" ? (said.value as unknown[]) : undefined;
      if (parts) return { ...said, value: [{ type: "text", text: note }, ...parts] };
      return { type: "text", value: `${note}\n${text}` };
    },
  };
}

function newRun(): string {
  return `run-${crypto.randomUUID()}`;
}

async function digest(value: unknown): Promise<string> {
  const hash = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(JSON.stringify(recorded(value))));
  return Array.from(new Uint8Array(hash, 0, 12), (byte) => byte.toString(16).padStart(2, "0")).join("");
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

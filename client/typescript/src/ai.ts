// The Vercel AI SDK's tools. They are described here by their shape, so that nothing of the SDK is imported.
import { AsyncLocalStorage } from "node:async_hooks";
import { withFeedback } from "./feedback.js";
import { type GuardOptions, guard } from "./guard.js";
import { ContentIds } from "./messages.js";
import type { Args, Feedback, Message as Sent } from "./models.js";
import { Run } from "./run.js";
import { digest, shown } from "./values.js";

interface ModelOutput {
  type: string;
  value?: unknown;
}

interface Message {
  role?: string;
  content?: string | { type: string; input: object; text?: string }[];
}

interface Execution {
  toolCallId: string;
  messages?: Message[];
  abortSignal?: AbortSignal;
}

interface Tool {
  description?: unknown;
  inputSchema?: {
    jsonSchema?: unknown;
    "~standard"?: { jsonSchema?: { input: (options: { target: string }) => unknown } };
  };
  execute?: (input: Args, options: Execution) => unknown;
  toModelOutput?: (call: { input: Args; output: unknown }) => ModelOutput | PromiseLike<ModelOutput>;
}

const REMEMBERED_RUNS = 1000; // the messages of any other are sent again, and the server skips them
const inTool = new AsyncLocalStorage<true>();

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
  readonly #recent = new Map<string, Run>();

  /** The same object for the same id, since it knows which messages have arrived. */
  named(id: string): Run {
    const run = this.#recent.get(id) ?? new Run(id);
    this.#recent.delete(id);
    this.#recent.set(id, run);
    const [oldest = id] = this.#recent.keys();
    if (this.#recent.size > REMEMBERED_RUNS) this.#recent.delete(oldest);
    return run;
  }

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

/** An agent that runs inside a tool is prompted by a model, whatever the SDK calls the message. */
async function conversationOf(messages: Message[]): Promise<Sent[]> {
  const [ids, prompter] = [new ContentIds(), inTool.getStore() ? "other" : "user"] as const;
  const said: Sent[] = [];
  for (const { role, content = "" } of messages) {
    if (role !== "user" && role !== "assistant") continue;
    const texts =
      typeof content === "string" ? [content] : content.flatMap((part) => (part.type === "text" ? [part.text] : []));
    said.push(await ids.message(role === "user" ? prompter : role, texts.join("\n")));
  }
  return said;
}

function guardTool(name: string, tool: Tool, options: GuardOptions, conversations: Conversations): Tool {
  const { execute, toModelOutput = plainly } = tool;
  if (!execute) {
    throw new TypeError(`The tool '${name}' has no \`execute\`, so it cannot be guarded. Add it beside the others.`);
  }
  const hint = hintOf(tool);
  const edits = new WeakMap<Args, string>();
  const feedback = new WeakMap<Args, Feedback[]>();
  return {
    ...tool,
    async execute(input, call) {
      const make = (approved: Args) => {
        if (Object.keys(input).some((key) => JSON.stringify(input[key]) !== JSON.stringify(approved[key]))) {
          edits.set(input, `A reviewer edited this call. It ran with ${JSON.stringify(approved)}.`);
        }
        return inTool.run(true, () => lastOf(execute.call(tool, approved, call)));
      };
      const messages = call.messages ?? [];
      const given = options.run ?? conversations.runOf(messages, input);
      const run = typeof given === "string" ? conversations.named(given) : given;
      run.outbox.add(await conversationOf(messages));
      // Some models number their calls afresh in each turn.
      const callId = `${call.toolCallId} ${await digest([name, shown(input), messages])}`;
      const onFeedback = (said: Feedback[]) => {
        feedback.set(input, said);
        options.onFeedback?.(said);
      };
      try {
        return await guard(name, make, { ...options, run, onFeedback, hint })(input, {
          callId,
          signal: call.abortSignal,
        });
      } catch (error) {
        // Of a call that failed, the SDK gives the model only the error's message.
        if (!(error instanceof Error && feedback.has(input))) throw error;
        throw new Error(withFeedback(error.message, feedback.get(input)), { cause: error });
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

function hintOf({ description, inputSchema }: Tool): GuardOptions["hint"] {
  const brief = { description: typeof description === "string" ? description : "" };
  try {
    const schema = inputSchema?.["~standard"]?.jsonSchema?.input({ target: "draft-07" }) ?? inputSchema?.jsonSchema;
    return { ...brief, args_schema: JSON.parse(JSON.stringify(schema ?? {})) };
  } catch {
    return brief; // a type such as a date has no JSON Schema
  }
}

function newRun(): string {
  return `run-${crypto.randomUUID()}`;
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

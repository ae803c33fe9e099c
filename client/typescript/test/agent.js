// An agent for tests/client/test_typescript.py, which plays the reviewer. It prints what happened as JSON.
import { AsyncLocalStorage } from "node:async_hooks";
import { context, ROOT_CONTEXT, trace } from "@opentelemetry/api";
import { generateText, stepCountIs, tool } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { Client, guard, Run, ToolError } from "plangate-client";
import { guardTools } from "plangate-client/ai";
import { z } from "zod";

const [scene, given] = process.argv.slice(2);
const { name = "pay", args = { amount: 5 }, ...options } = JSON.parse(given);
const client = new Client({ timeout: options.patience, retryFor: options.patience });
const ran = [];

function work(approved) {
  ran.push(approved);
  if (options.throws)
    throw options.throws === "plain" ? new Error("It broke") : new ToolError(options.throws, "It broke");
  return { paid: approved.amount, id: 10n ** 20n };
}

function turn(part, unified) {
  return { content: [part], finishReason: { unified }, usage: { inputTokens: {}, outputTokens: {} }, warnings: [] };
}

const scenes = {
  async guard() {
    await guard(name, work, { client })(args, options);
    return "returned";
  },

  traced() {
    const storage = new AsyncLocalStorage();
    context.setGlobalContextManager({ active: () => storage.getStore() ?? ROOT_CONTEXT });
    return storage.run(trace.setSpanContext(ROOT_CONTEXT, options.span), scenes.guard);
  },

  async delegated() {
    const claim = await client.claim({ delegated: true, wait: 30 });
    const sub = client.subAgent(claim);
    const output = await guard(name, work, { client: sub })(claim.args, options);
    return (await sub.close(options.run, { paid: output.paid })).state;
  },

  async allowance() {
    await client.submit({ plan_id: options.run, goal: "Pay", open: true, steps: [] });
    const bounds = { amount: { max: 500 }, currency: { any: true } };
    return (await client.askForAllowance(options.run, { tool: name, args: bounds, max_calls: 1, expires: "1h" })).id;
  },

  dates() {
    const describe = (approved) => [Object.keys(approved), approved.on instanceof Date && approved.on.toISOString()];
    return guard(name, describe, { client })({ on: new Date("2030-01-31T00:00:00Z"), amount: 5 }, options);
  },

  unshowable() {
    return guard(name, work, { client })({ amount: 5, to: new Set(["someone"]) }, options);
  },

  aborted() {
    const controller = new AbortController();
    process.stdin.once("data", () => controller.abort());
    return guard(name, work, { client })(args, { ...options, signal: controller.signal });
  },

  async conversations() {
    const tools = guardTools({ read: tool({ inputSchema: z.object({}), execute: () => ran.push({}) }) }, { client });
    const call = turn({ type: "tool-call", toolCallId: "call_0", toolName: "read", input: "{}" }, "tool-calls");
    const messages = [{ role: "user", content: "What is my balance?" }];
    const talk = async () => {
      const model = new MockLanguageModelV3({ doGenerate: async () => call });
      const { steps } = await generateText({ model, tools, messages, stopWhen: stepCountIs(2) });
      return steps.map((step) => step.toolResults[0].output);
    };
    return (await Promise.all([talk(), talk()])).flat().sort();
  },

  async kettle() {
    const { system, earlier, complaint, order, script } = options.story;
    const turns = script.map(([toolCallId, text, toolName, input]) => {
      const reply = turn({ type: "tool-call", toolCallId, toolName, input: JSON.stringify(input) }, "tool-calls");
      return { ...reply, content: [{ type: "text", text }, ...reply.content] };
    });
    turns.push(turn({ type: "text", text: "Done" }, "stop"));
    const model = new MockLanguageModelV3({ doGenerate: async () => turns.shift() });
    const inputSchema = z.object({ order_id: z.string(), amount: z.number().optional() });
    const [get_order, refund_item] = [order, "Refunded"].map((result) => tool({ inputSchema, execute: () => result }));
    const tools = guardTools({ get_order, refund_item }, { client, run: options.run, onBehalfOf: "customer-24" });
    const messages = [["system", system], ...earlier, ["user", complaint]].map(([role, content]) => ({
      role,
      content,
    }));
    await generateText({ model, tools, messages, allowSystemInMessages: true, stopWhen: stepCountIs(4) });
    return model.doGenerateCalls.slice(1).map((call) => call.prompt.at(-1).content[0].output.value);
  },

  async messages() {
    const run = new Run(options.run, { client, onBehalfOf: "customer-24" });
    for (let n = 0; n < 120; n++) run.addMessage("user", `\ud83d ${"水 ".repeat(60_000)}end ${n}`);
    const unreachable = { ask: () => Promise.reject(new Error("Down")) };
    await guard("read", work, { run, client: unreachable })(args).catch(() => {});
    await guard("read", work, { run })(args);
    await run.addMessage("assistant", "Goodbye");
    const call = turn({ type: "tool-call", toolCallId: "1", toolName: "read", input: "{}" }, "tool-calls");
    const talk = (prompt, execute) => {
      const tools = guardTools({ read: tool({ inputSchema: z.object({}), execute }) }, { run });
      return generateText({ model: new MockLanguageModelV3({ doGenerate: async () => call }), tools, prompt });
    };
    await talk("Outer", async () => (await talk("Inner", () => 1)).text);
    return (await client.messages(run.id)).slice(-4).map(({ role, text }) => [role, text.slice(-7)]);
  },

  async ai() {
    const call = { type: "tool-call", toolCallId: options.callId, toolName: name, input: JSON.stringify(args) };
    const turns = [turn(call, "tool-calls"), turn({ type: "text", text: "Done" }, "stop")];
    const model = new MockLanguageModelV3({ doGenerate: async () => turns.shift() });
    const pay = tool({ inputSchema: z.object({ amount: z.number() }), execute: (input) => `Paid ${work(input).paid}` });
    const tools = guardTools({ [name]: pay }, { client, run: options.run, wait: options.wait });
    await generateText({ model, tools, prompt: "Pay", stopWhen: stepCountIs(2) });
    return model.doGenerateCalls[1].prompt.at(-1).content[0].output.value;
  },
};

const outcome = await Promise.resolve(scenes[scene]()).then(
  (value) => ({ value }),
  ({ name, code, message, gateId, url }) => ({ error: name, code, message, gateId, url }),
);
console.log(JSON.stringify({ ...outcome, ran }));

// An agent for tests/client/test_typescript.py, which plays the reviewer. It prints what happened as JSON.
import { generateText, stepCountIs, tool } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { Client, guard, ToolError } from "plangate-client";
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

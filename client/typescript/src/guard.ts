import { Client } from "./client.js";
import { Pending, PlangateError, Refused, ToolError } from "./errors.js";
import { withFeedback } from "./feedback.js";
import type { Answer, Feedback, Question, Result } from "./models.js";
import type { Run } from "./run.js";
import { NOT_STORED, recorded, restored, shown } from "./values.js";

export interface GuardOptions {
  client?: Client;
  /** The run that the call belongs to, or its id. With none, the call is a plan by itself. */
  run?: Run | string;
  /** The person for whom the agent acts. It is fixed for a run once given. */
  onBehalfOf?: string;
  goal?: string;
  why?: string;
  /** What an admin is told of the tool, to rate it. It is sent with the first call. */
  hint?: Question["tool_hint"];
  /** Seconds to wait for a decision before throwing `Pending`. Default: as long as it takes. */
  wait?: number;
  /** Seconds that the function may take. */
  timeout?: number;
  /** Gets what people have said to the agent, when a call is cleared. `Refused` and `Pending` have it in `message`. */
  onFeedback?: (feedback: Feedback[]) => void;
}

export interface CallOptions extends GuardOptions {
  /** The same id again picks up the same call: its gate, or its result. Default: a new one. */
  callId?: string;
  /** Aborting takes a waiting call out of the inbox. */
  signal?: AbortSignal;
}

export interface CallContext {
  /** The same for each retry of this call. Pass it on to the service that you call. */
  idempotencyKey: string;
  signal?: AbortSignal;
}

const LONGEST_POLL = 50;
const PLACEHOLDER = /^<[^<>]+, not stored>$/;

/** `make`, behind the policy for `tool`. A call that was already made gives its recorded output, as JSON has it. */
export function guard<Input extends object, Output>(
  tool: string,
  make: (args: Input, context: CallContext) => Output | PromiseLike<Output>,
  defaults: GuardOptions = {},
): (args: Input, options?: CallOptions) => Promise<Output> {
  return async (args, given = {}) => {
    const { callId = crypto.randomUUID(), signal, ...options } = { ...defaults, ...given };
    const { why, timeout, onFeedback, wait = Number.POSITIVE_INFINITY } = options;
    const [run, planId] = typeof options.run === "object" ? [options.run, options.run.id] : [undefined, options.run];
    const client = options.client ?? run?.options.client ?? new Client();
    const goal = options.goal ?? run?.options.goal;
    const about = { plan_id: planId, goal, on_behalf_of: options.onBehalfOf ?? run?.options.onBehalfOf };
    const question = { tool, args: shown(args), call_id: callId, ...about, why, timeout, tool_hint: options.hint };
    const asked = structuredClone(args); // the caller's object may change during the wait
    const answer = await decided(client, run, question, wait, signal);
    switch (answer.state) {
      case "run":
        break;
      case "refused":
        throw new Refused(answer.code, withFeedback(answer.message, answer.feedback));
      case "done":
        if (answer.feedback) onFeedback?.(answer.feedback);
        if (typeof answer.output === "string" && PLACEHOLDER.test(answer.output)) {
          throw new PlangateError("result_not_stored", "The call was made, and its result was not stored.");
        }
        if (!answer.failure) return answer.output as Output;
        throw new ToolError(answer.failure.kind as ToolError["kind"], answer.failure.message, answer.failure.code);
      default:
        throw new Pending(answer, callId);
    }
    let hasBegun = false;
    try {
      const approved = restored(answer.args, asked) as Input;
      if (answer.feedback) onFeedback?.(answer.feedback);
      signal?.throwIfAborted();
      hasBegun = true;
      const output = await make(approved, { idempotencyKey: answer.idempotency_key, signal });
      await report(client, answer.attempt_id, { status: "succeeded", output: recorded(output) });
      return output;
    } catch (error) {
      const { kind, code } = error instanceof ToolError ? error : new ToolError(hasBegun ? "unknown" : "business", "");
      await report(client, answer.attempt_id, { status: "failed", failure: { kind, code, message: String(error) } });
      throw error;
    }
  };
}

async function decided(
  client: Client,
  run: Run | undefined,
  question: Question,
  wait: number,
  signal?: AbortSignal,
): Promise<Answer> {
  signal?.throwIfAborted();
  const ends = Date.now() + wait * 1000;
  const ask = (asked: Question, stop?: AbortSignal) => (run ? run.ask(client, asked, stop) : client.ask(asked, stop));
  // Neither held nor aborted, so that it always tells which run to withdraw the call from.
  let answer = await ask(question);
  try {
    while (answer.state === "waiting" || answer.state === "running") {
      signal?.throwIfAborted();
      const [began, left] = [Date.now(), (ends - Date.now()) / 1000];
      if (left <= 0) break;
      answer = await ask({ ...question, wait: Math.min(left, LONGEST_POLL) }, signal);
      // Plangate holds no request while another process has the call.
      if (answer.state === "running") await new Promise((resolve) => setTimeout(resolve, began + 500 - Date.now()));
    }
  } catch (error) {
    if (signal?.aborted) await client.withdraw(answer.plan_id, question.call_id);
    throw error;
  }
  return answer;
}

/** The caller gets the function's own outcome, whatever became of the report. Without one, the call goes into doubt. */
async function report(client: Client, attemptId: number, result: Result): Promise<void> {
  try {
    await client.report(attemptId, result);
  } catch (error) {
    const isUnstorable = error instanceof PlangateError && [413, 422].includes(error.status ?? 0);
    if (isUnstorable && result.output != null && result.output !== NOT_STORED) {
      return report(client, attemptId, { ...result, output: NOT_STORED });
    }
    console.warn(`Plangate did not take the result of attempt ${attemptId}: ${error}`);
  }
}

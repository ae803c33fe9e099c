import { PlangateError } from "./errors.js";
import { withinLimits } from "./messages.js";
import type {
  AllowanceRequest,
  Answer,
  Claim,
  Gate,
  Message,
  Plan,
  Problem,
  Question,
  Receipt,
  Result,
  StoredMessage,
  Wanted,
} from "./models.js";
import { isAnswer, isObject } from "./models.js";
import { traceHeaders } from "./trace.js";

export interface ClientOptions {
  /** Default: `PLANGATE_URL`, or else http://127.0.0.1:8000. */
  url?: string;
  /** An agent's token. Default: `PLANGATE_TOKEN`. */
  token?: string;
  /** Seconds for an answer, beyond any `wait`. Default: 30. */
  timeout?: number;
  /** Seconds for which a request is sent again while Plangate is down or busy. Default: 30. */
  retryFor?: number;
}

const environment = (globalThis as { process?: { env: Record<string, string | undefined> } }).process?.env ?? {};
const PASSING = new Set([429, 502, 503, 504]);

const described = new Set<string>(); // the tools whose hints have been sent, each after its server's address

export class Client {
  readonly #url: string;
  readonly #token: string;
  readonly #timeout: number;
  readonly #retryFor: number;

  constructor(options: ClientOptions = {}) {
    const token = options.token ?? environment.PLANGATE_TOKEN;
    if (!token) throw new PlangateError("no_token", "Give an agent's token, as `token` or in PLANGATE_TOKEN.");
    this.#url = `${(options.url ?? environment.PLANGATE_URL ?? "http://127.0.0.1:8000").replace(/\/+$/, "")}/api/v1`;
    this.#token = token.trim();
    this.#timeout = options.timeout ?? 30;
    this.#retryFor = options.retryFor ?? 30;
  }

  /** Ask about one call. */
  async ask(question: Question, signal?: AbortSignal): Promise<Answer> {
    const { tool, tool_hint, wait } = question;
    const isNew = tool_hint && !described.has(`${this.#url} ${tool}`) && JSON.stringify(tool_hint).length <= 20_000;
    const body = withinLimits({ ...question, tool_hint: isNew ? tool_hint : undefined });
    const answer = checked(await this.request("POST", "/calls", body, { wait, signal }));
    if (isNew) described.add(`${this.#url} ${tool}`);
    return answer;
  }

  /** Take a waiting call out of the inbox. */
  async withdraw(planId: string, callId: string): Promise<Answer> {
    return checked(await this.request("POST", "/calls/withdraw", { plan_id: planId, call_id: callId }));
  }

  report(attemptId: number, result: Result): Promise<Receipt> {
    return this.request("POST", `/attempts/${attemptId}/result`, result);
  }

  submit(document: object): Promise<Plan> {
    return this.request("POST", "/plans", document);
  }

  plan(planId: string): Promise<Plan> {
    return this.request("GET", `/plans/${encodeURIComponent(planId)}`);
  }

  /** Add to a plan's conversation. A stored id is skipped. It gives how many messages the plan then has. */
  async addMessages(planId: string, messages: Message[], onBehalfOf?: string): Promise<number> {
    const body = withinLimits({ messages, on_behalf_of: onBehalfOf });
    return (await this.request<{ count: number }>("POST", `/plans/${encodeURIComponent(planId)}/messages`, body)).count;
  }

  /** A plan's conversation, as it is stored. */
  async messages(planId: string): Promise<StoredMessage[]> {
    const messages: StoredMessage[] = [];
    for (let after: number | null = 0; after !== null; ) {
      const path: string = `/plans/${encodeURIComponent(planId)}/messages?limit=1000&after=${after}`;
      const page = await this.request<{ items: StoredMessage[]; next: number | null }>("GET", path);
      messages.push(...page.items);
      after = page.next;
    }
    return messages;
  }

  /** Ask people to approve a bounded set of the plan's calls at once. It gives the gate, and does not wait. */
  askForAllowance(planId: string, terms: AllowanceRequest): Promise<Gate> {
    return this.request("POST", `/plans/${encodeURIComponent(planId)}/allowances`, terms);
  }

  /** A step of a submitted plan that is ready to run, if one is. */
  claim(wanted: Wanted = {}, signal?: AbortSignal): Promise<Claim | undefined> {
    return this.request("POST", "/claims", wanted, { wait: wanted.wait, signal });
  }

  /** A client with the token of a delegated step's claim. It can submit and run one plan, or one run of calls. */
  subAgent({ token, step_id }: Claim): Client {
    if (!token) throw new PlangateError("no_token", `The step ${step_id} is not delegated, so its claim has no token.`);
    const url = this.#url.replace(/\/api\/v1$/, "");
    return new Client({ url, token, timeout: this.#timeout, retryFor: this.#retryFor });
  }

  /** End a run, once its calls have. A sub-agent's `result` becomes the output of the step that delegated. */
  close(planId: string, result?: unknown): Promise<Plan> {
    return this.request("POST", `/plans/${encodeURIComponent(planId)}/close`, { result });
  }

  /** Any route. Each try carries the same `Idempotency-Key`, so an answer that was lost is given again. */
  async request<T>(
    method: "GET" | "POST",
    path: string,
    body?: unknown,
    { wait = 0, signal }: { wait?: number; signal?: AbortSignal } = {},
  ): Promise<T> {
    const headers = {
      Authorization: `Bearer ${this.#token}`,
      "Content-Type": "application/json",
      "Idempotency-Key": crypto.randomUUID(),
      ...traceHeaders(environment.TRACEPARENT),
    };
    const init: RequestInit = { method, headers, body: JSON.stringify(body), redirect: "manual" };
    let giveUpAt: number | undefined;
    for (let pause = 0.1; ; pause = Math.min(pause * 2, 5)) {
      const limit = AbortSignal.timeout(Math.ceil((this.#timeout + wait) * 1000));
      const reply = await this.#send(path, { ...init, signal: signal ? AbortSignal.any([signal, limit]) : limit });
      if (!(reply instanceof Error || PASSING.has(reply.status))) return parsed(reply) as T;
      signal?.throwIfAborted();
      const rest = Math.max(pause, reply instanceof Error ? 0 : reply.retryAfter) * 1000;
      giveUpAt ??= Date.now() + this.#retryFor * 1000;
      if (Date.now() + rest > giveUpAt) {
        if (!(reply instanceof Error)) return parsed(reply) as T;
        throw new PlangateError("unreachable", `Plangate at ${this.#url} gave no answer: ${reply.message}`);
      }
      await new Promise((resolve) => setTimeout(resolve, rest));
    }
  }

  async #send(path: string, init: RequestInit): Promise<Reply | Error> {
    try {
      const response = await fetch(this.#url + path, init);
      const retryAfter = Number(response.headers.get("Retry-After")) || 0;
      return { status: response.status, retryAfter, text: await response.text() };
    } catch (error) {
      return error instanceof Error ? error : new Error(String(error));
    }
  }
}

interface Reply {
  status: number;
  retryAfter: number;
  text: string;
}

function parsed({ status, text }: Reply): unknown {
  if (status === 204) return undefined;
  let body: unknown;
  try {
    body = JSON.parse(text);
  } catch {
    throw nonsense(status);
  }
  if (status === 200 || status === 201) return body;
  if (!isObject(body) || typeof body.code !== "string") throw nonsense(status);
  throw new PlangateError(body.code, String(body.message), status, (body.problems as Problem[] | null) ?? []);
}

function checked(answer: unknown): Answer {
  if (!isAnswer(answer)) throw nonsense(200);
  return answer;
}

function nonsense(status: number): PlangateError {
  return new PlangateError("bad_answer", `The answer (status ${status}) is not one that Plangate gives.`, status);
}

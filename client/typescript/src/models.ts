import type { components } from "./openapi.js";

type Schemas = components["schemas"];

export type Question = Schemas["NewCall"];
export type Result = Schemas["Result"];
export type Receipt = Schemas["Receipt"];
export type Plan = Schemas["Plan"];
export type Wanted = Schemas["Wanted"];
export type Claim = Schemas["Claim"];
export type Gate = Schemas["GateAnswer"];
export type AllowanceRequest = Schemas["AllowanceRequest"];
export type Feedback = Schemas["Feedback"];
export type Message = Schemas["NewMessage"];
export type StoredMessage = Schemas["StoredMessage"];
export type Problem = Schemas["Problem"];
export type FailureKind = NonNullable<Schemas["Failure"]["kind"]>;
export type Args = Record<string, unknown>;

type Call = Schemas["CallAnswer"];
type In<State extends Call["state"], Always extends keyof Call = never, Maybe extends keyof Call = never> = Pick<
  Call,
  "plan_id" | "step_id" | "url" | "feedback" | Maybe
> & { state: State } & { [Key in Always]-?: NonNullable<Call[Key]> };

/** How one call stands. */
export type Answer =
  | In<"run", "args" | "attempt_id" | "idempotency_key">
  | In<"waiting", "why", "gate">
  | In<"refused", "code" | "message">
  | In<"running" | "in_doubt">
  | In<"done", never, "output" | "failure">;

export function isObject(value: unknown): value is Args {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** A tool runs on the word of this answer, so anything else that happens to be JSON must not pass for one. */
export function isAnswer(value: unknown): value is Answer {
  if (!isObject(value) || typeof value.plan_id !== "string" || typeof value.step_id !== "string") return false;
  switch (value.state) {
    case "run":
      return isObject(value.args) && Number.isInteger(value.attempt_id) && typeof value.idempotency_key === "string";
    case "waiting":
      return typeof value.why === "string";
    case "refused":
      return typeof value.code === "string" && typeof value.message === "string";
    case "done":
      return "output" in value || isObject(value.failure);
    default:
      return value.state === "running" || value.state === "in_doubt";
  }
}

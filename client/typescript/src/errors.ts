import { withFeedback } from "./feedback.js";
import type { Answer, FailureKind, Problem } from "./models.js";

/** Plangate refused a request, could not be reached, or gave an answer that makes no sense. */
export class PlangateError extends Error {
  override name = "PlangateError";

  constructor(
    readonly code: string,
    message: string,
    readonly status?: number,
    readonly problems: Problem[] = [],
  ) {
    super(message);
  }
}

/** A person or the policy said no, or time ran out at the gate. */
export class Refused extends PlangateError {
  override name = "Refused";
}

/** The call has no outcome yet. Make it again with the same `callId` to pick up the decision. */
export class Pending extends PlangateError {
  override name = "Pending";
  readonly gateId: number | undefined;
  readonly url: string;

  constructor(
    readonly answer: Extract<Answer, { state: "waiting" | "running" | "in_doubt" }>,
    readonly callId: string,
  ) {
    const gate = answer.state === "waiting" ? answer.gate : undefined;
    const url = gate?.url ?? answer.url;
    super(answer.state, withFeedback(`${sentence(answer)} See ${url}`, answer.feedback));
    this.gateId = gate?.id;
    this.url = url;
  }
}

/** A guarded function throws this to say what became of its call. Any other error leaves a write in doubt. */
export class ToolError extends Error {
  override name = "ToolError";

  constructor(
    readonly kind: FailureKind,
    message: string,
    readonly code: string = kind,
  ) {
    super(message);
  }
}

function sentence(answer: Pending["answer"]): string {
  if (answer.state === "waiting")
    return `The call has not been made yet. ${answer.why} Make the same call again later.`;
  return answer.state === "running"
    ? "The call is being made elsewhere."
    : "Nobody knows whether the call happened, and a person must find out. Do not make it again.";
}

export { Client, type ClientOptions } from "./client.js";
export { Pending, PlangateError, Refused, ToolError } from "./errors.js";
export { type CallContext, type CallOptions, type GuardOptions, guard } from "./guard.js";
export type {
  AllowanceRequest,
  Answer,
  Claim,
  FailureKind,
  Feedback,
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
export { Run, type RunOptions } from "./run.js";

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
  Plan,
  Problem,
  Question,
  Receipt,
  Result,
  Wanted,
} from "./models.js";

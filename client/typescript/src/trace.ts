// OpenTelemetry's API keeps its state under registered symbols, so that several copies of it agree. Reading them
// needs no dependency, and finds nothing in a program that is not traced.
const API = Symbol.for("opentelemetry.js.api.1");
const SPAN = Symbol.for("OpenTelemetry Context Key SPAN");

interface Span {
  spanContext(): { traceId: string; spanId: string; traceFlags: number };
}

interface Globals {
  [API]?: { context?: { active(): { getValue(key: symbol): Span | undefined } } };
}

/** The W3C `traceparent` header of the caller's active span, or else the one that its process `inherited`. */
export function traceHeaders(inherited?: string): Record<string, string> {
  const span = (globalThis as Globals)[API]?.context?.active().getValue(SPAN)?.spanContext();
  const flags = span?.traceFlags.toString(16).padStart(2, "0");
  const traceparent = span && /[^0]/.test(span.traceId) ? `00-${span.traceId}-${span.spanId}-${flags}` : inherited;
  return traceparent && /^[\w-]{55,511}$/.test(traceparent) ? { traceparent } : {};
}

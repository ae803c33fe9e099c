// A function must never get a value that differs from what its reviewer saw.
import { PlangateError } from "./errors.js";
import { type Args, isObject } from "./models.js";

export const NOT_STORED = "<result, not stored>";

/** The arguments as JSON has them. What JSON would drop or change without a word is refused. */
export function shown(args: unknown): Args {
  if (!isObject(args)) throw new PlangateError("not_json", "A guarded function takes one object of arguments.");
  const text = JSON.stringify(args, function (this: Args, key: string, value: unknown) {
    if (!isFaithful(this[key])) {
      throw new PlangateError("not_json", `The value of '${key}' cannot be shown to a reviewer as it is.`);
    }
    return value;
  });
  return JSON.parse(text);
}

/** The approved value, with the asked one's dates and order of keys. */
export function restored(approved: unknown, asked: unknown): unknown {
  if (asked instanceof Date) {
    const date = new Date(typeof approved === "string" ? approved : Number.NaN);
    if (Number.isNaN(date.getTime())) throw new TypeError(`${JSON.stringify(approved)} is not a date.`);
    return date;
  }
  if (Number.isInteger(approved) && !Number.isSafeInteger(approved) && approved !== asked) {
    throw new RangeError("An edited number is too large for JavaScript to hold exactly.");
  }
  if (Array.isArray(approved)) return approved.map((item, n) => restored(item, Array.isArray(asked) ? asked[n] : null));
  if (!isObject(approved)) return approved;
  const before = isObject(asked) ? asked : {};
  const keys = new Set(
    [...Object.keys(before), ...Object.keys(approved)].filter((key) => Object.hasOwn(approved, key)),
  );
  return Object.fromEntries([...keys].map((key) => [key, restored(approved[key], before[key])]));
}

/** An output for the record. It has been made by now, so nothing about it is refused. */
export function recorded(output: unknown): unknown {
  try {
    return JSON.parse(JSON.stringify(output ?? null, (_, value) => (typeof value === "bigint" ? `${value}` : value)));
  } catch {
    return NOT_STORED;
  }
}

export async function digest(value: unknown): Promise<string> {
  const hash = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(JSON.stringify(recorded(value))));
  return Array.from(new Uint8Array(hash, 0, 12), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

function isFaithful(value: unknown): boolean {
  if (value instanceof Date) return !Number.isNaN(value.getTime());
  if (typeof value === "number") return Number.isFinite(value);
  if (isObject(value)) return [Object.prototype, null].includes(Object.getPrototypeOf(value));
  return !["bigint", "function", "symbol"].includes(typeof value);
}

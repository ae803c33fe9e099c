// Sending a conversation: ids for its messages, what has yet to arrive, and how much goes in one request.
import type { Message } from "./models.js";
import { digest } from "./values.js";

const MOST_MESSAGES = 500; // which is all that the server reads
const MOST_BYTES = 2_000_000;
const LARGEST_BODY = 9_900_000;
const LONGEST = 40_000; // of each end. It is more than the server keeps, so that the cut that shows is the server's

/** A run's messages, until a request that carried them has been answered. */
export class Outbox {
  readonly #unsent = new Map<string, Message>();
  readonly #known = new Set<string>();

  add(messages: Message[]): void {
    for (const message of messages) {
      if (this.#known.has(message.id) || !message.text?.trim()) continue;
      this.#known.add(message.id);
      this.#unsent.set(message.id, message);
    }
  }

  /** They stay unless `request` succeeds, so requests that overlap all carry them. */
  async send<T>(request: (messages: Message[]) => Promise<T>): Promise<T> {
    const messages = [...this.#unsent.values()];
    const answer = await request(messages);
    for (const { id } of messages) this.#unsent.delete(id);
    return answer;
  }
}

/** For messages that have no id. Their words are counted, so the same conversation gets the same ids anywhere. */
export class ContentIds {
  readonly #counts = new Map<string, number>();

  async message(role: Message["role"], text: string): Promise<Message> {
    const name = `${role}-${await digest(text)}`;
    const count = (this.#counts.get(name) ?? 0) + 1;
    this.#counts.set(name, count);
    return { id: `${name}-${count}`, role, text };
  }
}

/** With only the newest messages that fit, since a long conversation must never block a call. */
export function withinLimits<Body extends { messages?: Message[] }>(body: Body): Body {
  if (!body.messages?.length) return { ...body, messages: undefined };
  let room = Math.min(MOST_BYTES, LARGEST_BODY - bytes({ ...body, messages: [] }));
  const messages: Message[] = [];
  for (const { id, role, text = "" } of body.messages.slice(-MOST_MESSAGES).reverse()) {
    const cut = text.length > 2 * LONGEST ? `${text.slice(0, LONGEST)} […] ${text.slice(-LONGEST)}` : text;
    const message = { id, role, text: cut.replace(/\p{Surrogate}/gu, "\uFFFD") };
    room -= bytes(message) + 1;
    if (room < 0) break;
    messages.unshift(message);
  }
  return { ...body, messages };
}

function bytes(value: unknown): number {
  return new TextEncoder().encode(JSON.stringify(value)).length;
}

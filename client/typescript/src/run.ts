import type { Client } from "./client.js";
import { PlangateError } from "./errors.js";
import { ContentIds, Outbox } from "./messages.js";
import type { Answer, Message, Question } from "./models.js";

export interface RunOptions {
  client?: Client;
  goal?: string;
  /** The person for whom the agent acts. It is fixed for a run once given. */
  onBehalfOf?: string;
}

/** A run with its conversation. Give it to a guard as `run`, in place of an id. */
export class Run {
  /** @internal */
  readonly outbox = new Outbox();
  readonly #ids = new ContentIds();
  #added: Promise<unknown> = Promise.resolve();
  #askedWith: Client | undefined;

  constructor(
    readonly id: string = `run-${crypto.randomUUID()}`,
    readonly options: RunOptions = {},
  ) {}

  /**
   * Add to the conversation that reviewers see. Give the role `user` only to what a person wrote.
   * Until the run's first call, it waits for that. If it does not arrive, it goes with the next request.
   */
  async addMessage(role: Message["role"], text: string, id?: string): Promise<void> {
    if (!["user", "assistant", "other"].includes(role)) {
      throw new TypeError(`A message's role is user, assistant or other, and not '${role}'.`);
    }
    // In the order of the calls, whether or not they are awaited.
    this.#added = this.#added.then(async () => {
      this.outbox.add([id ? { id, role, text } : await this.#ids.message(role, text)]);
    });
    await this.#added;
    const client = this.#askedWith;
    if (!client) return;
    try {
      await this.outbox.send((messages) => client.addMessages(this.id, messages, this.options.onBehalfOf));
    } catch (error) {
      if (!(error instanceof PlangateError)) throw error;
      console.warn(`Plangate did not take the messages of ${this.id}: ${error}`);
    }
  }

  /** @internal Ask about a call of this run, with the messages that have yet to arrive. */
  async ask(client: Client, question: Question, signal?: AbortSignal): Promise<Answer> {
    await this.#added;
    const answer = await this.outbox.send((messages) => client.ask({ ...question, messages }, signal));
    this.#askedWith = client;
    return answer;
  }
}

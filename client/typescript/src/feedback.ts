import type { Feedback } from "./models.js";

/** `text`, and then what people said in Plangate, for a model to read. */
export function withFeedback(text: string, feedback: Feedback[] = []): string {
  return [text, ...feedback.map((each) => `In Plangate, ${each.text}`)].filter(Boolean).join("\n\n");
}

// A button named `sign` sends its form twice: to ask what is to be signed, and then with the device's answer.
import { clearFailure, showFailure, showWords } from "./failure.js";
import { say } from "./words.js";

const decode = (text) => Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt());
const encode = (bytes) =>
  btoa(String.fromCharCode(...new Uint8Array(bytes))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
const PARTS = ["clientDataJSON", "attestationObject", "authenticatorData", "signature"];
const CAUSES = {
  NotAllowedError: "cancelled",
  InvalidStateError: "enrolled",
};
let isAsking = false;

async function askDevice({ get, create }) {
  const publicKey = get ?? create;
  publicKey.challenge = decode(publicKey.challenge);
  for (const each of [publicKey.user ?? [], publicKey.allowCredentials ?? [], publicKey.excludeCredentials ?? []].flat()) {
    each.id = decode(each.id);
  }
  const { id, type, response } = await navigator.credentials[get ? "get" : "create"]({ publicKey });
  const parts = PARTS.filter((name) => response[name]).map((name) => [name, encode(response[name])]);
  return JSON.stringify({ id, rawId: id, type, response: Object.fromEntries(parts) });
}

function send(form, button, value) {
  const field = Object.assign(document.createElement("input"), { type: "hidden", name: "passkey", value });
  form.append(field);
  form.requestSubmit(button);
  field.remove();
}

async function sign(form, button) {
  const body = new URLSearchParams(new FormData(form, button));
  const request = { method: "POST", body, headers: { "Passkey-Challenge": "1" }, redirect: "manual" };
  const answer = await fetch(form.action, request).catch(() => null);
  if (!answer || answer.status >= 500) return showFailure(say("unsigned"), answer?.status);
  // The form has a fault, or its sender was signed out. Sending it unsigned shows which, and cannot succeed.
  if (!answer.headers.get("Content-Type")?.includes("json")) return send(form, button, "");
  const asked = await answer.json();
  if (asked.error) return showWords(asked.error);
  send(form, button, await askDevice(asked));
}

function onSubmit(event) {
  const { target: form, submitter: button } = event;
  if (button?.name !== "sign" || form.elements.passkey) return;
  event.preventDefault();
  event.stopPropagation(); // nothing has been sent yet
  if (isAsking) return;
  isAsking = true;
  clearFailure();
  sign(form, button)
    .catch(({ name }) => showWords(say(CAUSES[name] ?? "unusable")))
    .finally(() => (isAsking = false));
}

document.addEventListener("submit", onSubmit, { capture: true });

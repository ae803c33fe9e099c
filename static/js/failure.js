// Says that a request which a script made has failed, since the page would otherwise only stay as it was.
import { say } from "./words.js";

const notice = document.getElementById("failure");
const STALE = say("stale");

export function showFailure(what, status) {
  const cause = status ? say("error", { status }) : say("unreached");
  showWords(`${what} ${cause}`);
}

export function showWords(words) {
  notice.querySelector("p").textContent = words;
  notice.hidden = false;
}

export function clearFailure() {
  notice.hidden = true;
}

notice.querySelector("button").addEventListener("click", clearFailure);
for (const type of ["htmx:responseError", "htmx:sendError"]) {
  document.addEventListener(type, ({ detail }) => showFailure(STALE, detail.xhr.status));
}
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.successful && notice.querySelector("p").textContent.startsWith(STALE)) clearFailure();
});

// Keeps a page current. The element with `data-live` names a long poll, whose answers are out-of-band swaps
// with the next address in a header. Each answer is announced on that element as a `live` event.
import { say } from "./words.js";

const source = document.querySelector("[data-live]");
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function showConnection(isUp) {
  const mark = document.getElementById("connection");
  const words = isUp ? say("connected") : say("disconnected");
  if (mark.textContent !== words) mark.textContent = words;
  mark.classList.toggle("failed", !isUp);
}

// An update has every part that may have changed, and a page is drawn with only those that its reader needs.
function onThisPage(html) {
  const update = Object.assign(document.createElement("template"), { innerHTML: html });
  for (const part of update.content.querySelectorAll("[id][hx-swap-oob]")) {
    if (!document.getElementById(part.id)) part.remove();
  }
  return update.innerHTML;
}

async function poll(address) {
  // A browser allows only a few connections to one server, so a tab that is out of sight gives its own up.
  const request = new AbortController();
  document.addEventListener("visibilitychange", () => request.abort(), { signal: request.signal });
  try {
    const signal = AbortSignal.any([request.signal, AbortSignal.timeout(40_000)]);
    const answer = await fetch(address, { headers: { "HX-Request": "true" }, signal });
    if (answer.headers.has("HX-Refresh")) location.reload();
    if (!answer.ok) throw new Error(answer.statusText, { cause: answer.status });
    showConnection(true);
    const html = await answer.text();
    if (html) {
      htmx.swap(source, onThisPage(html), { swapStyle: "none" });
      source.dispatchEvent(new CustomEvent("live", { bubbles: true }));
    }
    return answer.headers.get("Live-Next") ?? address;
  } catch (error) {
    if (error.name !== "AbortError") await reconnect(error.cause <= 500);
    return address;
  } finally {
    request.abort();
  }
}

// A server that is up and refuses the poll leaves the page stale, until a poll is answered.
async function reconnect(isRefused) {
  showConnection(false);
  do await pause(1000);
  while (!(await fetch("/healthz").then((answer) => answer.ok, () => false)));
  showConnection(!isRefused);
}

if (source) {
  showConnection(true);
  for (let address = source.dataset.live; ; await pause(150)) {
    if (!document.hidden) address = await poll(address);
  }
}

// The Plan page: choosing a step without leaving the page.
import { clearFailure, showFailure } from "./failure.js";
import { graph, nodes, remember } from "./graph-live.js";
import { say } from "./words.js";

const stepInAddress = () => new URLSearchParams(location.search).get("step") ?? "";
const mark = (step, reveal) => graph?.dispatchEvent(new CustomEvent("chosen", { detail: { step, reveal } }));
let shown = { step: stepInAddress(), address: location.href };
let latest = null;

// The graph and the address never stay on a step that the panel does not show.
async function show(step, reveal) {
  mark(step, reveal);
  const address = `${document.getElementById("panel").dataset.source}&step=${encodeURIComponent(step)}`;
  const request = (latest = fetch(address, { headers: { "HX-Request": "true" }, signal: AbortSignal.timeout(30_000) }));
  const answer = await request.catch(() => null);
  const html = answer?.ok && (await answer.text().catch(() => null));
  if (request !== latest) return;
  if (answer?.headers.has("HX-Refresh")) return location.reload();
  if (html) {
    remember();
    htmx.swap("#panel", html, { swapStyle: "outerHTML", settleDelay: 0 });
    shown = { step, address: location.href };
    clearFailure();
  } else {
    mark(shown.step, false);
    history.replaceState(null, "", shown.address);
    showFailure(step ? say("unopened", { step }) : say("unchanged"), !answer?.ok && answer?.status);
  }
}

function choose(link, reveal) {
  history.pushState(null, "", link.getAttribute("href"));
  return show(link.dataset.step, reveal);
}

document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[data-step]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (graph && link.dataset.step && !nodes.has(link.dataset.step)) return; // only the server can draw it
  event.preventDefault();
  await choose(link, !link.matches(".node"));
  const panel = document.getElementById("panel");
  if (!link.isConnected) panel.focus({ preventScroll: true });
  if (panel.getBoundingClientRect().top > innerHeight / 2) panel.scrollIntoView({ behavior: "smooth" });
});
document.addEventListener("choose", ({ target }) => choose(target, false));
addEventListener("popstate", () => show(stepInAddress(), true));

// A comment that was begun in the panel goes along with a request for changes.
const changes = document.getElementById("request-changes");
const begun = () => document.querySelector("#panel .comment textarea");
const isCarried = () => changes.querySelector("textarea").value.includes(begun()?.value.trim() ?? "");

function type(field, value) {
  field.value = value;
  field.dispatchEvent(new Event("input", { bubbles: true }));
}

changes?.addEventListener("beforetoggle", ({ newState }) => {
  if (newState !== "open" || isCarried()) return;
  const field = changes.querySelector("textarea");
  type(field, `${field.value}\n\n${shown.step && `${shown.step}: `}${begun().value}`.trim());
});
changes?.addEventListener("submit", () => begun() && isCarried() && type(begun(), ""));

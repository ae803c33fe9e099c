// The Plan page: choosing a step without leaving the page, and painting live changes onto the graph.
const graph = document.querySelector("[data-graph]");
const nodes = new Map([...document.querySelectorAll(".node")].map((node) => [node.dataset.step, node]));

async function show(step, reveal) {
  graph?.dispatchEvent(new CustomEvent("chosen", { detail: { step, reveal } }));
  const { source } = document.getElementById("panel").dataset;
  await htmx.ajax("GET", `${source}&step=${encodeURIComponent(step)}`, { target: "#panel", swap: "outerHTML" });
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
addEventListener("popstate", () => show(new URLSearchParams(location.search).get("step") ?? "", true));

document.addEventListener("live", () => {
  for (const [step, [tone, icon, word, note]] of Object.entries(JSON.parse(document.getElementById("paint").textContent))) {
    const node = nodes.get(step);
    if (!node) continue;
    const status = node.querySelector(".status");
    node.classList.replace(status.classList[1], tone);
    status.setAttribute("class", `status ${tone}`);
    status.querySelector("use").setAttribute("href", `#i-${icon}`);
    status.querySelector("text").textContent = word;
    node.querySelector(".end").textContent = note;
  }
  graph?.dispatchEvent(new Event("painted"));
});

// A part that is replaced keeps what was unfolded in it, and the focus.
const likeness = (element) => `${element.tagName} ${element.getAttribute("href") ?? element.textContent.trim()}`;
let before = null;

function remember() {
  const focused = document.activeElement;
  before ??= { focused, part: focused.closest("#heading, #listing, #facts")?.id, open: [...document.querySelectorAll("details[id][open]")] };
}

function restore() {
  if (!before) return;
  const { focused, part, open } = before;
  before = null;
  for (const { id } of open) document.getElementById(id)?.setAttribute("open", "");
  if (focused.isConnected || !part) return;
  const candidates = [...document.getElementById(part).querySelectorAll(focused.tagName)];
  candidates.find((each) => likeness(each) === likeness(focused))?.focus({ preventScroll: true });
}

document.addEventListener("htmx:oobBeforeSwap", remember);
document.addEventListener("htmx:beforeSwap", ({ detail }) => detail.shouldSwap && remember());
for (const type of ["htmx:afterSwap", "live"]) document.addEventListener(type, restore);

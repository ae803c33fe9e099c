// Live changes on the Plan and Diff pages: painting them onto the graph, and keeping the reader's place.
export const graph = document.querySelector("[data-graph]");
export const nodes = new Map([...document.querySelectorAll(".node")].map((node) => [node.dataset.step, node]));

function paintMark(node, mark) {
  node.querySelector(".mark.will, .mark.may")?.remove();
  delete node.dataset.stops;
  if (!mark) return;
  const [stops, words] = mark;
  const { width, height } = node.querySelector(".box").getBBox();
  const use = document.createElementNS(node.namespaceURI, "use");
  const x = width - (node.querySelector(".mark") ? 47 : 27);
  const attributes = { class: `mark ${stops}`, href: stops === "will" ? "#i-gate" : "#i-doubt", x, y: height - 61, width: 16, height: 16 };
  for (const [name, value] of Object.entries(attributes)) use.setAttribute(name, value);
  use.appendChild(document.createElementNS(node.namespaceURI, "title")).textContent = words;
  node.append(use);
  node.dataset.stops = stops;
  for (const part of graph.querySelectorAll("[data-if-risky]")) part.hidden = false;
}

document.addEventListener("live", () => {
  for (const [step, [tone, icon, word, note, mark]] of Object.entries(JSON.parse(document.getElementById("paint").textContent))) {
    const node = nodes.get(step);
    if (!node) continue;
    const status = node.querySelector(".status");
    node.classList.replace(status.classList[1], tone);
    status.setAttribute("class", `status ${tone}`);
    status.querySelector("use").setAttribute("href", `#i-${icon}`);
    status.querySelector("text").textContent = word;
    node.querySelector(".end").textContent = note;
    paintMark(node, mark);
  }
  graph?.dispatchEvent(new Event("painted"));
});

// A part that is replaced keeps what was unfolded in it, and the focus.
const likeness = (element) => `${element.tagName} ${element.getAttribute("href") ?? element.textContent.trim()}`;
let before = null;

export function remember() {
  const focused = document.activeElement;
  before ??= { focused, part: focused.closest("#heading, #listing, #facts, #changes, #costs")?.id, open: [...document.querySelectorAll("details[id][open]")] };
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

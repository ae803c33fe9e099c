// The tools around each `[data-graph]`: zoom, search, next, risky steps, critical path and saving.
// A node that a tool lands on is announced by a `choose` event. Sending `chosen` or `painted` tells of a change from outside.
import { addOverview } from "./graph-overview.js";
import { View } from "./graph-view.js";
import { say } from "./words.js";

const NEEDS_ATTENTION = ".failed, .waiting, .added, .removed, .changed, .invalidated";

function setUp(root) {
  const svg = root.querySelector("svg.graph");
  const nodes = [...(svg?.querySelectorAll(".node") ?? [])];
  if (!nodes.length || "ready" in svg.dataset) return;
  svg.dataset.ready = "";
  const form = root.querySelector("form");
  const status = form.querySelector("[role=status]");
  const view = new View(root.querySelector(".viewport"), svg);
  const paintOverview = addOverview(root.querySelector(".overview"), view, nodes);
  const current = () => svg.querySelector("[aria-current]");

  function mark(node) {
    current()?.removeAttribute("aria-current");
    node?.setAttribute("aria-current", "true");
    for (const edge of svg.querySelectorAll(".touching")) edge.classList.remove("touching");
    for (const edge of svg.querySelectorAll(`[data-ends~="${nodes.indexOf(node)}"]`)) {
      edge.classList.add("touching");
      edge.parentNode.append(edge); // on top of the others
    }
    if (form.elements.step) form.elements.step.value = node?.dataset.step ?? "";
  }

  function matching() {
    const words = form.elements.find.value.trim().toLowerCase();
    const exact = nodes.filter((node) => node.dataset.step.toLowerCase() === words);
    const holds = (node) => [node.dataset.step, ...[...node.querySelectorAll(".tool, .does")].map((text) => text.textContent)].join(" ").toLowerCase().includes(words);
    return exact.length || !words ? exact : nodes.filter(holds);
  }

  form.elements.find.addEventListener("input", () => {
    const found = new Set(matching());
    for (const node of nodes) node.classList.toggle("found", found.has(node));
    const isCounted = form.elements.find.value.trim() && !root.hasAttribute("data-partial");
    status.textContent = isCounted ? `${found.size} found` : "";
    paintOverview();
  });

  form.addEventListener("submit", (event) => {
    const asked = event.submitter?.name;
    const selector = { next: NEEDS_ATTENTION, risky: "[data-stops]" }[asked];
    const candidates = selector ? nodes.filter((node) => node.matches(selector)) : matching();
    // Only the server knows the steps that are not drawn.
    const isHidden = root.hasAttribute("data-partial") || (!candidates.length && asked === "search");
    if (asked === "view" || (isHidden && form.hasAttribute("data-finder"))) return;
    event.preventDefault();
    const place = nodes.indexOf(current());
    const node = candidates.find((each) => nodes.indexOf(each) > place) ?? candidates[0];
    status.textContent = node ? say("found", { place: candidates.indexOf(node) + 1, count: candidates.length, step: node.dataset.step }) : say("none");
    if (!node) return;
    mark(node);
    view.centre(node);
    node.dispatchEvent(new Event("choose", { bubbles: true }));
  });

  const actions = {
    in: () => view.zoom(view.scale * 1.25),
    out: () => view.zoom(view.scale / 1.25),
    fit: () => view.zoom(view.scale === 1 ? view.fitting : 1),
    critical: (button) => button.setAttribute("aria-pressed", root.classList.toggle("lit")),
    risky: (button) => button.setAttribute("aria-pressed", root.classList.toggle("only-risky")),
    save: () => save(svg),
  };
  for (const button of form.querySelectorAll("[data-do]")) {
    button.addEventListener("click", () => actions[button.dataset.do](button));
  }
  view.addEventListener("move", () => {
    form.querySelector("[data-do=fit]").textContent = `${Math.round(view.scale * 100)}%`;
  });
  root.addEventListener("painted", paintOverview);
  root.addEventListener("chosen", ({ detail }) => {
    const node = nodes.find((each) => each.dataset.step === detail.step);
    mark(node);
    if (node && detail.reveal) view.centre(node);
  });

  const first = (selector) => nodes.find((node) => node.matches(selector));
  view.open(current() ?? first(NEEDS_ATTENTION) ?? first(".running") ?? nodes[0]);
}

// The saved file carries the page's styles and icons, and no links.
function save(svg) {
  const file = document.implementation.createDocument(svg.namespaceURI, null);
  const copy = file.appendChild(file.importNode(svg, true));
  copy.classList.remove("far");
  copy.classList.add("canvas", "lit");
  for (const side of ["width", "height"]) copy.setAttribute(side, svg.viewBox.baseVal[side]);
  for (const node of copy.querySelectorAll(".node")) node.removeAttribute("href");
  copy.append(...[...document.querySelectorAll("symbol")].map((symbol) => file.importNode(symbol, true)));
  const rules = [...document.styleSheets].flatMap((sheet) => [...sheet.cssRules].map((rule) => rule.cssText));
  // Added as text, because the page's content security policy also holds in documents that it makes.
  const css = `${rules.join("\n").replaceAll(".canvas:not(.lit)", ".unlit")}\n.graph { font-family: var(--sans); }`;
  const text = new XMLSerializer().serializeToString(file).replace(/<\/svg>$/, () => `<style><![CDATA[${css}]]></style></svg>`);
  const href = URL.createObjectURL(new Blob([text], { type: "image/svg+xml" }));
  Object.assign(document.createElement("a"), { href, download: "plan.svg" }).click();
}

const setUpAll = () => document.querySelectorAll("[data-graph]").forEach(setUp);
document.addEventListener("htmx:afterSettle", setUpAll);
setUpAll();

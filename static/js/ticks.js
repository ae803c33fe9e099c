// A plan's open gates: ticks and comments outlast deciding another gate, and a ticked gate's comment goes with it.
import { say } from "./words.js";

const form = document.getElementById("ticked");
const key = `ticks ${location.pathname}`;
const boxes = [...document.querySelectorAll("input[name=gate]")];
const notes = [...document.querySelectorAll("main textarea[id]")];
// A tick is for the digest and the warnings that were shown with it.
const seen = (box) => `${box.value} ${form.elements[`seen-${box.value}`].value}`;
const kept = JSON.parse(sessionStorage.getItem(key) ?? "{}");

for (const box of boxes) box.checked = kept.ticks?.includes(seen(box)) ?? false;
for (const note of notes) note.value ||= kept.notes?.[note.id] ?? "";

function keep() {
  const ticks = boxes.filter((box) => box.checked).map(seen);
  sessionStorage.setItem(key, JSON.stringify({ ticks, notes: Object.fromEntries(notes.map((n) => [n.id, n.value])) }));
  if (form) form.querySelector("output").value = ticks.length ? say("ticked", { count: ticks.length }) : "";
}

for (const all of document.querySelectorAll("[data-tick-all]")) {
  all.hidden = false;
  all.addEventListener("input", () => {
    const which = all.checked ? "tr:not(.odd) [name=gate]" : "[name=gate]";
    for (const box of all.closest("table").querySelectorAll(which)) box.checked = all.checked;
  });
}
form?.addEventListener("formdata", ({ formData }) => {
  for (const id of formData.getAll("gate")) {
    const note = document.getElementById(`comment-${id}`);
    if (note?.value) formData.set(`comment-${id}`, note.value);
  }
});
document.addEventListener("input", keep);
keep();

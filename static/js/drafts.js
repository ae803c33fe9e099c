// Keeps what is typed into a form for as long as the tab is open, until that form has been sent and accepted.
const { person } = document.body.dataset;
// A tick is left out on purpose: it approves or grants something, so it is never set for anyone.
const KINDS = "textarea, select, input:not([type]), [type=text], [type=number], [type=email], [type=date], [type=radio]";
const FIELDS = `:is(${KINDS}):is(form[method=post] *, [form])`;
const LONGEST = 200_000; // the storage is small, and throws when it is full

// Fields with the same `data-draft` share a draft, so that it follows the person to another page.
function keyOf({ form, name, dataset }) {
  if (dataset.draft) return JSON.stringify([person, dataset.draft, name]);
  const about = [...form.querySelectorAll("[type=hidden]:is([name=version], [name=step], [name=decision], [name=reason])")];
  const page = location.pathname + (form.dataset.prefilled ? location.search : ""); // which may choose what is prefilled
  return JSON.stringify([person, form.getAttribute("action") ?? page, about.map(({ value }) => value), name]);
}

// A draft takes the place of the server's text only in or under `data-prefilled`, which names the notice that says so.
const noticeOf = (field) => document.getElementById(field.closest("[data-prefilled]")?.dataset.prefilled);
const defaultOf = (field) => field.defaultValue ?? (field.querySelector("[selected]") ?? field.options[0])?.value;

function restore() {
  for (const field of document.querySelectorAll(FIELDS)) {
    const [draft, notice] = [sessionStorage.getItem(keyOf(field)), noticeOf(field)];
    if (field.type === "radio") {
      if (draft === field.value && !field.form.elements[field.name].value) field.checked = true;
      continue;
    }
    // `data-default` marks a choice that the form only starts with, and that stands for nothing stored.
    const isFilled = field.options ? field.querySelector(":not([data-default]) > [selected]")?.value : field.value;
    if (draft === null || draft === field.value || (isFilled && !notice)) continue;
    if (field.options && ![...field.options].some(({ value }) => value === draft)) continue;
    field.value = draft;
    field.closest("details")?.setAttribute("open", ""); // or it would be sent unseen
    if (notice && !field.dataset.draft && draft !== defaultOf(field)) announce(notice);
  }
}

function announce(notice) {
  notice.hidden = false;
  notice.querySelector("button").onclick = () => {
    for (const field of document.querySelectorAll(FIELDS)) {
      if (noticeOf(field) !== notice || field.dataset.draft) continue;
      field.value = defaultOf(field);
      field.dispatchEvent(new Event("input", { bubbles: true }));
      sessionStorage.removeItem(keyOf(field));
    }
    notice.hidden = true;
  };
}

function forgetSent() {
  const [{ type, responseStatus }] = performance.getEntriesByType("navigation");
  const { keys = [], at } = JSON.parse(sessionStorage.getItem("sent")) ?? {};
  // After a network cut, the next page to load is not the answer to the form.
  const isAnswer = type === "navigate" && Math.abs(performance.timeOrigin - at) < 500;
  if (person && isAnswer && !(responseStatus >= 400)) for (const key of keys) sessionStorage.removeItem(key);
  sessionStorage.removeItem("sent");
}

forgetSent();
if (person) {
  restore();
  document.addEventListener("htmx:afterSwap", restore);
  document.addEventListener("input", ({ target }) => {
    if (!target.matches(FIELDS)) return;
    const isChanged = target.value || (noticeOf(target) && defaultOf(target));
    if (isChanged && target.value.length < LONGEST) sessionStorage.setItem(keyOf(target), target.value);
    else sessionStorage.removeItem(keyOf(target));
  });
  document.addEventListener("submit", ({ target }) => {
    const keys = [...target.elements].filter((field) => field.matches(FIELDS)).map(keyOf);
    if (target.matches("#sign-out")) sessionStorage.clear();
    else if (!("keepsDrafts" in target.dataset)) sessionStorage.setItem("sent", JSON.stringify({ keys, at: Date.now() }));
  });
  addEventListener("pageshow", () => sessionStorage.removeItem("sent"));
}

// The server acts once on a double click, but the browser would drop its first answer, which may show a new token.
const sentAt = new WeakMap();
document.addEventListener("submit", (event) => {
  if (event.target.getAttribute("method") !== "post") return;
  if (event.timeStamp - sentAt.get(event.target) < 1000) event.preventDefault();
  else sentAt.set(event.target, event.timeStamp);
});

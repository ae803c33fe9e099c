// Keeps what is typed into a form for as long as the tab is open, until that form has been sent and accepted.
const { person } = document.body.dataset;
const FIELDS = ":is(textarea, input[type=text]):is(form[method=post] *, [form])";
const LONGEST = 200_000; // the storage is small, and throws when it is full

// Fields with the same `data-draft` share a draft, so that it follows the person to another page.
function keyOf({ form, name, dataset }) {
  if (dataset.draft) return JSON.stringify([person, dataset.draft, name]);
  const about = [...form.querySelectorAll("[type=hidden]:is([name=version], [name=step], [name=decision], [name=reason])")];
  return JSON.stringify([person, form.getAttribute("action") ?? location.pathname, about.map(({ value }) => value), name]);
}

function restore() {
  for (const field of document.querySelectorAll(FIELDS)) {
    const draft = sessionStorage.getItem(keyOf(field));
    if (!draft || (field.value && !field.dataset.prefilled)) continue;
    if (field.dataset.prefilled && draft !== field.defaultValue) announce(field);
    field.value = draft;
    field.closest("details")?.setAttribute("open", ""); // or it would be sent unseen
  }
}

// A draft that takes the place of the server's text says so, in the notice that `data-prefilled` names.
function announce(field) {
  const notice = document.getElementById(field.dataset.prefilled);
  notice.hidden = false;
  notice.querySelector("button").onclick = () => {
    field.value = field.defaultValue;
    field.dispatchEvent(new Event("input"));
    sessionStorage.removeItem(keyOf(field));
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
    if (target.value && target.value.length < LONGEST) sessionStorage.setItem(keyOf(target), target.value);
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

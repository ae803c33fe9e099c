// Keeps what is typed into a form for as long as the tab is open, until that form has been sent and accepted.
const { person } = document.body.dataset;
const FIELDS = ":is(textarea, input[type=text]):is(form[method=post] *, [form])";
const LONGEST = 200_000; // the storage is small, and throws when it is full

function keyOf({ form, name }) {
  const about = [...form.querySelectorAll("[type=hidden]:is([name=version], [name=step], [name=decision])")];
  return JSON.stringify([person, form.getAttribute("action") ?? location.pathname, about.map(({ value }) => value), name]);
}

function restore() {
  for (const field of document.querySelectorAll(FIELDS)) {
    const draft = sessionStorage.getItem(keyOf(field));
    if (!draft || (field.value && !("prefilled" in field.dataset))) continue;
    field.value = draft;
    field.closest("details")?.setAttribute("open", ""); // or it would be sent unseen
  }
}

function forgetSent() {
  const [{ type, responseStatus }] = performance.getEntriesByType("navigation");
  const isAccepted = person && type === "navigate" && !(responseStatus >= 400);
  if (isAccepted) for (const key of JSON.parse(sessionStorage.getItem("sent")) ?? []) sessionStorage.removeItem(key);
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
    const sent = [...target.elements].filter((field) => field.matches(FIELDS)).map(keyOf);
    if (target.matches("#sign-out")) sessionStorage.clear();
    else sessionStorage.setItem("sent", JSON.stringify(sent));
  });
}

// The server acts once on a double click, but the browser would drop its first answer, which may show a new token.
const sentAt = new WeakMap();
document.addEventListener("submit", (event) => {
  if (event.target.getAttribute("method") !== "post") return;
  if (event.timeStamp - sentAt.get(event.target) < 1000) event.preventDefault();
  else sentAt.set(event.target, event.timeStamp);
});

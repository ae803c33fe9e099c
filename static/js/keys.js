// Shortcuts for moving about. An element names its keys in `data-key`, and `j` and `k` walk the `data-row` links.
// A key never presses a button that submits a form, so none can decide anything.
const enabled = document.getElementById("shortcuts-on");
let previous = "";

function walk(step) {
  const rows = [...document.querySelectorAll("[data-row]")];
  rows[Math.max(rows.indexOf(document.activeElement) + step, 0)]?.focus();
}

function press({ key }) {
  const find = (keys) => document.querySelector(`[data-key="${CSS.escape(keys)}"]`);
  const target = find(`${previous} ${key}`) ?? find(key) ?? (key === "/" && document.querySelector("[type=search]"));
  previous = key;
  if (target && target.matches("a, button[type=button]")) target.click();
  else if (target && target.matches("input, textarea")) target.focus();
  else if (key === "j" || key === "k") walk(key === "j" ? 1 : -1);
  return Boolean(target);
}

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(except);
}

if (enabled) {
  enabled.checked = localStorage.getItem("shortcuts") !== "off";
  enabled.addEventListener("change", () => localStorage.setItem("shortcuts", enabled.checked ? "on" : "off"));
  document.addEventListener("click", ({ target }) => closeMenus(target));
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") closeMenus(null);
    const isTaken = event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey;
    if (enabled.checked && !isTaken && !event.target.matches("input, textarea, select") && press(event)) {
      event.preventDefault();
    }
  });
}

// The button of `parts/copyable.html`. It stays hidden where the browser offers no clipboard, as over plain HTTP.
import { say } from "./words.js";

function offer() {
  for (const button of document.querySelectorAll("[data-copyable]")) button.hidden = !navigator.clipboard;
}

offer();
document.addEventListener("htmx:afterSettle", offer);
document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copyable]")) return;
  const copying = navigator.clipboard.writeText(target.previousElementSibling.textContent);
  target.textContent = await copying.then(() => say("copied"), () => say("uncopied"));
});

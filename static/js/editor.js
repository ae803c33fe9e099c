// Keeps the numbers beside the policy's text level with its lines, and leads from a problem to its line.
const text = document.querySelector(".editor textarea");
const numbers = document.querySelector(".editor ol");

function fit() {
  const rows = text.value.split("\n").length + 2;
  if (rows === text.rows) return;
  // The marks go, since they may now be beside other lines. The list above keeps what they said.
  numbers.replaceChildren(...Array.from({ length: rows }, () => document.createElement("li")));
  text.rows = rows;
}

text.addEventListener("input", fit);
// The text may now run under them.
text.addEventListener("input", () => numbers.querySelectorAll("span").forEach((each) => each.remove()), { once: true });
addEventListener("pageshow", fit);
for (const link of document.querySelectorAll("a.line")) {
  link.addEventListener("click", (event) => {
    const line = Number(link.hash.replace("#line-", ""));
    const start = text.value.split("\n", line - 1).reduce((sum, each) => sum + each.length + 1, 0);
    event.preventDefault();
    text.focus({ preventScroll: true });
    text.setSelectionRange(start, start);
    numbers.children[line - 1]?.scrollIntoView({ block: "center" });
  });
}

// The server writes times as relative words. The exact time, shown on hover, is made local here.
document.addEventListener("pointerover", ({ target }) => {
  if (target instanceof HTMLTimeElement) {
    target.title = new Date(target.dateTime).toLocaleString([], { dateStyle: "full", timeStyle: "long" });
  }
});
